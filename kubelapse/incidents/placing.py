"""Keeps a signal in the open incident that already tells of it. Under a new key it would be told again."""

from functools import cached_property

from msgspec.structs import replace

from kubelapse.incidents.changes import is_of_release, may_share_by_release
from kubelapse.incidents.open_incidents import OpenIncidents
from kubelapse.incidents.shared_causes import vaguer_keys
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import Stated
from kubelapse.model.causes.sentences import roots
from kubelapse.model.workload import Workload


class Placing:
    """For one round of signals."""

    def __init__(self, open_incidents: OpenIncidents) -> None:
        self._open = open_incidents

    @cached_property
    def _releases(self) -> dict[Workload | None, str]:
        found = ((key, record) for key, record in self._open.items() if is_of_release(key))
        return {workload: key for key, record in found for workload in record.values.affected}

    def placed(self, signal: Signal) -> Signal:
        if (release := self._releases.get(signal.workload)) and may_share_by_release(signal):
            return replace(signal, release=release)
        if not signal.shared or self._lists(signal):
            return signal
        # More has become known of the same failure, as after an upgrade or a new permission.
        root = next(iter(roots(signal.cause)), Stated(type(signal.cause).__name__))
        for key in vaguer_keys(root):
            if self._lists(earlier := replace(signal, shared=key), "" if key else root.reason):
                return earlier
        return signal

    def _lists(self, signal: Signal, reason: str = "") -> bool:
        return self._open.lists(signal) and reason in (self._open[signal.key].values.causes or reason)
