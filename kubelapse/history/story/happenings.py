"""Finds what happened in the rows of workloads, nodes, rollouts and incidents."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter

from kubelapse.base.intervals import Interval, united
from kubelapse.base.times import MINUTE, SECOND, format_duration, to_datetime
from kubelapse.base.words import joined, listed
from kubelapse.history.incidents.incident import IncidentRow, length_in_words
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.story import runs, wording
from kubelapse.history.story.folding import Happening, Topic
from kubelapse.history.workloads.scaling import target_of
from kubelapse.incidents.wording import words_for
from kubelapse.model.causes.change_sentences import describe_config_change, describe_rollout
from kubelapse.model.causes.sentences import AUTOSCALER_WRITER, describe_readings
from kubelapse.model.datasets.autoscaler import AUTOSCALERS, AutoscalerValues, Scaling
from kubelapse.model.datasets.config_change import ConfigChange
from kubelapse.model.datasets.incident import SEVERITY_RANK, IncidentValues
from kubelapse.model.datasets.job import BatchValues, RunValues
from kubelapse.model.datasets.node import NodeValues
from kubelapse.model.datasets.placement import CoverageValues
from kubelapse.model.datasets.rollout import Outcome, RolloutValues
from kubelapse.model.datasets.scale import UNKNOWN_WRITER, ScaleValues
from kubelapse.model.replicas import ReplicatedValues, WorkloadValues
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_IN_A_GAP = " (while not observed)"
_TEMPLATE = "template"
_MOST_CHANGES = 6
_ENDINGS: dict[str, str] = {
    Outcome.PROGRESSING: "went on",
    Outcome.WAITING: "is waiting (paused or OnDelete)",
    Outcome.STALLED: "stalled",
    Outcome.COMPLETE: "finished",
    Outcome.SUPERSEDED: "was superseded",
    Outcome.ROLLED_BACK: "was rolled back",
}

# A row, and its object's values before it.
Step = tuple[object, Row]

FIRST_SEEN = "first seen"


def of_steps(reader: Reader, steps: Iterable[tuple[RowHistory, Iterable[Step]]]) -> list[Happening]:
    """The steps are of workloads, coverage, nodes or rollouts."""
    found: list[Happening] = []
    for history, own in steps:
        resumed: dict[int, int] = {}
        for before, row in own:
            if row.event is Event.RESUMED:
                resumed[row.object_id] = row.time
            for happening in _of_row(history, before, row):
                # A line of counts says that they went from one to the next, which a gap would hide.
                found.append(
                    happening._replace(key=(happening.key, resumed.get(row.object_id)))
                    if happening.topic is Topic.COUNTS
                    else happening
                )
    rollouts = {
        (happening.about, happening.time // SECOND) for happening in found if happening.topic is Topic.ROLLOUT
    }

    def is_told_by_rollout(happening: Happening) -> bool:
        second = happening.time // SECOND
        return happening.key == _TEMPLATE and any(
            (happening.about, second + by) in rollouts for by in (-1, 0, 1)
        )

    return _with_autoscalers(reader, [happening for happening in found if not is_told_by_rollout(happening)])


def _of_row(history: RowHistory, before: object, row: Row) -> Iterator[Happening]:
    values, topic = row.values, Topic.NODE if row.workload.is_node else Topic.CHANGE
    late = _IN_A_GAP if row.event is Event.RESUMED else ""

    def happening(text: str, shared: str = "") -> Happening:
        return Happening(row.time, row.workload, topic, text + late, shared=(shared or text) + late)

    if isinstance(values, BatchValues):
        yield from runs.of_outcome(before, values, row, late, tells_runs=history.is_of_one_workload)
    if isinstance(values, RolloutValues):
        yield from _of_rollout(before, values, row)
    elif isinstance(values, RunValues):
        yield from runs.of_run(before, values, row)
    elif isinstance(values, ConfigChange):
        text = describe_config_change(values) + (_IN_A_GAP if values.seenLate else "")
        yield Happening(
            row.time, row.workload, Topic.CONFIG, text, values.configMap, f"were affected: {text}"
        )
    elif isinstance(values, CoverageValues):
        lost = values.lost - before.lost if isinstance(before, CoverageValues) else 0
        text = f"lost the pod{late}"
        for number in range(lost):
            yield Happening(
                row.time, row.workload, Topic.COUNTS, text, noun="node", member=f"{row.time} {number}"
            )
    elif values is None:
        if isinstance(before, WorkloadValues | NodeValues):
            gone = "left the cluster" if row.workload.is_node else "deleted"
            yield happening(gone + (_IN_A_GAP if history.follows_gap(row.time) else ""))
    elif before is None:
        if row.event is Event.ADDED:
            yield happening(wording.first_sight(values), FIRST_SEEN)
    elif isinstance(before, NodeValues) and isinstance(values, NodeValues):
        yield from (happening(text, shared) for text, shared in wording.node_changes(before, values))
    elif isinstance(before, ReplicatedValues) and isinstance(values, ReplicatedValues):
        yield from _of_workload(before, values, row, late)
    elif isinstance(before, BatchValues) and isinstance(values, BatchValues):
        yield from map(happening, wording.job_changes(before, values))


def _of_workload(
    before: ReplicatedValues, after: ReplicatedValues, row: Row, late: str
) -> Iterator[Happening]:
    time, about, states = row.time, row.workload, (before, after)
    if text := wording.template_change(before, after):
        yield Happening(time, about, Topic.CHANGE, text + late, _TEMPLATE, "got a new template")
    if isinstance(after, ScaleValues) and (text := wording.scaling(before, after)):
        key = after.scaledBy, late
        yield Happening(time, about, Topic.SCALING, text + late, key, "were scaled", states=states)
    for text in wording.setting_changes(before, after):
        yield Happening(time, about, Topic.CHANGE, text + late, shared=text + late)
    if text := wording.count_story(states):
        # A new template starts a new line, so that an outage before a rollout is not taken for its work.
        counted = Happening(
            time, about, Topic.COUNTS, text + late, ("counts", after.template), "changed their counts"
        )
        yield (
            counted._replace(key=(time,), shared=counted.shared + late)
            if late
            else counted._replace(states=states)
        )


def _of_rollout(before: object, after: RolloutValues, row: Row) -> Iterator[Happening]:
    noun = "rollback" if after.isRollback else "rollout"
    if after.outcome == Outcome.UNKNOWN:
        return
    if row.event is Event.ADDED:
        began = "began" if after.started else "was found under way"
        text = f"a {noun} {began}: {describe_rollout(after, _MOST_CHANGES)}"
        yield Happening(row.time, row.workload, Topic.ROLLOUT, text, shared="began a rollout")
    outcome = before.outcome if isinstance(before, RolloutValues) else Outcome.PROGRESSING
    if after.outcome != outcome and (ending := _ENDINGS.get(after.outcome)):
        text = f"the {noun} {ending}{_time_taken(outcome, after, row.time)}"
        yield Happening(row.time, row.workload, Topic.ROLLOUT, text, ending, f"had a rollout that {ending}")


def of_earlier_rollouts(found: Iterable[tuple[Row, RolloutValues]], span: Interval) -> Iterator[Happening]:
    """One that began before the span, or at an unknown time, is told when it was found."""
    for row, values in found:
        time, started = row.time, values.started or 0
        when = f" on {to_datetime(started):%Y-%m-%d %H:%M} UTC" if started else " at an unknown time"
        if started >= span.start:
            time, when = started, ""
        text = f"a rollout began{when} (reconstructed): {describe_rollout(values, _MOST_CHANGES)}"
        yield Happening(time, row.workload, Topic.ROLLOUT, text, f"earlier {row.object_id}")


def _time_taken(outcome_before: str, rollout: RolloutValues, time: int) -> str:
    if outcome_before == Outcome.COMPLETE:
        return f" {format_duration(time - rollout.ended)} after it finished" if rollout.ended else ""
    if rollout.is_over and not rollout.ended:
        return _IN_A_GAP
    return f" after {format_duration(time - rollout.started)}" if rollout.started else ""


def _with_autoscalers(reader: Reader, found: Sequence[Happening]) -> list[Happening]:
    """Says why, where an autoscaler asked for just those replicas at about that time."""

    def may_be_automatic(happening: Happening) -> bool:
        writers = getattr(happening.states[1], "scaledBy", "") if happening.topic is Topic.SCALING else ""
        return AUTOSCALER_WRITER in (writers or "") or writers == UNKNOWN_WRITER

    if not (scalings := list(filter(may_be_automatic, found))):
        return list(found)
    near = Filter(
        tuple({happening.about.cluster for happening in scalings}),
        tuple({happening.about.namespace for happening in scalings}),
    )
    span = Interval(
        min(happening.time for happening in scalings) - MINUTE,
        max(happening.time for happening in scalings) + MINUTE,
    )
    asked = defaultdict(list)
    for row in RowHistory(reader, AUTOSCALERS, near).changes(span):
        # One that is off or unable reports a zero that it never asked for.
        if (values := row.values) and values.desiredReplicas >= values.minReplicas:
            asked[target_of(reader, row.workload, values), values.desiredReplicas].append(row)

    def explained(happening: Happening) -> Happening:
        before, after = (getattr(state, "specReplicas", 0) for state in happening.states)
        rows = asked[happening.about, after]
        # It writes its status just after it scales, but the two watches can arrive in either order.
        first, last = (
            bisect_left(rows, happening.time + by, key=attrgetter("time")) for by in (-5 * SECOND, MINUTE)
        )
        is_by_one = getattr(happening.states[1], "scaledBy", "") == AUTOSCALER_WRITER
        if not ((row := _author(rows[first:last], before, is_by_one)) and row.values):
            return happening
        why = joined(": ", row.workload.name, describe_readings(row.values.readings))
        late = _IN_A_GAP if happening.text.endswith(_IN_A_GAP) else ""
        return happening._replace(text=f"scaled from {before:,} to {after:,} by its autoscaler {why}{late}")

    return [explained(happening) if may_be_automatic(happening) else happening for happening in found]


def _author(
    rows: Sequence[Row[AutoscalerValues]], before: int, is_by_an_autoscaler: bool
) -> Row[AutoscalerValues] | None:
    """The row of the autoscaler that scaled. One that only follows also comes to desire the new number."""
    if own := next((row for row in rows if row.values and row.values.currentReplicas == before), None):
        return own
    # A poll misses that status. The writer then has to do, if only one autoscaler can have been it.
    new = {row.object_id for row in rows if row.event is Event.ADDED}
    able = [
        row for row in rows if row.object_id not in new and row.values and row.values.state != Scaling.UNABLE
    ]
    return able[0] if is_by_an_autoscaler and len({row.object_id for row in able}) == 1 else None


def of_incidents(
    reader: Reader, rows: Iterable[IncidentRow], span: Interval, main: str = ""
) -> Iterator[Happening]:
    """The incident with the id `main` keeps its own lines among any number of others."""
    last: dict[int, IncidentValues] = {}
    for row in rows:
        if not (values := row.values):
            continue
        before, last[row.object_id] = last.get(row.object_id), values
        about = Workload(row.workload.cluster, "", "", "Incident", row.uid)
        if not before:
            for time, author, note, _ in reader.actions.acknowledged(
                about.cluster, row.uid, values, span.end - 1
            ).acknowledgements:
                if time >= span.start:
                    yield Happening(
                        time,
                        about,
                        Topic.INCIDENT,
                        f"{author} noted: {note}" if note else f"{author} acknowledged it",
                    )
        if row.event is Event.ADDED:
            text, shared = f"opened as {values.severity}: {_title(row, values)}", "opened"
        elif values.closed:
            lasted = length_in_words(reader, row.workload.cluster, values)
            shared = f"closed as {values.ending}, not mended" if values.ending else "closed"
            text = f"{shared}: it had lasted {lasted}"
        elif before and SEVERITY_RANK[values.severity] < SEVERITY_RANK[before.severity]:
            text, shared = f"became {values.severity}: {_title(row, values)}", f"became {values.severity}"
        else:
            continue
        yield Happening(
            row.time, about, Topic.INCIDENT, f"incident {text}", shared, shared if row.uid != main else ""
        )


def _title(row: IncidentRow, values: IncidentValues) -> str:
    """In the past tense, like every line of a timeline."""
    return words_for(row.workload.cluster, values._replace(clearSince=row.time)).title


def of_gaps(observed: Observed, span: Interval) -> Iterator[Happening]:
    """What was never observed has no line. `observed` names it."""
    by_cluster = defaultdict(list)
    for resource in observed.resources:
        if resource.share or observed.is_nothing:
            by_cluster[resource.cluster].append(resource)
    for cluster, resources in by_cluster.items():
        for gap in united(chain.from_iterable(resource.gaps for resource in resources), span):
            blind = [
                resource.name
                for resource in resources
                if any(start < gap.end and gap.start < end for start, end in resource.gaps)
            ]
            what = (
                "nothing was observed" if len(blind) == len(resources) else f"{listed(blind, 3)} not observed"
            )
            length = (
                format_duration(gap.end - gap.start) if gap.end - gap.start >= SECOND else "under a second"
            )
            yield Happening(
                gap.start,
                Workload(cluster, "", "", "", ""),
                Topic.GAP,
                f"{what} for {length}",
                what,
                end=gap.end,
            )
