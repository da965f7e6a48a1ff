"""The pods of workloads. There can be 150,000, so what is kept of one is small."""

from sys import intern

from msgspec import Raw, Struct, field

from kubelapse.kube.api import decode
from kubelapse.kube.api_types import REVISION_LABEL, Metadata, moment
from kubelapse.kube.collector import Collector
from kubelapse.kube.pod_status import PodStatus, why_disrupted, why_unbound, why_unready
from kubelapse.kube.scheduling import Affinity
from kubelapse.model.causes import (
    PlacementCause,
)
from kubelapse.model.fields import to_json
from kubelapse.model.records import Record, Resource

# The kinds whose pods are meant to end, and the node that owns a static pod.
_NOT_WORKLOADS = ("Job", "Node")


class Pod(Struct, frozen=True, gc=False):
    """A struct is smaller than a named tuple, which counts with 100,000 of them. Times are the cluster's."""

    # Its controller's uid.
    owner: str
    # The node that it runs on or, for a DaemonSet's pod that is not bound yet, is aimed at.
    node: str
    is_bound: bool
    created: int
    is_ready: bool
    ready_since: int | None
    revision: str
    template_generation: str
    # When a deleted pod's grace period runs out.
    deadline: int | None
    # Why it is not ready.
    cause: PlacementCause | None
    images: str | None = None
    # As JSON. None for a DaemonSet's pod, which nothing selects by them.
    labels: str | None = None
    unready_since: int = 0
    is_finished: bool = False
    # Why it is being deleted, if the cluster says.
    disruption: PlacementCause | None = None
    # Only while it is being deleted.
    finalizers: tuple[str, ...] = ()

    @property
    def is_of_daemonset(self) -> bool:
        return self.labels is None


POD_OBJECTS: Resource[Pod] = Resource("pod objects", "", "Pod", "pods")


class _Resources(Struct):
    limits: dict[str, str] | None = None


class _Container(Struct):
    name: str = ""
    image: str = ""
    resources: Raw = field(default_factory=lambda: Raw(b"{}"))


class _Gate(Struct):
    name: str = ""


class _Claim(Struct):
    claimName: str = ""


class _Volume(Struct):
    persistentVolumeClaim: _Claim | None = None


class _Spec(Struct):
    """The parts that only a failing pod needs stay undecoded until then."""

    nodeName: str = ""
    affinity: Affinity | None = None
    containers: tuple[_Container, ...] = ()
    initContainers: tuple[_Container, ...] = ()
    schedulingGates: tuple[_Gate, ...] = ()
    volumes: Raw = field(default_factory=lambda: Raw(b"[]"))

    @property
    def claims(self) -> list[str]:
        found = (volume.persistentVolumeClaim for volume in decode(self.volumes, tuple[_Volume, ...]))
        return [claim.claimName for claim in found if claim]

    def memory_limit_of(self, name: str) -> str | None:
        named = (one for one in (*self.containers, *self.initContainers) if one.name == name)
        return next(((decode(one.resources, _Resources).limits or {}).get("memory") for one in named), None)

    @property
    def target(self) -> str | None:
        """The node that the controller made the pod for, which it names in the pod's affinity."""
        terms = (self.affinity and self.affinity.terms) or ()
        named = (
            requirement for term in terms for requirement in term.fields if requirement.key == "metadata.name"
        )
        return next(
            (
                requirement.values[0]
                for requirement in named
                if requirement.operator == "In" and requirement.values
            ),
            None,
        )


class _Pod(Struct):
    metadata: Metadata
    spec: _Spec
    status: PodStatus = field(default_factory=PodStatus)


def decode_pod(raw: Raw) -> Record[Pod] | None:
    pod = decode(raw, _Pod)
    metadata, status = pod.metadata, pod.status
    owner, spec = metadata.controller, pod.spec
    if not owner or owner.kind in _NOT_WORKLOADS:
        return None
    is_of_daemonset = owner.kind == "DaemonSet" and owner.apiVersion in ("apps/v1", "extensions/v1beta1")
    node = spec.nodeName or (is_of_daemonset and spec.target) or ""
    is_finished, deadline = status.phase in ("Failed", "Succeeded"), moment(metadata.deletionTimestamp)
    if is_of_daemonset and (not node or (deadline and is_finished)):
        # The controller does not count it.
        return None
    ready, labels = status.condition("Ready"), metadata.labels or {}
    is_ready, changed = ready.status == "True", moment(ready.lastTransitionTime)
    if is_ready:
        cause = None
    elif spec.nodeName:
        cause = why_unready(status, spec.memory_limit_of)
    else:
        cause = why_unbound(
            status, is_of_daemonset, [gate.name for gate in spec.schedulingGates], spec.claims
        )
    return metadata.record(
        Pod(
            owner=intern(owner.uid),
            node=intern(node),
            is_bound=bool(spec.nodeName),
            created=moment(metadata.creationTimestamp) or 0,
            is_ready=is_ready,
            ready_since=changed if is_ready else None,
            revision=intern(labels.get(REVISION_LABEL, "")),
            template_generation=intern(labels.get("pod-template-generation", "")),
            deadline=deadline,
            cause=cause,
            images=intern(
                to_json([container.image for container in (*spec.containers, *spec.initContainers)])
            ),
            labels=None if is_of_daemonset else intern(metadata.labels_text),
            unready_since=0 if is_ready else changed or 0,
            is_finished=is_finished,
            disruption=why_disrupted(status) if deadline else None,
            finalizers=tuple(metadata.finalizers or ()) if deadline else (),
        )
    )


COLLECTOR = Collector(POD_OBJECTS, "v1", decode_pod)
