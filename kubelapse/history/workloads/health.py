"""Judges one workload from its reported values, and from what its pods show beyond those."""

from collections import Counter
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from kubelapse.base.words import counted, joined, shortened
from kubelapse.model.causes.jobs import why_failed
from kubelapse.model.causes.restarts import REPEATED
from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.finding import FindingValues
from kubelapse.model.datasets.job import BatchValues, RunState
from kubelapse.model.datasets.placement import COUNTERS, CoverageValues, disagreements
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.datasets.team_settings import TeamSettings
from kubelapse.model.replicas import Counts, ReplicatedValues, WorkloadValues, counts
from kubelapse.model.rows import Row


class State(StrEnum):
    """A workload's health in one word, from worst to best."""

    DOWN = "down"
    FAILED = "failed"
    DEGRADED = "degraded"
    LATE = "late"
    ERROR = "error"
    UNOBSERVED = "unobserved"
    # A custom resource of which neither its counters nor its pods tell, or a run whose end was not seen.
    UNKNOWN = "unknown"
    RESTARTING = "restarting"
    UNCOVERED = "uncovered"
    STALE = "stale"
    MISSCHEDULED = "misscheduled"
    WAITING = "waiting"
    UPDATING = "updating"
    RUNNING = "running"
    IDLE = "idle"
    OK = "ok"


RANK = {state: rank for rank, state in enumerate(State)}
UNTROUBLED = (State.OK, State.IDLE, State.RUNNING, State.UPDATING, State.WAITING)


# The fields that `health_of` reads.
JUDGED_BY = frozenset(
    (
        *COUNTERS,
        *("generation", "observedGeneration", "nodes", "lost", "stale"),
        *("specReplicas", "statusReplicas", "availableReplicas", "updatedReplicas", "error"),
        *("wanted", "working", "failing", "restarts"),
        *("progressing", "progressingMessage", "replicaFailure", "replicaFailureMessage"),
        *("updateStrategy", "schedule", "suspend", "outcome", "reason", "detail", "late", "lateDetail"),
    )
)


class Health(NamedTuple):
    state: State
    detail: str


class Status(NamedTuple):
    row: Row[WorkloadValues]
    health: Health
    computed: CoverageValues | None = None
    finding: FindingValues | None = None
    is_muted: bool = False
    # How many pods run each list of images, which is JSON. None unless it was asked for by name, and known.
    images: Counter[str] | None = None
    # From its annotations and its Namespace's. `with_causes` fills it in.
    settings: TeamSettings | None = None

    @property
    def counts(self) -> Counts | None:
        return counts(self.row.values, self.finding)


@lru_cache(maxsize=20_000)
def health_of(
    values: WorkloadValues | None,
    computed: CoverageValues | None = None,
    finding: FindingValues | None = None,
) -> Health:
    """`computed` is only a DaemonSet's."""
    if values is None:
        return Health(State.UNOBSERVED, "not being observed")
    if isinstance(values, BatchValues):
        return _job(values)
    if finding and finding.working is None:
        return Health(State.UNKNOWN, "its pods were failing, and can no longer be seen")
    true = _corrected(values, computed, finding)
    state, detail = _of_counters(true)
    if computed and computed.stale:
        state = _worse(state, State.STALE)
    if true != values and (isinstance(values, DaemonSetValues) or values.availableReplicas is not None):
        detail += f" (the controller still reports {_of_counters(values).detail})"
    if finding and finding.failing and (finding.working or 0) >= finding.wanted:
        state, detail = (
            _worse(state, State.DEGRADED),
            f"{detail}; {counted(finding.failing, 'more pod')} failing",
        )
    if finding and (finding.restarts or 0) >= REPEATED:
        state = _worse(state, State.RESTARTING)
    if computed and computed.lost:
        state, detail = (
            _worse(state, State.UNCOVERED),
            f"{detail}; {counted(computed.lost, 'node')} lost the pod",
        )
    if computed and computed.desiredNumberScheduled + computed.numberMisscheduled < computed.nodes:
        detail += f"; meant for {computed.desiredNumberScheduled:,} of {counted(computed.nodes, 'node')}"
    return Health(state, detail)


def worsens(computed: CoverageValues) -> bool:
    """Whether it can give a DaemonSet a worse state than the reported counters do."""
    return bool(computed.stale or computed.lost)


