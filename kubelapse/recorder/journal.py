"""Applies observations and commits them, for as long as one lease lasts."""

from collections.abc import Iterator
from typing import Any

from kubelapse.config.incident_rules import IncidentRules
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.incident import GapRule, Type
from kubelapse.model.observations import Observation, Reported
from kubelapse.model.rows import Row
from kubelapse.model.scale import SCALES
from kubelapse.model.times import FOREVER, SECOND, Clock
from kubelapse.recorder.analyst import Analyst
from kubelapse.recorder.ledger import Ledger
from kubelapse.recorder.troubles import Troubles
from kubelapse.store.database import Store
from kubelapse.store.gap_rules import put_gap_rule
from kubelapse.store.lease import Lease
from kubelapse.store.problems import clear_problems
from kubelapse.store.reader import Reader
from kubelapse.store.writer import Writer

_REVIEW_EVERY = SECOND // 2


class Journal:
    def __init__(self, store: Store, lease: Lease, clock: Clock, rules: IncidentRules) -> None:
        reader = Reader(store, clock)
        self._writer = Writer(store, lease, clock)
        self._ledger = Ledger(lease.sealed, self._writer.load(reader))
        self._analyst = Analyst(self._ledger, lease.cluster, rules, _recent(reader, lease, rules))
        self._reports: list[Reported] = []
        self._reviewed = 0
        self.troubles = Troubles(lease.cluster)
        with store.writing() as connection:
            clear_problems(connection, lease.cluster)
            put_gap_rule(connection, lease.cluster_id, _gap_rule(lease, rules))

    def apply(self, observation: Observation) -> None:
        self._analyst.apply(observation)
        self._reports += self.troubles.apply(observation)

    def review(self, now: int) -> None:
        """Brings counts and incidents up to `now`."""
        self._ledger.advance(now)
        self._analyst.count()
        self._analyst.review()
        self._reviewed = now

    def commit(self, now: int) -> int:
        """Seals at `now` or later. Returns the number of rows written."""
        # Under a flood of events the rules run twice a second, not with every commit.
        if abs(now - self._reviewed) >= _REVIEW_EVERY:
            self.review(now)
        else:
            self._ledger.advance(now)
            self._analyst.count()
        batch = self._ledger.take(now)
        batch.reports, self._reports = self._reports, []
        self._writer.commit(batch)
        return len(batch.changes)


def _recent(reader: Reader, lease: Lease, rules: IncidentRules) -> Iterator[Row[Any]]:
    """The changes that a rule may still need."""
    reach = {SCALES.name: rules.hold.writers_fighting}
    if rules.require:
        reach[DAEMONSETS.name] = rules.hold.coverage_dropped
    for dataset, length in reach.items():
        sources = [
            one
            for one in reader.sources.values()
            if (one.cluster, one.resource.dataset) == (lease.cluster, dataset)
        ]
        yield from reader.changes(sources, lease.sealed - length, FOREVER)


def _gap_rule(lease: Lease, rules: IncidentRules) -> GapRule:
    is_ignored = any(
        one.pattern.matches(lease.cluster, Type.COLLECTION_DOWN, None, None) for one in rules.ignore
    )
    return GapRule(lease.sealed, FOREVER if is_ignored else rules.hold.collection_down, rules.clear_after)
