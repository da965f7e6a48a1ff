"""Hands a recording's frames to the real collectors."""

from kubelapse.collectors import catalog
from kubelapse.demo.recording import Frame, RecordedApi, retimed
from kubelapse.kube.discovery import discover
from kubelapse.kube.watching.list_watch import ListWatch
from kubelapse.model.pipeline.observations import Observation, WatchEnded, WatchStarted
from kubelapse.model.records import ALL_NAMESPACES


class Player:
    def __init__(self, list_valid_for: int) -> None:
        self._list_valid_for = list_valid_for
        self._api = RecordedApi()
        self._list_watches: dict[str, ListWatch] = {}
        self._time = 0

    def play(self, frame: Frame, moment: int) -> list[Observation]:
        """What the collectors would have observed, had the frame come at `moment`."""
        self._time, shift = moment, moment - frame.time
        frame = retimed(frame, lambda inner: inner + shift)
        match frame.kind:
            case "response":
                self._api.responses[frame.path] = frame
                return []
            case "list":
                list_watch = self._list_watches[frame.path] = self._new_list_watch(frame.path)
                return [list_watch.list(self._list_valid_for), WatchStarted(moment, list_watch.scope)]
            case "event":
                observation = self._list_watches[frame.path].decode_event(bytes(frame.body))
                return [observation] if observation else []
            case "stop":
                return [WatchEnded(moment, list_watch.scope) for list_watch in self._list_watches.values()]

    def _new_list_watch(self, path: str) -> ListWatch:
        known = catalog.built_in()
        if all(collector.path() != path for collector in known):
            known = list(catalog.discovered(self._api, discover(self._api)).values())
        collector = next(collector for collector in known if collector.path() == path)
        return ListWatch(self._api, collector, ALL_NAMESPACES, lambda: self._time)
