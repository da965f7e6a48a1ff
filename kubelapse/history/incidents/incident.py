"""An incident as readers get it, and how much of it was seen."""

from typing import Annotated, NamedTuple

from kubelapse.base.intervals import Interval, total_length, uncovered
from kubelapse.base.times import FOREVER, SECOND, format_duration
from kubelapse.base.words import joined, printable
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.incidents.rules import collection_down
from kubelapse.incidents.wording import words_for
from kubelapse.model.causes.briefs import briefs_of
from kubelapse.model.datasets.fields import INLINE, Members
from kubelapse.model.datasets.incident import IncidentValues, IncidentWords
from kubelapse.model.datasets.node import NODES
from kubelapse.model.families import family_of
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import UNKNOWN_KIND
from kubelapse.store.reader import Reader

IncidentRow = Row[IncidentValues]


class Incident(NamedTuple):
    id: str
    cluster: str
    values: Annotated[IncidentValues, Members(inline=True, without=("labels",))]

    @property
    def words(self) -> Annotated[IncidentWords, INLINE]:
        return words_for(self.cluster, self.values)

    @property
    def title(self) -> str:
        return self.words.title

    @property
    def paragraphs(self) -> dict[str, str]:
        """By heading, what there is to say of it. Its commands follow the last."""
        words = self.words
        said = {
            "Impact": words.impact,
            "Cause at the time" if self.values.is_over else "Cause": self.values.cause_alone,
            "What changed": words.change,
            "Acknowledged by": words.acknowledgedBy,
            "Last note": next(
                (f"{made.author}: {made.note}" for made in self.values.acknowledgements[::-1] if made.note),
                "",
            ),
            "What to do": words.advice,
        }
        return {heading: text for heading, text in said.items() if text}

    @property
    def lines(self) -> list[str]:
        """Its paragraphs, commands and runbook, for plain text."""
        paragraphs = (f"{heading}: {text}" for heading, text in self.paragraphs.items())
        runbook = [f"Runbook: {self.words.runbook}"] if self.words.runbook else []
        return list(map(printable, (*paragraphs, *self.words.command_lines, *runbook)))

    @property
    def searchable_text(self) -> str:
        values = self.values
        names = (*(workload.path for workload in values.affected), *values.node_names)
        return joined(
            " ", self.id, values.type, *briefs_of(values.causes), values.cause, values.causes, *names
        )


def time_seen(reader: Reader, cluster: str, values: IncidentValues, span: Interval) -> list[Interval]:
    """The parts of the span in which the incident's cause was seen. In a gap it may or may not have held."""
    start, end = max(values.since, span.start), min(values.clearSince or reader.now, span.end)
    if start >= end or values.type == collection_down.RULE.type:
        return [Interval(start, end)] if start < end else []
    if workload := next(iter(values.affected), None):
        filter = Filter((cluster,)) if workload.kind == UNKNOWN_KIND else Filter(workload=workload)
        gaps = RowHistory(reader, family_of(workload).dataset, filter).unobserved(start, end)
    else:
        gaps = RowHistory(reader, NODES, Filter((cluster,))).unobserved(start, end)
    return uncovered(gaps, start, end)


def length_in_words(reader: Reader, cluster: str, values: IncidentValues, moment: int = FOREVER) -> str:
    """How long it had lasted at the moment, which is by default the present."""
    end = min(values.clearSince or reader.now, moment)
    stretches = time_seen(reader, cluster, values, Interval(0, end))
    whole, seen = end - values.since, total_length(stretches)
    # An incident begins before it was first seen only where a pod's own condition says so.
    vouched = stretches[0].start - values.since if stretches else 0
    if whole - seen - vouched < SECOND:
        return format_duration(whole)
    return f"up to {format_duration(whole)}, of which {format_duration(seen)} was observed"
