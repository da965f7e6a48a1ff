"""Reads the pods behind a scalable workload's counters."""

from kubelapse.base.words import joined, listed
from kubelapse.collectors.builtin_scales import DEPLOYMENTS, REPLICASETS, STATEFULSETS
from kubelapse.collectors.events import WARNINGS
from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.collectors.pods import POD_OBJECTS
from kubelapse.derive.changes.progress import is_done, is_seen
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.pods import PodHistory, is_built_in
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.workloads.explanation import (
    STATE_ORDER,
    Explanation,
    Group,
    Member,
    PodCounts,
    Readiness,
    missing_benefits,
    refused_resources,
    why_held,
)
from kubelapse.history.workloads.health import State, Status
from kubelapse.history.workloads.scaling import autoscalers_left_off
from kubelapse.model.causes.causes import NOT_CREATED
from kubelapse.model.causes.sentences import detail
from kubelapse.model.conditions import PolicyRule
from kubelapse.model.datasets.finding import FINDINGS
from kubelapse.model.datasets.pod import PODS, PodState, PodValues, pod_name
from kubelapse.model.datasets.scale import SCALES, ScaleValues
from kubelapse.model.records import Resource
from kubelapse.model.rows import Event, Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

# A workload can ask for two billion replicas.
_MOST_MISSING = 10_000
_HELPFUL: dict[Resource, str] = {
    NODE_OBJECTS: "whether a pod's node has failed",
    WARNINGS: "which volume, probe or policy fails",
}


def explain(reader: Reader, workload: Workload, moment: int) -> Explanation:
    filter = Filter(workload=workload)
    reported = next((row.values for row in RowHistory(reader, SCALES, filter).state_at(moment)), None)
    found = Explanation(workload, moment, Observed(reader, [SCALES, PODS], filter, moment), reported, [])
    if not reported:
        return found._replace(notes=[f"The {workload.kind} was not being observed."])
    if not found.observed.is_complete:
        return found._replace(notes=[_why_unknown(reader, workload, moment)])
    rows = PodHistory(reader, filter).state_at(moment)
    if any(row.event is Event.UNOBSERVED for row in rows):
        return found._replace(
            notes=["The store has lost some of its pods of this time. 'kubelapse doctor' says more."]
        )
    known = [(pod_name(row.uid), row.values) for row in rows if row.values]
    notes = list(missing_benefits(reader, workload, _HELPFUL))
    if not (wanted := reported.specReplicas):
        left_off = autoscalers_left_off(reader, moment, [workload]).values()
        notes += (f"{words[0].upper()}{words[1:]}." for words in left_off)
    elif not (is_built_in(workload) or known or RowHistory(reader, FINDINGS, filter).state_at(moment)):
        return found._replace(
            notes=[*notes, "No pod's controller references lead to it, and its scale selects none."]
        )
    computed = _count(workload, [values for name, values in known if name])
    refusal = next((values for name, values in known if not name), None)
    absent = PodValues(
        None, PodState.MISSING.value, None, NOT_CREATED.reason, detail(NOT_CREATED), None, reported.labels
    )
    if (count := (wanted or 0) - computed.statusReplicas) > _MOST_MISSING:
        notes.append(f"{count:,} replicas have no pod. The first {_MOST_MISSING:,} are listed.")
    members = [Member("", "", refusal or absent)] * min(count, _MOST_MISSING) + sorted(
        (Member(values.node or "", name, values, values.unreadySince or 0) for name, values in known if name),
        key=lambda member: (STATE_ORDER.index(member.values.state), member.pod),
    )
    return found._replace(notes=notes, computed=computed, members=members, refusal=refusal)


def _count(workload: Workload, pods: list[PodValues]) -> PodCounts:
    has_revisions = workload.apiGroup == "apps" and workload.kind in (DEPLOYMENTS.kind, STATEFULSETS.kind)
    updated = sum(bool(pod.updated) and pod.exists and pod.state != PodState.TERMINATING for pod in pods)
    return PodCounts(
        sum(pod.exists for pod in pods),
        sum(pod.ready for pod in pods),
        sum(pod.available for pod in pods),
        updated if has_revisions else None,
    )


def _why_unknown(reader: Reader, workload: Workload, moment: int) -> str:
    if moment < reader.horizon(PODS.name):
        return "The pods of this time have been dropped, to keep within 'retention' or 'max_size'."
    needed = (POD_OBJECTS, REPLICASETS) if workload.kind == DEPLOYMENTS.kind else (POD_OBJECTS,)
    refused = refused_resources(reader, workload)
    if missing := [resource for resource in needed if resource.group_and_plural in refused]:
        rules = " and ".join(str(PolicyRule(resource.group, (resource.plural,))) for resource in missing)
        return f"Pods were not recorded. Not permitted to list {listed(map(str, missing))}: grant {rules}."
    return "Pods were not recorded at this time, so only the reported counters are known."


def faults(reader: Reader, status: Status, moment: int) -> str:
    """The pods that do not work, in a few words."""
    is_unsettled = status.health.state in (State.DOWN, State.DEGRADED, State.UPDATING)
    return _faults_in(explain(reader, status.row.workload, moment)) if is_unsettled else ""


def _faults_in(found: Explanation) -> str:
    failing = [group for group in found.groups if group.reason and _holds_a_place(group)]
    said = list(map(str, failing))
    if (refusal := found.refusal) and not any(group.reason == refusal.reason for group in failing):
        said.insert(0, f"{refusal.reason}: {refusal.detail}")
    return "; ".join(said[:2])


def _holds_a_place(group: Group) -> bool:
    """A StatefulSet's finished pod is not replaced until it is gone."""
    if group.state == PodState.FINISHED:
        return bool(getattr(group.members[0].values, "exists", False))
    return group.state != PodState.TERMINATING


def readiness(found: Explanation, status: Status) -> Readiness:
    reported, replicas = found.reported, status.counts
    assert isinstance(reported, ScaleValues)
    wanted, words = (
        reported.specReplicas or 0,
        joined(" — ", status.health.detail, why_held(reported), _faults_in(found)),
    )
    # The status can lag its pods by a moment, and counts one that is about to go.
    working = sum(member.values.available and not member.values.reason for member in found.members)
    if (
        is_seen(reported)
        and (working >= wanted if found.computed else replicas and replicas.working >= wanted)
        and (reported.updatedReplicas is None or is_done(found.workload.kind, reported))
        and reported.specReplicas is not None
    ):
        return Readiness(True, words)
    if is_seen(reported) and reported.progressingReason == "ProgressDeadlineExceeded":
        return Readiness(False, f"{words}; it is past its progress deadline", has_failed=True)
    return Readiness(False, words)
