"""Reads the nodes behind a DaemonSet's counters."""

from functools import cache

from kubelapse.base.intervals import Interval
from kubelapse.base.words import counted, joined, listed
from kubelapse.collectors.events import WARNINGS
from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.collectors.pods import POD_OBJECTS
from kubelapse.collectors.revisions import REVISIONS
from kubelapse.derive.changes.progress import is_done, is_seen
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.placements import PlacementHistory
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.rows.series import Series
from kubelapse.history.workloads.explanation import (
    Explanation,
    Member,
    Readiness,
    grouped,
    missing_benefits,
    refused_resources,
    why_held,
)
from kubelapse.history.workloads.health import Status
from kubelapse.model.datasets.daemonset import DAEMONSETS, DaemonSetValues
from kubelapse.model.datasets.placement import (
    COVERAGE,
    FINE,
    PLACEMENTS,
    SHOULD_RUN,
    WORST_FIRST,
    CoverageValues,
    PlacementState,
    PlacementValues,
)
from kubelapse.model.records import Resource
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_NEEDED = (NODE_OBJECTS, POD_OBJECTS)
_HELPFUL: dict[Resource, str] = {REVISIONS: "which pods are updated", WARNINGS: "why a pod was not created"}
_SAME_STATE = ("state", "reason", "detail", "pod")
_MOST_GROUPS = 3


def explain(reader: Reader, workload: Workload, moment: int) -> Explanation:
    filter = Filter(workload=workload)
    reported = next((row.values for row in RowHistory(reader, DAEMONSETS, filter).state_at(moment)), None)
    computed = next((row.values for row in RowHistory(reader, COVERAGE, filter).state_at(moment)), None)
    members = [member for _, member in placements_at(reader, filter, moment) if member] if computed else []
    members.sort(key=lambda member: WORST_FIRST.index(member.values.state))
    observed = Observed(reader, [DAEMONSETS, COVERAGE], filter, moment)
    notes = list(missing_benefits(reader, workload, _HELPFUL))
    if not (reported and computed):
        notes = [_why_unknown(reader, workload) if reported else "The DaemonSet was not being observed."]
    return Explanation(workload, moment, observed, reported, notes, computed, members)


def _why_unknown(reader: Reader, workload: Workload) -> str:
    refused = refused_resources(reader, workload)
    if missing := [str(resource) for resource in _NEEDED if resource.group_and_plural in refused]:
        return f"Not permitted to list {listed(missing)}, so no node can be named. Grant 'list' and 'watch'."
    return "Nodes or pods were not being observed, so only the reported counters are known."


def placements_at(reader: Reader, filter: Filter, moment: int) -> Answer[tuple[Workload, Member | None]]:
    """Those of one DaemonSet or one node. There is no member where it was not observed."""
    history = PlacementHistory(reader, filter)
    since, follows_gap = history.unchanged_since(_SAME_STATE, moment), cache(history.follows_gap)

    def member(row: Row[PlacementValues], values: PlacementValues) -> Member:
        began = values.unreadySince or since.get(row.object_id, row.time)
        return Member(
            row.node, values.pod or "", values, began, not values.unreadySince and follows_gap(began)
        )

    found = ((row.workload, row.values and member(row, row.values)) for row in history.state_at(moment))
    return Answer(found, Observed(reader, [PLACEMENTS], filter, moment))


def faults(reader: Reader, status: Status, moment: int) -> str:
    """The nodes that should not be as they are, in a few words."""
    if not (computed := status.computed):
        return ""
    # Such a fault is on a node whose pod reads as ready. Reading the ready ones too takes longer.
    finding = status.finding
    is_hidden = finding and (finding.failing or (finding.working or 0) < computed.numberAvailable)
    if not (
        is_hidden or computed.numberMisscheduled or computed.numberReady < computed.desiredNumberScheduled
    ):
        return ""
    skipped = ("state", [PlacementState.EXCLUDED] if is_hidden else FINE)
    rows = RowHistory(reader, PLACEMENTS, Filter(workload=status.row.workload), skipped).state_at(moment)
    groups = grouped(Member(row.node, "", row.values) for row in rows if row.values and row.values.reason)
    return "; ".join(map(str, groups[:2]))


def readiness(found: Explanation, status: Status) -> Readiness:
    reported, computed, groups = found.reported, found.coverage, found.groups
    assert isinstance(reported, DaemonSetValues)
    if is_seen(reported) and not (computed or reported).desiredNumberScheduled:
        reasons = [f"{group.reason}: {group.detail}" for group in groups if group.reason][:_MOST_GROUPS]
        of_all = f" of {computed.nodes:,}" if computed else ""
        because = "; ".join(reasons) or "check its node selector, affinity and tolerations"
        return Readiness(False, f"it should run on no node{of_all}: {because}", has_failed=True)
    failing = [str(group) for group in groups if group.reason and group.state in SHOULD_RUN]
    # The controller does not always count again, so its counters alone can read as done.
    is_counted = not computed or computed.numberAvailable == computed.desiredNumberScheduled
    words = joined(" — ", status.health.detail, why_held(reported), "; ".join(failing[:_MOST_GROUPS]))
    return Readiness(is_done("DaemonSet", reported) and is_counted and not failing, words)


def misscheduled_while_stale(reader: Reader, daemonset: Workload, span: Interval) -> Series[int]:
    """The computed count, at the times at which the controller had not recounted."""
    history = RowHistory(reader, COVERAGE, Filter(workload=daemonset))
    found = history.series(
        ("numberMisscheduled", "stale"), lambda count, is_stale: count if is_stale else None, span
    )
    return found.get("", [])


def reach(computed: CoverageValues) -> str:
    return f"{computed.desiredNumberScheduled:,} of {counted(computed.nodes, 'node')}"
