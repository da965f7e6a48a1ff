"""What stands behind a workload's counters at one moment, in the same terms for every family."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from operator import attrgetter
from typing import NamedTuple

from kubelapse.base.times import SECOND, format_time, to_datetime
from kubelapse.base.words import joined, listed
from kubelapse.history.rows.observed import Observed
from kubelapse.history.workloads.restarts import restarts_in_words
from kubelapse.history.workloads.runs import Run
from kubelapse.model.causes.cluster_messages import REFUSAL_REASONS
from kubelapse.model.conditions import ConditionState
from kubelapse.model.datasets.placement import CoverageValues, PlacementState, PlacementValues
from kubelapse.model.datasets.pod import PodState, PodValues
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.families import family_of
from kubelapse.model.records import Resource, Scope
from kubelapse.model.replicas import ReplicatedValues, WorkloadValues, counts, updated_replicas
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

# Worst first. Why a node has no pod says more than that the others have one.
STATE_ORDER = (
    *("missing", "pending", "unready", "uncovered", "misscheduled"),
    *("terminating", "excluded", "ready", "finished"),
)


class Member(NamedTuple):
    """A pod, a replica that has none, or a DaemonSet on one node. `node` and `pod` may be empty."""

    node: str
    pod: str
    values: PlacementValues | PodValues
    # When it came to this state, and whether that only ends a gap. For most pods it is not kept, and zero.
    since: int = 0
    may_be_older: bool = False


class Group(NamedTuple):
    """The members that have one state and reason."""

    state: str
    reason: str | None
    detail: str | None
    has_restarted: bool
    members: list[Member]

    @property
    def key(self) -> str:
        """Names the group in a link."""
        named = self[:4] if self.has_restarted else self[:3]
        return blake2b(repr(named).encode(), digest_size=5).hexdigest()

    @property
    def is_of_nodes(self) -> bool:
        """Whether its members are nodes, and not pods."""
        return isinstance(self.members[0].values, PlacementValues)

    @property
    def nodes(self) -> list[str]:
        return sorted({member.node for member in self.members if member.node})

    @property
    def pods(self) -> list[str]:
        return [member.pod for member in self.members if member.pod]

    def restarts(self, moment: int) -> str:
        return restarts_in_words((member.values for member in self.members), moment, self.detail)

    def since(self, show: Callable[[int], str]) -> str:
        """When its members came to this state, with each time written by `show`. Empty if that is no news."""
        if not (self.reason and (dated := [member for member in self.members if member.since])):
            return ""
        first, last = (pick(dated, key=attrgetter("since")) for pick in (min, max))
        start = show(first.since) + (" or earlier" if first.may_be_older else "")
        return start if first.since // SECOND == last.since // SECOND else start + " to " + show(last.since)

    def __str__(self) -> str:
        names = listed(self.nodes, 2) if self.is_of_nodes else listed(self.pods, 1)
        # A misscheduled pod's detail names the taint or selector, which is all that its reason says.
        reason = None if self.state == PlacementState.MISSCHEDULED else self.reason
        since = min(filter(None, (member.values.unreadySince for member in self.members)), default=0)
        state = f"{self.state} since {to_datetime(since):%Y-%m-%d %H:%M} UTC" if since else self.state
        return joined(": ", f"{names or format(len(self.members), ',')} {state}", reason, self.detail)


def grouped(members: Iterable[Member]) -> list[Group]:
    """The worst groups first, then the largest. Finished pods are one group."""
    alike: dict[tuple[object, ...], list[Member]] = defaultdict(list)
    for member in members:
        state, values = member.values.shown_state, member.values
        why = () if state == PodState.FINISHED else (values.reason, values.detail, bool(values.restarts))
        alike[state, why].append(member)
    return sorted(
        map(_group, alike.values()),
        key=lambda group: (
            STATE_ORDER.index(group.state),
            not group.reason,
            not group.has_restarted,
            -len(group.members),
        ),
    )


def _group(members: list[Member]) -> Group:
    """With the commonest reason among them, and a count of the others."""
    reasons = Counter((member.values.reason, member.values.detail) for member in members)
    [((reason, detail), count)] = reasons.most_common(1)
    if count < len(members):
        detail = joined(" ", detail, f"({len(members) - count:,} ended otherwise)")
    first = members[0].values
    return Group(first.shown_state, reason, detail, bool(first.restarts), members)


class PodCounts(NamedTuple):
    statusReplicas: int
    readyReplicas: int
    availableReplicas: int
    updatedReplicas: int | None


class Explanation(NamedTuple):
    """`computed` is None where the pods were not observed. `notes` say what could not be seen, and why."""

    workload: Workload
    time: int
    observed: Observed
    reported: WorkloadValues | None
    notes: list[str]
    computed: CoverageValues | PodCounts | None = None
    members: Sequence[Member] = ()
    # Why absent replicas get no pod, if that is known. A pod may stand in for one for a moment.
    refusal: PodValues | None = None
    # Of a Job or CronJob: the last few, newest first.
    runs: Sequence[Run] = ()

    @property
    def groups(self) -> list[Group]:
        return grouped(self.members)

    @property
    def coverage(self) -> CoverageValues | None:
        return self.computed if isinstance(self.computed, CoverageValues) else None

    @property
    def images(self) -> Counter[str] | None:
        """How many pods run each list of images, which is JSON. None unless that is known of all."""
        running = [
            member.values.images
            for member in self.members
            if member.pod and getattr(member.values, "exists", True)
        ]
        return Counter(filter(None, running)) if self.computed and all(running) else None

    @property
    def differing(self) -> list[str]:
        """The counters for which the pods give another number than the controller does."""
        return [
            name
            for name in family_of(self.workload).counters
            if getattr(self.computed, name, None) not in (None, getattr(self.reported, name, None))
        ]

    def detail(self, of: Group | PlacementValues | PodValues) -> str | None:
        """Its detail, and for a DaemonSet's pod that is refused, when that last happened."""
        if self.coverage and self.coverage.lastRefusal and of.reason in REFUSAL_REASONS:
            return f"{of.detail} (last refused at {format_time(self.coverage.lastRefusal)})"
        return of.detail


class Readiness(NamedTuple):
    is_ready: bool
    words: str
    # Whether more waiting cannot help.
    has_failed: bool = False
    notes: tuple[str, ...] = ()


def refused_resources(reader: Reader, workload: Workload) -> set[tuple[str, str]]:
    """The group and plural of each that may not be listed in the workload's namespace at present."""
    return {
        scope.resource.group_and_plural
        for condition in reader.conditions
        if (condition.cluster, condition.state) == (workload.cluster, ConditionState.NOT_PERMITTED)
        if isinstance(scope := condition.subject, Scope) and scope.covers(workload.namespace)
        if workload.namespace not in condition.permitted_in
    }


def missing_benefits(reader: Reader, workload: Workload, benefits: Mapping[Resource, str]) -> Iterator[str]:
    """A note for each of these resources that may not be listed."""
    refused = refused_resources(reader, workload)
    for resource, benefit in benefits.items():
        if resource.group_and_plural in refused:
            yield f"Not permitted to list {resource}, so it is not always known {benefit}."


def why_held(values: ReplicatedValues) -> str:
    """Why its rollout does not go on by itself, if it does not."""
    if updated_replicas(values) >= (replicas.wanted if (replicas := counts(values)) else 0):
        return ""
    if values.updateStrategy == "OnDelete":
        return "its strategy is OnDelete, so old pods stay until someone deletes them"
    return "its rollout is paused" if isinstance(values, ScaleValues) and values.paused else ""
