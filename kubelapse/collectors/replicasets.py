"""ReplicaSets. Every one links pods to its owner. One that no Deployment owns is also a workload."""

from functools import partial
from typing import NamedTuple

from msgspec import Raw, Struct, field

from kubelapse.base.sharing import intern
from kubelapse.base.times import SECOND
from kubelapse.collectors import past_templates
from kubelapse.collectors.builtin_scales import REPLICASETS, decode_scale, digest_without_hash
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import no_template
from kubelapse.kube.objects.config_references import config_maps_of
from kubelapse.kube.objects.team_annotations import AnnotatedMetadata, annotated
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.pipeline.observations import (
    Changed,
    Deleted,
    Listed,
    Observation,
    WatchEnded,
    WatchStarted,
)
from kubelapse.model.records import Record, Resource, Scope


class Link(NamedTuple):
    # The owner's uid, or empty.
    owner: str
    # Equal to its Deployment's digest if it has the current template.
    template: str
    # minReadySeconds, in ms.
    min_ready: int
    # Only of one that wants pods, and whose owner's own template is not known.
    config_maps: tuple[str, ...] = ()


LINKS: Resource[Link] = Resource("replicaset links", "apps", "ReplicaSet", "replicasets")


class _Spec(Struct):
    template: Raw = field(default_factory=no_template)
    minReadySeconds: int = 0
    replicas: int = 0


class _ReplicaSet(Struct):
    metadata: AnnotatedMetadata
    spec: _Spec


def decode_replicaset(stores_owned: bool, raw: Raw) -> Record[ScaleValues | None, Link]:
    """It has no values if it is not to be stored."""
    found = decode(raw, _ReplicaSet)
    owner, spec = found.metadata.controller, found.spec
    is_owned = owner and (owner.apiVersion, owner.kind) == ("apps/v1", "Deployment")
    link = Link(
        intern(owner.uid) if owner else "",
        digest_without_hash(spec.template),
        spec.minReadySeconds * SECOND,
        config_maps_of(spec.template) if spec.replicas and not is_owned else (),
    )
    values = decode_scale("ReplicaSet", raw).values if stores_owned or not is_owned else None
    record = found.metadata.record_with_facts(values, link)
    return annotated(record, found.metadata.annotations) if values else record


def split(observation: Observation) -> tuple[Observation, ...]:
    """Makes one of ReplicaSets into one of all links and one of the stored workloads. Others stay whole."""
    if not isinstance(observation, Changed | Deleted | Listed | WatchStarted | WatchEnded):
        return (observation,)
    if observation.scope.resource != REPLICASETS:
        return (observation,)
    links = Scope(LINKS, observation.scope.namespace)
    match observation:
        case Listed(time, scope, records, valid_for):
            stored = [record for record in records if record.values]
            return Listed(time, links, list(map(_link, records)), valid_for), Listed(
                time, scope, stored, valid_for
            )
        case Changed(time, scope, record):
            return Changed(time, links, _link(record)), observation if record.values else Deleted(
                time, scope, record.uid
            )
    return observation._replace(scope=links), observation


def _link(record: Record) -> Record:
    return Record(record.uid, record.namespace, "", record.facts or Link("", "", 0))


def collector(stores_owned: bool) -> Collector:
    return Collector(
        REPLICASETS, "v1", partial(decode_replicaset, stores_owned), decode_past=past_templates.of_replicaset
    )
