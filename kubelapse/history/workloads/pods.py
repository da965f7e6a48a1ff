"""The pods behind a scalable workload's counters: at one moment, and through a range."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import names_from_json
from kubelapse.base.times import format_time
from kubelapse.base.words import counted, listed
from kubelapse.collectors.builtin_scales import BUILT_IN_KINDS, DEPLOYMENTS, REPLICASETS, STATEFULSETS
from kubelapse.collectors.events import WARNINGS
from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.collectors.pods import POD_OBJECTS
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.row_history import Timeline
from kubelapse.history.rows.series import Shown
from kubelapse.history.workloads.restarts import restarts_in_words
from kubelapse.history.workloads.scaling import autoscalers_left_off
from kubelapse.history.workloads.why import refused_resources
from kubelapse.model.causes.causes import NOT_CREATED
from kubelapse.model.causes.sentences import detail
from kubelapse.model.conditions import PolicyRule
from kubelapse.model.datasets.finding import FINDINGS
from kubelapse.model.datasets.pod import PODS, PodState, PodValues, pod_name
from kubelapse.model.datasets.scale import SCALES, ScaleValues
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

COUNTERS = ("statusReplicas", "readyReplicas", "availableReplicas", "updatedReplicas")
POD_ORDER = [state.value for state in PodState]

# A workload can ask for two billion replicas.
_MOST_MISSING = 10_000
_BUILT_IN = {(resource.group, resource.kind) for resource in BUILT_IN_KINDS}


class ExplainedPod(NamedTuple):
    # Empty for a replica that has no pod.
    name: str
    values: PodValues


class PodGroup(NamedTuple):
    state: str
    reason: str | None
    detail: str | None
    pods: list[ExplainedPod]

    def restarts(self, moment: int) -> str:
        return restarts_in_words((pod.values for pod in self.pods), moment, self.detail)

    @property
    def nodes(self) -> list[str]:
        return sorted({pod.values.node for pod in self.pods if pod.values.node})


class ReplicaExplanation(NamedTuple):
    """`computed` is None where pods were not observed. `notes` say what could not be seen, and why."""

    reported: ScaleValues | None
    computed: dict[str, int | None] | None
    pods: list[ExplainedPod]
    notes: list[str]
    workload: Workload
    time: int
    observed: Observed
    # Why absent replicas get no pod, if that is known. A pod may stand in for one for a moment.
    refusal: PodValues | None = None

    @property
    def groups(self) -> list[PodGroup]:
        """By state and reason: the worst first, then the largest. Finished pods are one group."""
        groups = defaultdict(list)
        for pod in self.pods:
            values = pod.values
            is_finished = values.state == PodState.FINISHED
            groups[
                values.state, () if is_finished else (values.reason, values.detail, bool(values.restarts))
            ].append(pod)
        return sorted(
            map(_group, groups.values()),
            key=lambda group: (
                POD_ORDER.index(group.state),
                not group.reason,
                not group.pods[0].values.restarts,
                -len(group.pods),
            ),
        )

    @property
    def images(self) -> Counter[str]:
        """How many pods run each list of images, which is JSON."""
        return Counter(values.images for _, values in self.pods if values.exists and values.images)

    def to_json(self) -> dict[str, object]:
        return {
            "reported": self.reported
            and {name: getattr(self.reported, name) for name in ("specReplicas", *COUNTERS)},
            "computed": self.computed,
            "pods": [
                {"pod": name}
                | PODS.as_dict(values)
                | {"node": values.node or "", "images": names_from_json(values.images)}
                | {"lastExitAt": values.lastExitAt and format_time(values.lastExitAt)}
                for name, values in self.pods
            ],
            "notes": self.notes,
            "time": format_time(self.time),
            **self.workload._asdict(),
            "unobserved": self.observed.to_json(),
        }


def _group(pods: list[ExplainedPod]) -> PodGroup:
    """With the commonest reason among them, and a count of the others."""
    reasons = Counter((pod.values.reason, pod.values.detail) for pod in pods)
    [((reason, words), count)] = reasons.most_common(1)
    if count < len(pods):
        words = " ".join(filter(None, (words, f"({len(pods) - count:,} ended otherwise)")))
    return PodGroup(pods[0].values.state, reason, words, pods)


def explain(reader: Reader, workload: Workload, moment: int) -> ReplicaExplanation:
    only, instant = Filter(workload=workload), Interval(moment, moment + 1)
    own = next(iter(Timeline(reader, SCALES, only).state_at(moment)), None)
    reported, observed = own and own.values, Observed(reader, [SCALES, PODS], only, instant)
    if not (own and reported and observed.is_complete):
        return ReplicaExplanation(
            reported, None, [], [_why_unknown(reader, workload, moment, reported)], workload, moment, observed
        )
    rows = PodTimeline(reader, only).state_at(moment)
    if any(row.event is Event.UNOBSERVED for row in rows):
        lost = "The store has lost some of its pods of this time. 'kubelapse doctor' says more."
        return ReplicaExplanation(reported, None, [], [lost], workload, moment, observed)
    found = [ExplainedPod(pod_name(row.uid), row.values) for row in rows if row.values]
    pods = sorted(
        (pod for pod in found if pod.name), key=lambda pod: (POD_ORDER.index(pod.values.state), pod.name)
    )
    computed = _count(workload, [pod.values for pod in pods])
    notes = list(_notes(reader, workload))
    if reported.specReplicas == 0:
        notes += (
            f"{words[0].upper()}{words[1:]}."
            for words in autoscalers_left_off(reader, moment, [workload]).values()
        )
    is_custom = (workload.apiGroup, workload.kind) not in _BUILT_IN
    if (
        is_custom
        and reported.specReplicas
        and not (found or Timeline(reader, FINDINGS, only).state_at(moment))
    ):
        notes.append("No pod's controller references lead to it, and its scale selects none.")
        return ReplicaExplanation(reported, None, [], notes, workload, moment, observed)
    absent = PodValues(
        None, PodState.MISSING.value, None, NOT_CREATED.reason, detail(NOT_CREATED), None, reported.labels
    )
    refusal = next((pod.values for pod in found if not pod.name), None)
    missing = ExplainedPod("", refusal or absent)
    count = (reported.specReplicas or 0) - sum(pod.values.exists for pod in pods)
    if count > _MOST_MISSING:
        notes.append(f"{count:,} replicas have no pod. The first {_MOST_MISSING:,} are listed.")
    return ReplicaExplanation(
        reported,
        computed,
        [missing] * min(count, _MOST_MISSING) + pods,
        notes,
        workload,
        moment,
        observed,
        refusal,
    )


def faults_in_words(found: ReplicaExplanation) -> str:
    """The pods that do not work, in a few words."""
    gone = (PodState.TERMINATING, PodState.FINISHED)
    failing = [
        group
        for group in found.groups
        if group.reason and (group.state not in gone or _holds_its_place(group))
    ]
    said = [
        f"{listed((pod.name for pod in group.pods), 1) or format(len(group.pods), ',')} {group.state}: "
        + ": ".join(filter(None, (group.reason, group.detail)))
        for group in failing
    ]
    if (refusal := found.refusal) and not any(group.reason == refusal.reason for group in failing):
        said.insert(0, f"{refusal.reason}: {refusal.detail}")
    return "; ".join(said[:2])


def _holds_its_place(group: PodGroup) -> bool:
    """A StatefulSet's finished pod is not replaced until it is gone."""
    return group.state == PodState.FINISHED and group.pods[0].values.exists


