"""A chart's time axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from functools import cache, cached_property

import pandas as pd

from kubelapse.base.intervals import Interval
from kubelapse.base.times import format_clock, format_duration, to_datetime


@dataclass(frozen=True)
class TimeAxis:
    """Converts times for Plotly, which has no time zones.

    The whole axis keeps one UTC offset, so that an hour which the clocks repeat does not fold back.
    """

    span: Interval
    zone: tzinfo
    now: int

    @property
    def offset(self) -> timezone:
        return timezone(to_datetime(self.span.end, self.zone).utcoffset() or timedelta(0))

    def at(self, moments: Sequence[int]) -> list[str]:
        times = pd.to_datetime(list(moments), unit="ms") + self.offset.utcoffset(None)
        return list(times.to_numpy().astype("datetime64[ms]").astype(str).tolist())

    @cached_property
    def _clock(self) -> Callable[[int], str]:
        """One bar's end is the next one's start."""
        return cache(lambda moment: format_clock(min(moment, self.now), self.now, self.zone))

    def during(self, stretch: Interval) -> str:
        """In words. A stretch that was cut at the edge of the axis may reach further."""
        start, end = map(self._clock, stretch)
        if stretch.start == stretch.end:
            return start
        if stretch.start == self.span.start:
            start += " or earlier"
        if stretch.end > self.now:
            return f"since {start}"
        if stretch.end == self.span.end:
            return f"{start} to {end} or later"
        length = (
            f" ({format_duration(stretch.end - stretch.start)})" if stretch.start != self.span.start else ""
        )
        return f"{start} to {end}{length}"
