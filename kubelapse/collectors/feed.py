"""Turns one scope's lists and watch events into observations."""

from collections.abc import Iterator

from kubelapse.collectors.api import Api, Expired
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.listing import WatchEvent, pages, parse_event
from kubelapse.model.observations import Changed, Deleted, Listed, Record, Scope, Sink
from kubelapse.model.times import Clock


class Feed:
    def __init__(self, api: Api, collector: Collector, namespace: str, sink: Sink, clock: Clock) -> None:
        self._api = api
        self._sink = sink
        self._clock = clock
        self.collector = collector
        self.scope = Scope(collector.resource, namespace)
        self.path = collector.served.path(namespace)
        self._reached: str | WatchEvent = ""

    @property
    def version(self) -> str:
        """Where to watch from."""
        return self._reached if isinstance(self._reached, str) else self._reached.identity.resourceVersion

    def list(self, vouches_for: int, at_version: str = "") -> Listed:
        try:
            records = [*self._records(at_version)]
        except Expired:
            # The continue token, or the version asked for, ran out: start over from the present.
            records = [*self._records("")]
        self.collector.keep_only(record.uid for record in records)
        return Listed(self._clock(), self.scope, records, vouches_for)

    def handle(self, line: bytes) -> None:
        event = parse_event(line)
        if event.type != "BOOKMARK":
            record = None if event.type == "DELETED" else self.collector.read(event.object)
            if record:
                self._sink(Changed(self._clock(), self.scope, record))
            else:
                uid = event.identity.uid
                self.collector.forget(uid)
                self._sink(Deleted(self._clock(), self.scope, uid))
        self._reached = event

    def retry_failures(self) -> None:
        for record in self.collector.retry_failures():
            self._sink(Changed(self._clock(), self.scope, record))

    def _records(self, at_version: str) -> Iterator[Record]:
        collector = self.collector
        for page in pages(self._api, self.path, collector.query, collector.accept_list, at_version):
            self._reached = page.metadata.resourceVersion
            yield from filter(None, map(collector.read, page.items or ()))
