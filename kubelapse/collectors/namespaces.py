"""Namespaces, for their labels. Those usually say which team owns what."""

from collections.abc import Sequence

from msgspec import Raw

from kubelapse.base.patterns import is_named
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import Object, moment
from kubelapse.model.datasets.namespace import NAMESPACES, NamespaceValues
from kubelapse.model.records import Record, Resource

NAMESPACE_RESOURCE: Resource[NamespaceValues] = Resource(NAMESPACES.name, "", "Namespace", "namespaces")


def collector(recorded: Sequence[str], is_optional: bool) -> Collector:
    """Of the namespaces that these names or patterns match, or of all."""

    def decode_namespace(raw: Raw) -> Record[NamespaceValues] | None:
        metadata = decode(raw, Object).metadata
        return (
            metadata.record(NamespaceValues(metadata.labels_text, moment(metadata.creationTimestamp)))
            if is_named(metadata.name, recorded)
            else None
        )

    return Collector(NAMESPACE_RESOURCE, "v1", decode_namespace, namespaced=False, is_optional=is_optional)
