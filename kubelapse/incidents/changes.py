"""What changed before a workload's trouble began. That is a fact about time, and proves no cause."""

from kubelapse.base.times import MINUTE
from kubelapse.base.words import joined
from kubelapse.derive.changes.config_maps import RECENT_CONFIG_CHANGES, DatedChange
from kubelapse.derive.changes.rollouts import RECENT_ROLLOUTS
from kubelapse.incidents.origins import origin
from kubelapse.incidents.rules import RULES_BY_TYPE
from kubelapse.incidents.shared_causes import can_come_with_a_release
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.change_sentences import near_config_change, near_rollout, release_in_words
from kubelapse.model.datasets.incident_parts import Origin
from kubelapse.model.datasets.rollout import Outcome, RolloutValues
from kubelapse.model.pipeline.cluster_view import ClusterView

_JUST_AFTER = 10 * MINUTE
# Open incidents are stored under their keys, so this must stay as it is.
_RELEASE = "release "


def what_changed(signal: Signal, state: ClusterView, began: int) -> str:
    if not (signal.workload and RULES_BY_TYPE[signal.type].mentions_rollouts):
        return ""
    rollout = _rollout_before(signal, state, began)
    # A pod reads its configuration when it starts, which can be weeks after the change.
    changes = (
        near_config_change(signal.workload, values, began - time)
        for time, values in _config_changes_before(signal, state, began)
        if began - time <= _JUST_AFTER
        or (origin(signal) is not Origin.NODES and can_come_with_a_release(signal.shared))
    )
    return joined(" ", rollout and near_rollout(signal.workload, rollout, began), *changes)


def may_share_by_release(signal: Signal) -> bool:
    return RULES_BY_TYPE[signal.type].mentions_rollouts and can_come_with_a_release(signal.shared)


def release_key(signal: Signal, state: ClusterView, began: int) -> str:
    """The key of the incident for the release that came just before. Empty if none did."""
    if not may_share_by_release(signal):
        return ""
    rollout = _rollout_before(signal, state, began)
    changes = _config_changes_before(signal, state, began)
    releases = (
        rollout and rollout.release,
        *(values.release for time, values in changes if began - time <= _JUST_AFTER),
    )
    return next((_RELEASE + release for release in releases if release), "")


def is_of_release(key: str) -> bool:
    return key.startswith(_RELEASE)


def release_in_brief(key: str) -> str:
    tool, _, path = key.removeprefix(_RELEASE).partition(" ")
    return f"after {release_in_words(tool, path.partition('/')[2])}"


def _rollouts(signal: Signal, state: ClusterView) -> list[RolloutValues]:
    """Latest first."""
    found = state.records(RECENT_ROLLOUTS).get(str(signal.workload))
    return list(found.values.values())[::-1] if found else []


def _rollout_before(signal: Signal, state: ClusterView, began: int) -> RolloutValues | None:
    for rollout in _rollouts(signal, state):
        if not rollout.started:
            if rollout.changes and not rollout.is_over:
                return rollout
        elif (
            rollout.started
            <= began
            <= ((rollout.ended or rollout.started) if rollout.is_over else began) + _JUST_AFTER
        ):
            return rollout
    return None


def _config_changes_before(signal: Signal, state: ClusterView, began: int) -> list[DatedChange]:
    """Latest first. One that a whole rollout has since run well with is left out."""
    if not (found := state.records(RECENT_CONFIG_CHANGES).get(str(signal.workload))):
        return []
    proven = max(
        (
            rollout.started or 0
            for rollout in _rollouts(signal, state)
            if rollout.outcome == Outcome.COMPLETE and (rollout.ended or began) + _JUST_AFTER < began
        ),
        default=0,
    )
    return [
        change
        for change in found.values[::-1]
        if proven < change.time and (change.time <= began or change.values.seenLate)
    ]
