"""A few fields of many objects through a range, for adding up figures."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from kubelapse.base.intervals import Interval, uncovered
from kubelapse.history.rows.row_history import FIRST_LIST, RowHistory
from kubelapse.model.datasets.fields import StoredV
from kubelapse.store.arrays import Life, Track


class TrackHistory(RowHistory[StoredV]):
    def tracks(
        self, fields: tuple[str, ...], span: Interval, seldom_change: bool = False
    ) -> Iterator[tuple[Track, list[Interval]]]:
        """Each name's fields through the span. In a gap, all but the labels are None.

        With each come the gaps that ended with its first sight, in which it may have existed. The selector
        plays no part.
        """
        kept = Interval(max(span.start, self._horizon), span.end)
        for source in self.sources if kept.start < kept.end else ():
            observed, gaps = self._observed(source, *kept), dict[str, list[Interval]]()
            unknown = (None,) * len(set(fields) - {"labels"})
            for track in self._reader.arrays.tracks(source, self._object_filter, fields, kept, seldom_change):
                if self._filter.picks_names and not self._filter.allows_name(track.workload):
                    continue
                if self.dataset.is_over:
                    gaps[track.workload.namespace] = []
                if (namespace := track.workload.namespace) not in gaps:
                    own = (interval for interval in observed.of(namespace) if interval.start < kept.end)
                    gaps[namespace] = uncovered(own, *kept)
                unseen = _mark_gaps(track, gaps[namespace], unknown)
                if span.start < kept.start and (
                    track.times[0] <= kept.start or unseen[:1] == gaps[namespace][:1] != []
                ):
                    unseen.insert(0, Interval(span.start, kept.start))
                track.times[0] = max(track.times[0], kept.start)
                yield track, unseen

    def lives(self, span: Interval) -> Iterator[Life]:
        """The objects that existed in the span. The selector plays no part."""
        for source in self.sources:
            found = self._reader.arrays.lives(source, self._object_filter, span)
            picks_names = self._filter.picks_names
            yield from (life for life in found if not picks_names or self._filter.allows_name(life.workload))


def _mark_gaps(track: Track, gaps: Iterable[Interval], unknown: tuple[None, ...]) -> list[Interval]:
    """Adds a state for each gap in which it existed. Returns the other gaps that ended with it there."""
    times, states = track.times, track.states
    unseen = []
    for gap in gaps:
        index = bisect_left(times, gap.start)
        if index and (before := states[index - 1]):
            times.insert(index, gap.start)
            states.insert(index, (before[0], *unknown))
        elif index < len(times) and times[index] <= gap.end + FIRST_LIST:
            unseen.append(gap)
    return unseen
