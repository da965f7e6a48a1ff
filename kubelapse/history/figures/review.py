"""How a period went, beside the one before it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.config.targets import Target
from kubelapse.history.collecting import history_note, past_part
from kubelapse.history.figures.failed_jobs import FailedJob, failed_jobs
from kubelapse.history.figures.own_targets import OwnTargets
from kubelapse.history.figures.rollups import tallies_over
from kubelapse.history.figures.tallier import Extra
from kubelapse.history.figures.targets import judged, worst_first
from kubelapse.history.figures.totals import Totals
from kubelapse.history.incidents.incident import Incident, time_seen
from kubelapse.history.incidents.incident_history import IncidentHistory
from kubelapse.history.rows.observed import ALL_INPUTS, Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.workloads.rollout_outcomes import in_hindsight
from kubelapse.history.workloads.team_settings import ignored_at
from kubelapse.incidents.rules import stuck_rollout
from kubelapse.model.datasets.listings import Attainment
from kubelapse.model.datasets.rollout import ROLLOUTS, Outcome, RolloutValues
from kubelapse.model.rows import Event, Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_ENOUGH_TO_COMPARE = 0.5


class FailedRollout(NamedTuple):
    workload: Workload
    # When it began or, if that was not seen, when it was first seen.
    time: int
    # As it was at the end of the period.
    values: RolloutValues


class Period(NamedTuple):
    span: Interval
    # In order. Only what `tallies_over` gives is filled in.
    workloads: dict[Workload, Totals]
    # Of all workloads together.
    totals: Totals
    # Those that were gone at its end.
    deleted: list[Workload]
    incidents: list[Incident]
    # By incident id, when in the period its cause was seen.
    times_seen: dict[Incident, list[Interval]]
    # How these workloads stand over this period, whatever the targets' own windows are. Worst first.
    judge: Callable[[Iterable[Workload]], list[Attainment]]
    rollouts_begun: int
    failed_rollouts: list[FailedRollout]
    failed_jobs: dict[Workload, FailedJob] | None
    observed: Observed
    # At its end: the workloads whose annotations ignore incidents, and which.
    ignored: dict[Workload, str]

    @property
    def observed_share(self) -> float:
        """Of the period or, if that is less, of the workloads' time, as when one cluster was not observed."""
        lived = self.totals.observed + self.totals.unknown
        return min(self.observed.share, self.totals.observed / lived if lived else 1)


class Review(NamedTuple):
    filter: Filter
    clusters: list[str]
    targets: Sequence[Target]
    period: Period
    # Of all its workloads.
    attainments: list[Attainment]
    before: Period
    # Empty unless the period starts before the history does.
    history_note: str

    @property
    def can_compare(self) -> bool:
        """A few observed minutes must not pass for a whole period without trouble."""
        return bool(self.before.totals.observed) and self.before.observed_share >= _ENOUGH_TO_COMPARE


def review_of(
    reader: Reader,
    filter: Filter,
    span: Interval,
    before: Interval | None = None,
    targets: Sequence[Target] = (),
) -> Review:
    """What a report says. By default, the period before is as long."""
    span = past_part(reader, span)
    before = before or Interval(2 * span.start - span.end, span.start)
    period, earlier = (_period(reader, filter, interval, targets) for interval in (span, before))
    clusters = sorted(filter.clusters or reader.clusters)
    attainments = period.judge(period.workloads)
    return Review(filter, clusters, targets, period, attainments, earlier, history_note(reader, filter, span))


def _period(reader: Reader, filter: Filter, span: Interval, targets: Sequence[Target]) -> Period:
    labels = Extra.LABELS if any(target.selector for target in targets) else Extra.NONE
    tallies = sorted(tallies_over(reader, filter, span, Extra.SCALING | labels), key=attrgetter("workload"))
    totals = {tally.workload: tally.totals(filter.selector) for tally in tallies}
    workloads = {workload: own for workload, own in totals.items() if own.has_existed}
    incidents = IncidentHistory(reader, filter).during(*span, at_worst=True)
    own = OwnTargets(reader, span)
    filters = [(target, reader.resolved(target.filter)) for target in own.beside(targets)]

    def judge(chosen: Iterable[Workload]) -> list[Attainment]:
        wanted = set(chosen)
        asked = [tally for tally in tallies if tally.workload in wanted]
        return worst_first(
            found for target, about in filters for found in judged(target, own, about, asked, filter.selector)
        )

    return Period(
        span,
        workloads,
        Totals.of(totals.values()),
        [tally.workload for tally in tallies if tally.deleted and tally.workload in workloads],
        incidents,
        {incident: time_seen(reader, incident.cluster, incident.values, span) for incident in incidents},
        judge,
        *_rollouts(reader, filter, span, incidents),
        failed_jobs(reader, filter, span),
        Observed(reader, ALL_INPUTS, filter, span),
        ignored_at(reader, filter, span.end - 1),
    )


def _rollouts(
    reader: Reader, filter: Filter, span: Interval, incidents: Sequence[Incident]
) -> tuple[int, list[FailedRollout]]:
    """How many began, and those that stalled, were rolled back or raised an incident."""
    stuck = defaultdict(list)
    for _, _, values in incidents:
        for workload in {part.workload for part in values.all_parts if part.type == stuck_rollout.RULE.type}:
            stuck[workload].append(values.opened)
    begun, seen, failed = 0, dict[int, FailedRollout](), set[int]()
    for row in in_hindsight(reader, RowHistory(reader, ROLLOUTS, filter).rows(*span), span.start):
        if not row.values or row.values.outcome == Outcome.UNKNOWN:
            continue
        begun += row.event is Event.ADDED
        known = seen.get(row.object_id)
        time = known.time if known else row.values.started or row.time
        seen[row.object_id] = FailedRollout(row.workload, time, row.values)
        if row.values.outcome in (Outcome.STALLED, Outcome.ROLLED_BACK):
            failed.add(row.object_id)
    return begun, [
        rollout
        for number, rollout in seen.items()
        if number in failed
        or any(
            rollout.time <= opened < (rollout.values.ended or span.end)
            for opened in stuck.get(rollout.workload, ())
        )
    ]