def _corrected(
    values: ReplicatedValues, computed: CoverageValues | None, finding: FindingValues | None
) -> ReplicatedValues:
    """The counters as they would be if the controller were up to date."""
    if isinstance(values, ScaleValues):
        return values._replace(availableReplicas=finding.working) if finding else values
    if computed and computed.stale:
        values = values._replace(
            **{name: getattr(computed, name) for name in disagreements(values, computed)}
        )
    if finding:
        # The controller counts a dead node as misscheduled, and so neither as desired nor as updated.
        dead = min(max(finding.wanted - values.desiredNumberScheduled, 0), values.numberMisscheduled)
        values = values._replace(
            desiredNumberScheduled=finding.wanted,
            numberAvailable=finding.working or 0,
            numberMisscheduled=values.numberMisscheduled - dead,
            updatedNumberScheduled=values.updatedNumberScheduled + dead,
        )
    return values


def _of_counters(values: ReplicatedValues) -> Health:
    return _daemonset(values) if isinstance(values, DaemonSetValues) else _scale(values)


def _worse(first: State, second: State) -> State:
    return min(first, second, key=RANK.__getitem__)


def _short_of(available: int) -> State:
    return State.DEGRADED if available else State.DOWN


def _daemonset(values: DaemonSetValues) -> Health:
    desired, available = values.desiredNumberScheduled, values.numberAvailable
    detail = f"{available:,} of {desired:,} available"
    if values.numberMisscheduled:
        detail += f", {values.numberMisscheduled:,} misscheduled"
    if values.updatedNumberScheduled < desired:
        detail += f", {values.updatedNumberScheduled:,} updated"
    if available < desired:
        return Health(_short_of(available), detail)
    if values.numberMisscheduled:
        return Health(State.MISSCHEDULED, detail)
    if values.observedGeneration < values.generation:
        return Health(State.UPDATING, f"{detail}; the controller has not seen the latest spec")
    if values.updatedNumberScheduled < desired:
        return _updating(values, detail, desired - values.updatedNumberScheduled)
    return Health(State.OK, detail) if desired else Health(State.IDLE, "no node should run it")


def _scale(values: ScaleValues) -> Health:
    wanted, actual, available = values.specReplicas, values.statusReplicas, values.availableReplicas
    if wanted is None:
        return Health(State.ERROR, shortened(values.error or "its scale could not be read"))
    if available is None:
        if actual is None:
            return Health(State.UNKNOWN, f"{wanted:,} wanted; it does not report how many exist")
        detail = f"{actual:,} of {wanted:,} replicas exist"
        if actual < wanted:
            return Health(_short_of(actual), detail)
    else:
        detail = f"{available:,} of {wanted:,} available"
        if available < wanted:
            failure = values.replicaFailure == "True" and values.replicaFailureMessage
            return Health(_short_of(available), f"{detail}: {shortened(failure)}" if failure else detail)
    if values.progressing == "False":
        return Health(State.DEGRADED, f"{detail}: {shortened(values.progressingMessage or '')}")
    if (values.observedGeneration or 0) < (values.generation or 0):
        return Health(State.UPDATING, f"{detail}; the controller has not seen the latest spec")
    if values.updatedReplicas is not None and values.updatedReplicas < wanted:
        return _updating(
            values, f"{detail}, {values.updatedReplicas:,} updated", wanted - values.updatedReplicas
        )
    if actual and actual > wanted:
        return Health(State.UPDATING, f"{actual:,} replicas exist, {wanted:,} wanted")
    return Health(State.OK, detail) if wanted else Health(State.IDLE, "scaled to zero")


def _updating(values: ReplicatedValues, detail: str, left: int) -> Health:
    if values.updateStrategy != "OnDelete":
        return Health(State.UPDATING, detail)
    return Health(State.WAITING, f"{detail}; {counted(left, 'old pod')} left to delete (OnDelete)")


def _job(values: BatchValues) -> Health:
    run = "its last run" if values.schedule else "it"
    failure = joined(": ", f"{run} failed", why_failed(values.reason, values.detail))
    has_failed = values.outcome == RunState.FAILED
    if values.suspend and values.schedule:
        return Health(State.IDLE, joined("; ", "suspended", failure if has_failed else ""))
    if has_failed:
        return Health(State.FAILED, joined("; ", failure, values.lateDetail))
    if values.late:
        return Health(State.LATE, values.lateDetail or "")
    match values.outcome:
        case RunState.SUCCEEDED:
            return Health(State.OK, f"{run} succeeded")
        case RunState.RUNNING | RunState.PENDING:
            return Health(State.RUNNING, "it has not finished yet")
        case RunState.SUSPENDED:
            return Health(State.IDLE, "suspended")
        case None:
            return Health(State.IDLE, "no finished run is on record")
    return Health(
        State.UNKNOWN, "a run was cleaned up before it was seen to end, and none has succeeded since"
    )
