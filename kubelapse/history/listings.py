"""The rows of the datasets that are worked out when asked for."""

from collections.abc import Callable, Iterable, Iterator

from kubelapse.history import search, status
from kubelapse.history.changes import all_changes
from kubelapse.history.collecting import observed_intervals
from kubelapse.history.comparison import differences
from kubelapse.history.incidents import Incident, IncidentTimeline
from kubelapse.history.selection import Selection
from kubelapse.history.summary import summaries
from kubelapse.model import listings
from kubelapse.model.errors import UsageError
from kubelapse.model.fields import Dataset, Values, to_json
from kubelapse.model.intervals import Interval
from kubelapse.model.summary import SUMMARY
from kubelapse.model.times import FOREVER
from kubelapse.store.reader import Reader


def _span(reader: Reader, selection: Selection) -> Interval:
    since, until = (
        selection.since or 0,
        min(FOREVER if selection.until is None else selection.until, reader.now),
    )
    if since >= until:
        raise UsageError("Since must be before until, and in the past.")
    return Interval(since, until)


def _moment(reader: Reader, selection: Selection) -> int:
    return reader.now if selection.at is None else selection.at


def _statuses(reader: Reader, selection: Selection) -> Iterator[listings.WorkloadStatus]:
    moment = _moment(reader, selection)
    incidents = IncidentTimeline(reader, selection.only).open_at(moment)
    for found in status.statuses(reader, moment, selection.only, incidents):
        state, detail = status.with_causes(reader, found, moment).health
        yield listings.WorkloadStatus(
            *found.row.workload, state.value, detail, found.row.time, found.is_muted
        )


def _mutes(reader: Reader, selection: Selection) -> Iterator[listings.ListedMute]:
    for mute in reader.mutes:
        if mute.is_active(_moment(reader, selection)):
            yield listings.ListedMute(mute.id, mute.since, mute.until, mute.covers, mute.reason)


def _problems(reader: Reader, selection: Selection) -> Iterator[listings.Problem]:
    for one in status.conditions(reader, selection.only):
        needs = to_json(list(map(str, one.needs)))
        yield listings.Problem(one.cluster, str(one.subject), one.state.value, one.since, one.message, needs)


def _match(match: search.Match) -> listings.ListedMatch:
    if isinstance(match, Incident):
        values = match.values
        return listings.ListedMatch(match.cluster, "", "", "Incident", match.id, values.since, values.cause)
    if isinstance(match, search.ReasonMatch):
        return listings.ListedMatch(*match.about, match.time, match.words)
    gone = "gone, perhaps earlier" if match.went_in_a_gap else "gone" * (match.deleted is not None)
    return listings.ListedMatch(*match.about, match.deleted, gone)


LISTINGS: dict[Dataset, Callable[[Reader, Selection], Iterable[Values]]] = {
    SUMMARY: lambda reader, asked: summaries(reader, asked.only, asked.since, asked.until, asked.step),
    listings.CHANGES: lambda reader, asked: all_changes(reader, asked.only, asked.since, asked.until),
    listings.DIFFERENCES: lambda reader, asked: differences(reader, *_span(reader, asked), asked.only),
    listings.OBSERVED: lambda reader, asked: observed_intervals(reader, asked.only, _span(reader, asked)),
    listings.STATUSES: _statuses,
    listings.MUTES: _mutes,
    listings.PROBLEMS: _problems,
    listings.MATCHES: lambda reader, asked: map(
        _match, search.search(reader, asked.only, _span(reader, asked))
    ),
}