def _count(workload: Workload, pods: list[PodValues]) -> dict[str, int | None]:
    has_revisions = workload.apiGroup == "apps" and workload.kind in (DEPLOYMENTS.kind, STATEFULSETS.kind)
    updated = sum(bool(pod.updated) and pod.exists and pod.state != PodState.TERMINATING for pod in pods)
    counts = (
        sum(pod.exists for pod in pods),
        sum(pod.ready for pod in pods),
        sum(pod.available for pod in pods),
    )
    return dict(zip(COUNTERS, (*counts, updated if has_revisions else None), strict=True))


class PodTimeline(Timeline[PodValues]):
    """A ReplicaSet's or custom resource's pods can be kept under another workload of its namespace."""

    def __init__(self, reader: Reader, only: Filter) -> None:
        owner = only.workload
        is_direct = not owner or (
            (owner.apiGroup, owner.kind) in _BUILT_IN and owner.kind != REPLICASETS.kind
        )
        self._owner, self._owner_uids = None if is_direct else owner, set[str]()
        if owner := self._owner:
            for source in Timeline(reader, SCALES, only).sources:
                self._owner_uids |= reader.uids(source, owner.namespace, owner.name)
            namespaces = (owner.namespace,) if owner.namespace else ()
            only = replace(only, clusters=(owner.cluster,), namespaces=namespaces, workload=None)
        super().__init__(reader, PODS, only)

    def _selected(self, rows: Iterator[Row[PodValues]]) -> Iterator[Row[PodValues]]:
        return super()._selected(self._of_owner(rows) if self._owner else rows)

    def _of_owner(self, rows: Iterable[Row[PodValues]]) -> Iterator[Row[PodValues]]:
        members = set()
        for row in rows:
            if row.workload == self._owner or (
                row.values and not self._owner_uids.isdisjoint(names_from_json(row.values.alsoOf))
            ):
                members.add(row.object_id)
                yield row
            elif row.object_id in members:
                yield row._replace(values=None)


