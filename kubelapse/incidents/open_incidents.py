"""One cluster's open incidents by key, and which signals each already lists."""

from collections.abc import Iterable, Iterator, Mapping

from kubelapse.incidents.signal import Signal
from kubelapse.model.datasets.incident import IncidentValues
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload


class OpenIncidents(Mapping[str, Record[IncidentValues]]):
    def __init__(self, records: Iterable[Record[IncidentValues]]) -> None:
        self._records = {record.name: record for record in records}
        # Each one's workloads and nodes, once they have been asked about.
        self._members: dict[str, tuple[frozenset[Workload], frozenset[str]]] = {}

    def __getitem__(self, key: str) -> Record[IncidentValues]:
        return self._records[key]

    def __contains__(self, key: object) -> bool:
        return key in self._records

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def put(self, record: Record[IncidentValues]) -> None:
        """One that has closed is taken out."""
        self._records[record.name] = record
        self._members.pop(record.name, None)
        if record.values.closed:
            del self._records[record.name]

    def lists(self, signal: Signal) -> bool:
        """Whether the incident with the signal's key has its workload and its node."""
        if not (record := self._records.get(key := signal.key)):
            return False
        if key not in self._members:
            self._members[key] = frozenset(record.values.affected), frozenset(record.values.node_names)
        workloads, nodes = self._members[key]
        return (not signal.workload or signal.workload in workloads) and (
            signal.node in nodes if signal.node else not nodes or bool(signal.shared or signal.release)
        )
