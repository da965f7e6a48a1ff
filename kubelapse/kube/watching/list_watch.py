"""Turns one scope's lists and watch events into observations."""

from collections.abc import Iterator, Sequence

from msgspec import Raw
from msgspec.structs import replace

from kubelapse.base.patterns import is_pattern
from kubelapse.base.times import Clock
from kubelapse.kube.api import Api, Expired
from kubelapse.kube.collector import Collector
from kubelapse.kube.listing import WatchEvent, identity_of, pages, parse_event
from kubelapse.kube.watching.cluster_connection import Known
from kubelapse.model.pipeline.observations import Changed, Deleted, Listed
from kubelapse.model.records import Record, Scope


class ListWatch:
    """Also remembers the resource version that it has reached."""

    def __init__(
        self, api: Api, collector: Collector, namespace: str, clock: Clock, known: Known = lambda _: {}
    ) -> None:
        self._known = known
        self._api = api
        self._clock = clock
        self.collector = collector.for_one_scope()
        self.scope = Scope(collector.resource, namespace)
        self.path = collector.path(namespace)
        self._reached: str | WatchEvent = ""
        self._decode_past = collector.decode_past

    @property
    def version(self) -> str:
        """The resource version to watch from."""
        return self._reached if isinstance(self._reached, str) else self._reached.identity.resourceVersion

    def list(self, valid_for: int, at_version: str = "") -> Listed:
        try:
            records, past = self._records(at_version)
        except Expired:
            # The continue token, or the version asked for, ran out: start over from the present.
            records, past = self._records("")
        self.collector.keep_only(record.uid for record in records)
        is_first, self._decode_past = bool(self._decode_past), None
        return Listed(self._clock(), self.scope, records, valid_for, past if is_first else None)

    def decode_event(self, line: bytes) -> Changed | Deleted | None:
        """What one line of a watch says. A bookmark only moves the version."""
        event = parse_event(line)
        is_news = event.type != "BOOKMARK" and self._is_in_scope(event.object)
        observation = self._observation(event) if is_news else None
        self._reached = event
        return observation

    def retry_failures(self) -> Iterator[Changed]:
        return (Changed(self._clock(), self.scope, record) for record in self.collector.retry_failures())

    def _is_in_scope(self, raw: Raw) -> bool:
        return not is_pattern(self.scope.namespace) or self.scope.covers(identity_of(raw).namespace)

    def _observation(self, event: WatchEvent) -> Changed | Deleted:
        if event.type != "DELETED" and (record := self.collector.decode(event.object)):
            return Changed(self._clock(), self.scope, record)
        # An object that the collector leaves out may have been recorded before.
        uid = event.identity.uid
        self.collector.forget(uid)
        return Deleted(self._clock(), self.scope, uid)

    def _records(self, at_version: str) -> tuple[Sequence[Record], Sequence[Record]]:
        """The objects, and what they tell of the past."""
        collector, records, past = self.collector, list[Record](), list[Record]()
        for page in pages(
            self._api, self.path, collector.query, collector.accept_list, at_version, collector.page_size
        ):
            self._reached = page.metadata.resourceVersion
            held, items = (
                self._known(collector.resource),
                [raw for raw in page.items or () if self._is_in_scope(raw)],
            )
            records += (
                _shared(record, held.get(record.uid)) for record in filter(None, map(collector.decode, items))
            )
            if self._decode_past:
                past += filter(None, map(self._decode_past, items))
        return records, past


def _shared(record: Record, held: Record | None) -> Record:
    """The parts that are already held are used again, or each list would double their memory."""
    if held is None or held == record:
        return held or record
    return replace(record, uid=held.uid, facts=held.facts if held.facts == record.facts else record.facts)
