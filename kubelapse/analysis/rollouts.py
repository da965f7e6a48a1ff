"""Derives rollouts from consecutive states of a DaemonSet, Deployment or StatefulSet."""

from kubelapse.model.daemonset import DaemonSetValues
from kubelapse.model.rollout import Outcome, RolloutValues
from kubelapse.model.scale import ScaleValues

KINDS = ("DaemonSet", "Deployment", "StatefulSet")

Workload = DaemonSetValues | ScaleValues


def advance(
    kind: str, current: RolloutValues | None, before: Workload | None, after: Workload | None, now: int | None
) -> tuple[RolloutValues | None, RolloutValues | None]:
    """What becomes of the current rollout, and a new one if it begins. `now` is None just after a gap."""
    if after is None:
        return current and current._replace(outcome=Outcome.DELETED.value, ended=now), None
    # A server upgrade can change how a template is written, but not the generation.
    if before and before.template != after.template and before.generation != after.generation:
        ending = (
            Outcome.ROLLED_BACK
            if current and current.templateBefore == after.template
            else Outcome.SUPERSEDED
        )
        new = RolloutValues(now, None, before.images, after.images, "", before.template, after.labels)
        return current and current._replace(outcome=ending.value, ended=now), _judged(kind, new, after, now)
    if current:
        return _judged(kind, current, after, now), None
    if before is None and _has_old_pods(after):
        return None, _judged(
            kind, RolloutValues(None, None, None, after.images, "", None, after.labels), after, now
        )
    return None, None


def updated(values: Workload) -> int:
    return (
        values.updatedNumberScheduled if isinstance(values, DaemonSetValues) else values.updatedReplicas or 0
    )


def _judged(kind: str, rollout: RolloutValues, values: Workload, now: int | None) -> RolloutValues:
    if _is_done(kind, values):
        return rollout._replace(outcome=Outcome.COMPLETE.value, ended=now)
    outcome = Outcome.PROGRESSING
    if values.updateStrategy == "OnDelete" or (isinstance(values, ScaleValues) and values.paused):
        outcome = Outcome.WAITING
    elif isinstance(values, ScaleValues) and values.progressing == "False" and _is_seen(values):
        outcome = Outcome.STALLED
    return rollout._replace(outcome=outcome.value)


def _is_seen(values: Workload) -> bool:
    return (values.observedGeneration or 0) >= (values.generation or 0)


def _has_old_pods(values: Workload) -> bool:
    if (values.generation or 0) < 2:
        return False
    if isinstance(values, DaemonSetValues):
        return updated(values) < values.currentNumberScheduled
    return updated(values) < (values.statusReplicas or 0) - (values.partition or 0)


def _is_done(kind: str, values: Workload) -> bool:
    """As `kubectl rollout status` has it."""
    if not _is_seen(values):
        return False
    if isinstance(values, DaemonSetValues):
        return min(updated(values), values.numberAvailable) >= values.desiredNumberScheduled
    wanted = values.specReplicas or 0
    if kind == "StatefulSet":
        return (values.readyReplicas or 0) >= wanted and updated(values) >= wanted - (values.partition or 0)
    return max(wanted, values.statusReplicas or 0) <= updated(values) <= (values.availableReplicas or 0)
