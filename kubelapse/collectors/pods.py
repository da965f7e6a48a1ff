"""Pods. There can be 150,000, so what is kept of one is small."""

from msgspec import Raw, Struct, field

from kubelapse.base.json_text import to_json
from kubelapse.base.sharing import Sharing, intern
from kubelapse.collectors.pod_needs import Needs, why_unbound
from kubelapse.collectors.pod_status import (
    PodStatus,
    has_relapsed,
    restarts_of,
    why_disrupted,
    why_unready,
)
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import REVISION_LABEL, Container, Metadata, Owner, moment
from kubelapse.kube.objects.scheduling import Affinity
from kubelapse.model.causes.causes import (
    PlacementCause,
    is_failure,
)
from kubelapse.model.causes.restarts import Restarts
from kubelapse.model.records import Record, Resource

# A pod of any other controller may turn out to have no workload.
_KNOWN_CONTROLLERS = ("DaemonSet", "ReplicaSet", "StatefulSet", "ReplicationController")


class Origin(Struct, frozen=True, gc=False):
    """What the pods of one controller and template have in common. It is held once for all of them."""

    # The controller's uid. A static or bare pod has its own.
    owner: str
    is_daemonset: bool
    revision: str = ""
    template_generation: str = ""
    images: str | None = None
    # As JSON. Empty for a DaemonSet's pod, which nothing selects by them.
    labels: str = "{}"
    # Whether it carries karpenter.sh/do-not-disrupt.
    may_not_be_disrupted: bool = False
    is_of_job: bool = False
    # Only if it may have no workload: its controller as Kind/name, or an empty text for none.
    stray_of: str | None = None

    @property
    def is_static(self) -> bool:
        return (self.stray_of or "").startswith("Node/")


class Ending(Struct, frozen=True, gc=False):
    """What only a pod that has finished, or is being deleted, has."""

    is_finished: bool = False
    # When a deleted pod's grace period runs out.
    deadline: int | None = None
    # Why it is being deleted, if the cluster says.
    disruption: PlacementCause | None = None
    finalizers: tuple[str, ...] = ()


_NOT_ENDING = Ending()


class Status(Struct, frozen=True, gc=False):
    """How a pod is doing. Most pods that do alike share one."""

    is_bound: bool
    is_ready: bool
    # Why it is not ready.
    cause: PlacementCause | None
    ending: Ending = _NOT_ENDING
    # Whether it is not ready, and is not just starting for the first time.
    has_relapsed: bool = False
    # Only while it has no node.
    needs: Needs | None = None

    def shows_failure(self, cause: PlacementCause) -> bool:
        """`cause` is what is blamed for its state, which may be its node."""
        return is_failure(cause) or (self.has_relapsed and cause == self.cause)


class Pod(Struct, frozen=True, gc=False):
    """Each field costs a megabyte in a large cluster. Times are the cluster's."""

    origin: Origin
    # The node that it runs on or, for a DaemonSet's pod that is not bound yet, is aimed at.
    node: str
    created: int
    status: Status
    # When its readiness last changed.
    since: int | None
    restarts: Restarts | None = None


_shared_origins, _shared_statuses = Sharing[Origin](), Sharing[Status]()
POD_OBJECTS: Resource[Pod] = Resource("pod objects", "", "Pod", "pods")


class _Resources(Struct):
    limits: dict[str, str] | None = None


class _Container(Container):
    resources: Raw = field(default_factory=lambda: Raw(b"{}"))


class _Spec(Struct):
    """The parts that only a failing pod needs stay undecoded until then."""

    nodeName: str = ""
    affinity: Affinity | None = None
    containers: tuple[_Container, ...] = ()
    initContainers: tuple[_Container, ...] = ()

    def memory_limit_of(self, name: str) -> str | None:
        named = (
            container for container in (*self.containers, *self.initContainers) if container.name == name
        )
        return next(
            ((decode(container.resources, _Resources).limits or {}).get("memory") for container in named),
            None,
        )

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


class _Annotations(Struct):
    do_not_disrupt: str = field(default="", name="karpenter.sh/do-not-disrupt")


class _Metadata(Metadata):
    annotations: _Annotations | None = None


class _Pod(Struct):
    metadata: _Metadata
    spec: _Spec
    status: PodStatus = field(default_factory=PodStatus)


def decode_pod(raw: Raw) -> Record[Pod] | None:
    pod = decode(raw, _Pod)
    metadata, status = pod.metadata, pod.status
    owner, spec = metadata.controller, pod.spec
    may_not_be_disrupted = bool(metadata.annotations and metadata.annotations.do_not_disrupt == "true")
    is_of_job = bool(owner and (owner.apiVersion, owner.kind) == ("batch/v1", "Job"))
    is_known = is_of_job or (owner and owner.kind in _KNOWN_CONTROLLERS)
    is_own = not owner or owner.kind == "Node"
    if not may_not_be_disrupted and (
        status.is_finished if is_own else is_of_job and status.phase == "Succeeded"
    ):
        # There can be many, and they say nothing more.
        return None
    owner = owner if owner and not is_own else Owner(uid=metadata.uid)
    is_of_daemonset = owner.kind == "DaemonSet" and owner.apiVersion in ("apps/v1", "extensions/v1beta1")
    node = spec.nodeName or (is_of_daemonset and spec.target) or ""
    is_finished, deadline = status.is_finished, moment(metadata.deletionTimestamp)
    if is_of_daemonset and (not node or (deadline and is_finished)):
        # The controller does not count it.
        return None
    ready, labels = status.condition("Ready"), metadata.labels or {}
    is_ready = ready.status == "True"
    needs = None
    if is_ready:
        cause = None
    elif spec.nodeName:
        cause = why_unready(status, spec.memory_limit_of)
    else:
        cause, needs = why_unbound(raw, metadata.name, node, status)
    created = moment(metadata.creationTimestamp) or 0
    origin = Origin(
        owner=intern(owner.uid),
        is_daemonset=is_of_daemonset,
        revision=intern(labels.get(REVISION_LABEL, "")),
        template_generation=labels.get("pod-template-generation", ""),
        images=intern(to_json([container.image for container in (*spec.containers, *spec.initContainers)])),
        labels="{}" if is_of_daemonset else metadata.labels_text,
        may_not_be_disrupted=may_not_be_disrupted,
        is_of_job=is_of_job,
        stray_of=None if is_known else metadata.owner_text or "",
    )
    if deadline:
        ending = Ending(is_finished, deadline, why_disrupted(status), tuple(metadata.finalizers or ()))
    else:
        ending = Ending(is_finished=True) if is_finished else _NOT_ENDING
    is_relapse = not (is_ready or is_finished) and has_relapsed(status)
    own = Status(bool(spec.nodeName), is_ready, cause, ending, is_relapse, needs)
    return metadata.record(
        Pod(
            origin=origin if is_of_job or is_own else _shared_origins(origin),
            node=intern(node),
            created=created,
            status=own if deadline or needs else _shared_statuses(own),
            since=moment(ready.lastTransitionTime),
            restarts=restarts_of(status, created, spec.memory_limit_of),
        )
    )


COLLECTOR = Collector(POD_OBJECTS, "v1", decode_pod)
