"""What a server shows. It keeps being asked, so its readers share what they have read."""

from kubelapse.history.figures.targets import Targets
from kubelapse.model.access import Access
from kubelapse.store.database import Store
from kubelapse.store.read_cache import CachingReader, ReadCache
from kubelapse.store.reader import Reader


class Served:
    def __init__(self, store: Store, access: Access, targets: Targets) -> None:
        self.store = store
        self.access = access
        self.targets = targets
        self._cache = ReadCache()

    def new_reader(self) -> Reader:
        return CachingReader(self.store, self.access, self._cache)