def _why_unknown(reader: Reader, workload: Workload, moment: int, reported: ScaleValues | None) -> str:
    if not reported:
        return f"The {workload.kind} was not being observed."
    if moment < reader.horizon(PODS.name):
        return "The pods of this time have been dropped, to keep within 'retention' or 'max_size'."
    needed = (POD_OBJECTS, *[REPLICASETS] * (workload.kind == DEPLOYMENTS.kind))
    refused = refused_resources(reader, workload)
    if missing := [resource for resource in needed if resource.group_and_plural in refused]:
        rules = " and ".join(str(PolicyRule(one.group, (one.plural,))) for one in missing)
        return f"Pods were not recorded. Not permitted to list {listed(map(str, missing))}: grant {rules}."
    return "Pods were not recorded at this time, so only the reported counters are known."


def _notes(reader: Reader, workload: Workload) -> Iterator[str]:
    refused = refused_resources(reader, workload)
    for resource, benefit in (
        (NODE_OBJECTS, "whether a pod's node has failed"),
        (WARNINGS, "which volume, probe or policy fails"),
    ):
        if resource.group_and_plural in refused:
            yield f"Not permitted to list {resource}, so it is not known {benefit}."


@dataclass
class ReasonHistory:
    """The pods that had one state and reason at some time in a range."""

    state: str
    reason: str | None
    first: int
    # None if some still had it at the end.
    last: int | None = None
    details: Counter[str] = field(default_factory=Counter)
    pods: set[str] = field(default_factory=set)
    nodes: set[str] = field(default_factory=set)
    # For each stretch of time, how many had it.
    lane: list[tuple[int, Shown | None]] = field(default_factory=list)
    # How long it lasted in all.
    length: int = 0


def through_time(reader: Reader, workload: Workload, span: Interval) -> list[ReasonHistory]:
    """Those that lasted longest come first, and working pods last."""
    histories: dict[tuple[str, str | None], ReasonHistory] = {}
    present: dict[int, tuple[str, str | None]] = {}
    counts: Counter[tuple[str, str | None]] = Counter()

    def move(key: tuple[str, str | None], by: int, time: int) -> None:
        history, counts[key] = histories[key], counts[key] + by
        if history.lane and history.lane[-1][1]:
            history.length += time - history.lane[-1][0]
        if history.lane and history.lane[-1][0] == time:
            history.lane.pop()
        count = "" if key[0] == PodState.MISSING else counted(counts[key], "pod")
        history.lane.append((time, Shown(key[0], count) if counts[key] else None))
        history.last = None if counts[key] else time

    for row in PodTimeline(reader, Filter(workload=workload)).rows(*span):
        if key := present.pop(row.object_id, None):
            move(key, -1, row.time)
        if values := row.values:
            key = present[row.object_id] = values.state, values.reason
            history = histories.setdefault(key, ReasonHistory(*key, row.time))
            history.details.update(filter(None, [values.detail]))
            history.pods.update(filter(None, [pod_name(row.uid)]))
            history.nodes.update(filter(None, [values.node]))
            move(key, 1, row.time)
    for history in histories.values():
        if history.last is None:
            history.length += min(span.end, reader.now) - history.lane[-1][0]
    return sorted(histories.values(), key=lambda history: (history.reason is None, -history.length))
