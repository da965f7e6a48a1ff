"""Turns changes into each object's state at regular times."""

from collections.abc import Iterator

from kubelapse.base.errors import UsageError
from kubelapse.base.times import FOREVER
from kubelapse.config.cadence import Cadence
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.rows import BY_OBJECT, Event, Row

MOST_SAMPLES = 100_000_000


def check_count(time_lived: int, step: Cadence, end: int) -> None:
    """`time_lived` is that of all the objects together."""
    if (samples := time_lived // (step.after(step.after(end)) - step.after(end))) > MOST_SAMPLES:
        raise UsageError(
            f"That step would make about {samples:,} rows; the limit is {MOST_SAMPLES:,}. "
            "Take a longer step, a shorter range or fewer namespaces."
        )


def sampled(
    dataset: Dataset[StoredV], rows: Iterator[Row[StoredV]], until: int, step: Cadence
) -> Iterator[Row[StoredV]]:
    state: dict[int, Row[StoredV]] = {}
    upcoming = next(rows, None)
    moment, is_over = -FOREVER, dataset.is_over
    while state or upcoming:
        if upcoming and not state:
            moment = max(moment, step.after(upcoming.time - 1))
        if moment >= until:
            return
        while upcoming and upcoming.time <= moment:
            state[upcoming.object_id] = upcoming
            if upcoming.event is Event.DELETED or (is_over and upcoming.values and is_over(upcoming.values)):
                del state[upcoming.object_id]
            upcoming = next(rows, None)
        for row in sorted(state.values(), key=BY_OBJECT):
            yield row._replace(time=moment, event=Event.SAMPLE if row.values else Event.UNOBSERVED)
        moment = step.after(moment)
