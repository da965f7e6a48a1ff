"""The targets that teams set with `kubelapse/target`. One takes the place of those in the settings."""

from collections import defaultdict
from collections.abc import Sequence

from kubelapse.base.intervals import Interval
from kubelapse.base.words import parse_percentage
from kubelapse.config.targets import Target
from kubelapse.history.figures.totals import Tally
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.datasets.team_settings import ANNOTATIONS, namespace_of
from kubelapse.model.families import JOB_FAMILY
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

# Stands for them all. Each workload has its own share.
OWN_TARGET = Target.model_validate({"name": "kubelapse/target", "availability": 100})


class OwnTargets:
    """It is false if there was none in the span."""

    def __init__(self, reader: Reader, span: Interval) -> None:
        history = RowHistory(reader, ANNOTATIONS)
        # Jobs can be very many, and have no availability.
        history.sources = [
            source for source in history.sources if source.resource[1:3] not in JOB_FAMILY.kinds
        ]
        self._changes: dict[Workload, list[tuple[int, str | None]]] = defaultdict(list)
        for row in history.rows(*span) if history.sources and span.start < span.end else ():
            if (target := row.values.target if row.values else None) or row.workload in self._changes:
                self._changes[row.workload].append((row.time, target))

    def __bool__(self) -> bool:
        return bool(self._changes)

    @property
    def latest(self) -> dict[Workload, str | None]:
        return {about: changes[-1][1] for about, changes in self._changes.items()}

    @property
    def filter(self) -> Filter:
        """The namespaces that have any. Adding up a month of all the others would take seconds."""
        names = {about.namespace for about in self._changes}
        return Filter(namespaces=() if "" in names else tuple(sorted(names)))

    def beside(self, configured: Sequence[Target]) -> Sequence[Target]:
        return (*configured, OWN_TARGET) if self else configured

    def applied(self, target: Target, tally: Tally) -> Target | None:
        """The target as it holds for the workload at the window's end, or as it held before its deletion."""
        if not self._changes:
            return None if target is OWN_TARGET else target
        moment = min(tally.deleted or tally.window.end, tally.window.end) - 1
        own = self._at(tally.workload, moment) or self._at(namespace_of(tally.workload), moment)
        if target is not OWN_TARGET:
            return None if own else target
        return target.model_copy(update={"share": parse_percentage(own)}) if own else None

    def _at(self, about: Workload, moment: int) -> str | None:
        return next(
            (target for time, target in reversed(self._changes.get(about, ())) if time <= moment), None
        )
