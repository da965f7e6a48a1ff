"""Applies observations and commits them, for as long as one lease lasts."""

from kubelapse.model.observations import Observation, Reported
from kubelapse.model.times import Clock
from kubelapse.recorder.ledger import Ledger
from kubelapse.recorder.troubles import Troubles
from kubelapse.store.database import Store
from kubelapse.store.lease import Lease
from kubelapse.store.problems import clear_problems
from kubelapse.store.writer import Writer


class Journal:
    def __init__(self, store: Store, lease: Lease, clock: Clock) -> None:
        self._writer = Writer(store, lease, clock)
        self._ledger = Ledger(lease.sealed, *self._writer.load())
        self._reports: list[Reported] = []
        self.troubles = Troubles(lease.cluster)
        with store.writing() as connection:
            clear_problems(connection, lease.cluster)

    def apply(self, observation: Observation) -> None:
        self._ledger.apply(observation)
        self._reports += self.troubles.apply(observation)

    def commit(self, now: int) -> int:
        """Seals at `now` or later. Returns the number of rows written."""
        batch = self._ledger.take(now)
        batch.reports, self._reports = self._reports, []
        self._writer.commit(batch)
        return len(batch.changes)
