"""Weighs three witnesses of the time: this machine's clock, the API server's, and the store's last seal."""

import logging

from kubelapse.base.clock import PROCESS_CLOCK
from kubelapse.base.errors import KubelapseError
from kubelapse.base.times import DAY, MINUTE, format_duration, format_time
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.store import properties, rewinding
from kubelapse.store.database import Store

log = logging.getLogger(__name__)

# Hosts that share a store never quite agree.
TOLERATED = 2 * MINUTE
# A clock that is ahead by less does little harm, and the store is put back once it is right again.
_FAR_AHEAD = 30 * MINUTE
# More history than this in the future is more likely to be real, and both clocks wrong.
_MOST_DROPPED = DAY
_HELD_AHEAD_BY = "clock held ahead by"


class StoreAheadError(KubelapseError):
    """The clock has been put back, rightly, to before what has been recorded."""


def is_in_doubt(store: Store, now: int) -> bool:
    """Whether the clock could be far ahead, for all that the store knows."""
    return now - (rewinding.last_seal(store) or now) > _FAR_AHEAD


def settle(store: Store, now: int, server: int | None) -> None:
    """Before recording: overrules this machine's clock or the store, if the other two are against it."""
    if (sealed := rewinding.last_seal(store)) is None:
        return
    is_behind = sealed - now > TOLERATED
    if server is not None and sealed - server <= TOLERATED and (is_behind or now - server > _FAR_AHEAD):
        PROCESS_CLOCK.set(server)
    elif not is_behind:
        return
    elif server is not None and rewinding.observed_after(store, now) <= _MOST_DROPPED:
        log.warning(
            "The store reached to %s, so a clock must have been ahead. What was recorded by that clock is "
            "dropped, and that time is a gap.",
            format_time(sealed),
        )
        rewinding.rewind(store, max(now, server), TOLERATED)
    else:
        _go_on_from(store, sealed, now)


def _go_on_from(store: Store, sealed: int, now: int) -> None:
    """Time must go on passing, also between polls from cron, or no hold would ever be met."""
    with store.writing() as connection:
        by_last_run = now + int(properties.get(connection, _HELD_AHEAD_BY) or 0)
        held = by_last_run if 0 <= by_last_run - sealed <= DAY else sealed
        properties.put(connection, _HELD_AHEAD_BY, held - now)
    PROCESS_CLOCK.set(held, is_held=True)


def check(now: int, sealed: int, server: int | None) -> None:
    """While recording. Raises if recording has to begin again, for `settle` to put the store back."""
    if (
        server is not None
        and min(sealed - now, sealed - server) > TOLERATED
        and not PROCESS_CLOCK.machine_error
    ):
        raise StoreAheadError("The clock has been put back.")


def condition() -> CollectorCondition:
    if not (error := PROCESS_CLOCK.machine_error):
        return CollectorCondition(Job(JobKind.CLOCK))
    message = (
        f"The collector's machine is {in_words(error)} the time of the API server or of the store, "
        "so kubelapse does not go by that machine's clock. Check its time service."
    )
    return CollectorCondition(Job(JobKind.CLOCK), ConditionState.FAILING, message)


def in_words(error: int) -> str:
    """To the minute, so that it stays the same."""
    length = format_duration(max(round(abs(error) / MINUTE), 1) * MINUTE)
    return f"{length} ahead of" if error > 0 else f"{length} behind"
