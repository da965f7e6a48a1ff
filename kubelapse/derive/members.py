"""Which pods each scalable workload has, and what was last made of them. There can be 150,000."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from msgspec import Struct

from kubelapse.collectors.pods import Pod
from kubelapse.model.causes.causes import PlacementCause
from kubelapse.model.datasets.pod import PodValues
from kubelapse.model.records import Record, Resource

_SIBLINGS_COMPARED = 10


class Role(Struct, frozen=True, gc=False):
    """What a pod is to its workload. The pods of one nearly all share it."""

    # The pod's record is kept under these two.
    resource: Resource[PodValues]
    workload_name: str
    # The uids of its workload, and of the others that stand for it.
    workloads: tuple[str, ...]
    values: PodValues
    cause: PlacementCause | None
    # The pod with better causes, if other objects give any.
    explained: Pod | None


class Member(Struct, frozen=True, gc=False):
    """A pod as a workload sees it."""

    name: str
    pod: Pod
    values: PodValues
    cause: PlacementCause | None
    # The uid of the workload that it is recorded under.
    workload: str


class Members:
    """Has every pod but DaemonSets', under its controller. One that has no workload has no role."""

    def __init__(self, pods: Mapping[str, Record[Pod]]) -> None:
        self._pods = pods
        self._roles: dict[str, dict[str, Role | None]] = defaultdict(dict)
        # By the workload's uid, the controllers that have had pods of it since `of` was last asked.
        self._controllers: dict[str, dict[str, None]] = defaultdict(dict)

    def role_of(self, uid: str) -> Role | None:
        pod = self._pods.get(uid)
        return self._roles.get(pod.values.origin.owner, {}).get(uid) if pod else None

    def put(self, pod: Record[Pod], role: Role | None) -> Role | None:
        """Returns the role as it is held."""
        controller = pod.values.origin.owner
        siblings = islice(reversed(self._roles[controller].values()), _SIBLINGS_COMPARED)
        role = next((other for other in siblings if other == role), role)
        self._roles[controller][pod.uid] = role
        for workload in role.workloads if role else ():
            self._controllers[workload][controller] = None
        return role

    def pop(self, pod: Record[Pod]) -> Role | None:
        controller = pod.values.origin.owner
        role = self._roles[controller].pop(pod.uid, None)
        if not self._roles[controller]:
            del self._roles[controller]
        return role

    def forget(self, workload: str) -> None:
        self._controllers.pop(workload, None)

    def of(self, workload: str) -> list[Member]:
        found = []
        for controller in self._controllers.pop(workload, ()):
            if own := list(self._controlled_for(workload, controller)):
                self._controllers[workload][controller] = None
                found += own
        return found

    def _controlled_for(self, workload: str, controller: str) -> Iterator[Member]:
        for uid, role in self._roles.get(controller, {}).items():
            if role and workload in role.workloads:
                pod = self._pods[uid]
                yield Member(
                    pod.name, role.explained or pod.values, role.values, role.cause, role.workloads[0]
                )

    def uids_under(self, controller: str) -> Iterable[str]:
        return self._roles.get(controller, ())

    def uids_near(self, workload: str) -> Iterator[str]:
        """Its pods, and any others of their controllers."""
        for controller in self._controllers.get(workload, ()):
            yield from self.uids_under(controller)

    def by_namespace(self) -> Iterator[tuple[str, Iterable[str]]]:
        """The uids under each controller, with their namespace."""
        return ((self._pods[next(iter(uids))].namespace, uids) for uids in self._roles.values())
