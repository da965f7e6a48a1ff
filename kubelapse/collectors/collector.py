"""What the list-and-watch loop needs to know about one resource."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from msgspec import Raw

from kubelapse.collectors.api import JSON, Query
from kubelapse.collectors.discovery import Served
from kubelapse.model.observations import Record, Resource


class Collector:
    """Reads one resource's objects into records. Each follower has its own."""

    dataset: str
    accept_list = JSON
    accept_watch = JSON
    query: ClassVar[Query] = {}

    def __init__(self, served: Served) -> None:
        self.served = served
        self.resource = Resource(self.dataset, served.group, served.kind, served.plural)

    def read(self, raw: Raw) -> Record | None:
        """None leaves the object out of the history."""
        raise NotImplementedError

    def keep_only(self, uids: Iterable[str]) -> None:
        """A list has shown which objects exist."""

    def forget(self, uid: str) -> None:
        """The object is gone."""

    @property
    def has_failures(self) -> bool:
        return False

    def retry_failures(self) -> Iterator[Record]:
        return iter(())
