"""Judges one workload from its reported values."""

from enum import StrEnum
from typing import NamedTuple

from kubelapse.model.daemonset import DaemonSetValues
from kubelapse.model.scale import ScaleValues


class State(StrEnum):
    """Worst first."""

    DOWN = "down"
    DEGRADED = "degraded"
    ERROR = "error"
    UNOBSERVED = "unobserved"
    MISSCHEDULED = "misscheduled"
    UPDATING = "updating"
    IDLE = "idle"
    OK = "ok"


RANK = {state: rank for rank, state in enumerate(State)}


class Health(NamedTuple):
    state: State
    detail: str


def judge(values: DaemonSetValues | ScaleValues | None) -> Health:
    if values is None:
        return Health(State.UNOBSERVED, "not being observed")
    return _daemonset(values) if isinstance(values, DaemonSetValues) else _scale(values)


def _short_of(available: int) -> State:
    return State.DEGRADED if available else State.DOWN


def _daemonset(values: DaemonSetValues) -> Health:
    desired, available = values.desiredNumberScheduled, values.numberAvailable
    detail = f"{available} of {desired} available"
    if values.numberMisscheduled:
        detail += f", {values.numberMisscheduled} misscheduled"
    if values.updatedNumberScheduled < desired:
        detail += f", {values.updatedNumberScheduled} updated"
    if available < desired:
        return Health(_short_of(available), detail)
    if values.numberMisscheduled:
        return Health(State.MISSCHEDULED, detail)
    if values.observedGeneration < values.generation:
        return Health(State.UPDATING, f"{detail}; the controller has not seen the latest spec")
    if values.updatedNumberScheduled < desired:
        return Health(State.UPDATING, detail)
    return Health(State.OK, detail) if desired else Health(State.IDLE, "no node should run it")


def _scale(values: ScaleValues) -> Health:
    wanted, actual, available = values.specReplicas, values.statusReplicas, values.availableReplicas
    if wanted is None or actual is None:
        return Health(State.ERROR, values.error or "its scale could not be read")
    if available is None:
        # A custom resource says only how many replicas exist.
        detail = f"{actual} of {wanted} replicas exist"
        if actual < wanted:
            return Health(_short_of(actual), detail)
    else:
        detail = f"{available} of {wanted} available"
        if available < wanted:
            failure = values.replicaFailure == "True" and values.replicaFailureMessage
            return Health(_short_of(available), f"{detail}: {failure}" if failure else detail)
    if values.progressing == "False":
        return Health(State.DEGRADED, f"{detail}: {values.progressingMessage}")
    if (values.observedGeneration or 0) < (values.generation or 0):
        return Health(State.UPDATING, f"{detail}; the controller has not seen the latest spec")
    if values.updatedReplicas is not None and values.updatedReplicas < wanted:
        return Health(State.UPDATING, f"{detail}, {values.updatedReplicas} updated")
    if actual > wanted:
        return Health(State.UPDATING, f"{actual} replicas exist, {wanted} wanted")
    return Health(State.OK, detail) if wanted else Health(State.IDLE, "scaled to zero")
