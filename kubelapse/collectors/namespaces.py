"""Namespaces, for their labels, which usually say which team owns what, and for that team's annotations."""

from collections.abc import Sequence

from msgspec import Raw, Struct

from kubelapse.base.patterns import is_named
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import moment
from kubelapse.kube.objects.team_annotations import AnnotatedMetadata, annotated
from kubelapse.model.datasets.namespace import NAMESPACES, NamespaceValues
from kubelapse.model.records import Record, Resource

NAMESPACE_RESOURCE: Resource[NamespaceValues] = Resource(NAMESPACES.name, "", "Namespace", "namespaces")


class _Namespace(Struct):
    metadata: AnnotatedMetadata


def collector(recorded: Sequence[str], is_optional: bool) -> Collector:
    """Of the namespaces that these names or patterns match, or of all."""

    def decode_namespace(raw: Raw) -> Record[NamespaceValues] | None:
        metadata = decode(raw, _Namespace).metadata
        return (
            annotated(
                metadata.record(NamespaceValues(metadata.labels_text, moment(metadata.creationTimestamp))),
                metadata.annotations,
            )
            if is_named(metadata.name, recorded)
            else None
        )

    return Collector(NAMESPACE_RESOURCE, "v1", decode_namespace, namespaced=False, is_optional=is_optional)
