"""When a rollout begins and how it stands, from consecutive states of its workload."""

from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.rollout import Outcome, RolloutValues
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.replicas import ReplicatedValues, updated_replicas


def advance(
    kind: str,
    current: RolloutValues | None,
    before: ReplicatedValues | None,
    after: ReplicatedValues | None,
    now: int | None,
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
        new = RolloutValues(
            now,
            None,
            before.images,
            after.images,
            "",
            before.template,
            after.labels,
            ending is Outcome.ROLLED_BACK,
        )
        return current and current._replace(outcome=ending.value, ended=now), _judged(
            kind, new, before, after, now
        )
    if current:
        return _judged(kind, current, before, after, now), None
    if before is None and _has_old_pods(after):
        return None, _judged(
            kind, RolloutValues(None, None, None, after.images, "", None, after.labels), None, after, now
        )
    return None, None


def _judged(
    kind: str,
    rollout: RolloutValues,
    before: ReplicatedValues | None,
    values: ReplicatedValues,
    now: int | None,
) -> RolloutValues:
    if is_done(kind, values):
        return rollout._replace(outcome=Outcome.COMPLETE.value, ended=now)
    outcome = Outcome.PROGRESSING
    if values.updateStrategy == "OnDelete" or (isinstance(values, ScaleValues) and values.paused):
        outcome = Outcome.WAITING
    elif _timeout(values) and (
        # A new rollout inherits the condition from the one before it, until it has made progress.
        rollout.outcome == Outcome.STALLED or (is_seen(values) and _timeout(values) != _timeout(before))
    ):
        outcome = Outcome.STALLED
    return rollout._replace(outcome=outcome.value)


def _timeout(values: ReplicatedValues | None) -> tuple[str | None, ...]:
    """What tells one missed progress deadline from another. Empty if it has missed none."""
    if isinstance(values, ScaleValues) and values.progressing == "False":
        return values.progressingReason, values.progressingMessage
    return ()


def is_seen(values: ReplicatedValues) -> bool:
    return (values.observedGeneration or 0) >= (values.generation or 0)


def _has_old_pods(values: ReplicatedValues) -> bool:
    if (values.generation or 0) < 2:
        return False
    if isinstance(values, DaemonSetValues):
        return updated_replicas(values) < values.currentNumberScheduled
    return updated_replicas(values) < (values.statusReplicas or 0) - (values.partition or 0)


def is_done(kind: str, values: ReplicatedValues) -> bool:
    """Whether the rollout has finished, by the same test as `kubectl rollout status`."""
    if not is_seen(values):
        return False
    if isinstance(values, DaemonSetValues):
        return min(updated_replicas(values), values.numberAvailable) >= values.desiredNumberScheduled
    wanted = values.specReplicas or 0
    if kind == "StatefulSet":
        return (values.readyReplicas or 0) >= wanted and updated_replicas(values) >= wanted - (
            values.partition or 0
        )
    return (
        max(wanted, values.statusReplicas or 0) <= updated_replicas(values) <= (values.availableReplicas or 0)
    )
