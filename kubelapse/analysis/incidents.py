"""Opens, changes and closes one cluster's incidents as signals come and go."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from kubelapse.analysis.causes import cause, severity
from kubelapse.analysis.holds import Holds
from kubelapse.analysis.signal import Lane, Signal, lane_of
from kubelapse.config.incident_rules import IncidentRules
from kubelapse.model.fields import from_json, to_json
from kubelapse.model.incident import IncidentValues, Subject
from kubelapse.model.observations import Record
from kubelapse.model.times import FOREVER


def incident_id(cluster: str, key: str, opened: int) -> str:
    # The letter keeps a spreadsheet from reading 12e345 as a number.
    return "i" + blake2b(f"{cluster} {key} {opened}".encode(), digest_size=5).hexdigest()


@lru_cache(maxsize=64)
def _members(text: str) -> frozenset[str]:
    return frozenset(from_json(text))


class Incidents:
    """An incident is a record whose name is its signals' key.

    `observed_since` gives the start of a lane's unbroken observation, or None while it is not observed.
    """

    def __init__(
        self,
        cluster: str,
        rules: IncidentRules,
        open: Iterable[Record],
        observed_since: Callable[[Lane], int | None],
    ) -> None:
        self._cluster = cluster
        self._rules = rules
        self._ignored = [rule.pattern for rule in rules.ignore]
        self._observed_since = observed_since
        self._open = {record.name: record for record in open}
        self._holds = Holds(rules, self._is_listed)
        self._due = dict.fromkeys(self._open, 0)
        self._next_due = 0
        self._reworded: dict[str, int] = {}
        self._observed: dict[Lane, bool] = {}
        self._last_review: int | None = None

    def update(self, source: Hashable, signals: Iterable[Signal], now: int) -> None:
        heeded = (
            one
            for one in signals
            if not any(rule.matches(self._cluster, one.type, one.subject, one.node) for rule in self._ignored)
        )
        self._holds.update(source, heeded, now)

    def review(self, now: int) -> Iterator[Record]:
        """The incidents that open, change or close now."""
        keys, self._holds.changed = self._holds.changed, set()
        if self._pass_time(now):
            keys |= {*self._holds.keys(), *self._open}
        if now >= self._next_due:
            keys |= {key for key, due in self._due.items() if due <= now}
        for key in sorted(keys):
            before = self._open.get(key)
            values = self._review(key, before and before.values, now)
            if values and not (before and before.values == values):
                record = Record(
                    before.uid if before else incident_id(self._cluster, key, now), "", key, values
                )
                self._open[key], self._reworded[key] = record, now
                if values.closed:
                    del self._open[key], self._reworded[key]
                yield record
        if keys:
            self._next_due = min(self._due.values(), default=FOREVER)

    def _pass_time(self, now: int) -> bool:
        """Returns whether observing has stopped or resumed anywhere."""
        elapsed, self._last_review = now - (self._last_review or now), now
        before, self._observed = self._observed, {}
        for lane in self._holds.unobserved:
            self._observed[lane] = self._observed_since(lane) is not None
            if not (self._observed[lane] and before.get(lane, True)):
                self._holds.unobserved[lane] += elapsed
        return any(self._observed[lane] != was for lane, was in before.items())

    def _review(self, key: str, before: IncidentValues | None, now: int) -> IncidentValues | None:
        self._due.pop(key, None)
        signals, due = self._holds.ripe(key, now)
        self._ask_again(key, due)
        signals = [one for one in signals if self._observed[lane_of(one.basis, one.subject)]]
        if before is None:
            return _described(signals, now, min(one.since or now for one in signals)) if signals else None
        starts = [self._watch(lane_of(key.split()[1], one)) for one in before.subjects or [None]]  # type: ignore[list-item]
        if None in starts:
            return _widened(before, signals)
        if signals:
            return self._calmed(key, before, _described(signals, before.opened, before.since), now)
        clear_since = before.clearSince or now
        closes = max(clear_since, *filter(None, starts), 0) + self._rules.clear_after
        if closes > now:
            self._ask_again(key, closes)
        return before._replace(clearSince=clear_since, closed=now if closes <= now else None)

    def _calmed(self, key: str, before: IncidentValues, after: IncidentValues, now: int) -> IncidentValues:
        """New words for the same trouble, as from a crashing pod, are written only now and then."""
        allowed = self._reworded.get(key, 0) + self._rules.clear_after
        if now < allowed and after != before and after._replace(cause=before.cause) == before:
            self._ask_again(key, allowed)
            return before
        return after

    def _watch(self, lane: Lane) -> int | None:
        since = self._observed_since(lane)
        self._holds.unobserved.setdefault(lane, 0)
        self._observed.setdefault(lane, since is not None)
        return since

    def _ask_again(self, key: str, due: int | None) -> None:
        if due is not None:
            self._due[key] = min(due, self._due.get(key, due))

    def _is_listed(self, signal: Signal) -> bool:
        record = self._open.get(signal.key)
        return record is not None and _lists(record.values, signal)


def _lists(incident: IncidentValues, signal: Signal) -> bool:
    return (not signal.subject or str(signal.subject) in _members(incident.workloads)) and (
        signal.node in _members(incident.nodes) if signal.node else incident.nodes == "[]"
    )


def _described(signals: Sequence[Signal], opened: int, since: int) -> IncidentValues:
    return IncidentValues(
        opened=opened,
        closed=None,
        type=signals[0].type.value,
        severity=severity(signals).value,
        cause=cause(signals),
        **_lists_of(_labels_of(signals), {signal.node for signal in signals if signal.node}),
        since=since,
    )


def _labels_of(signals: Sequence[Signal]) -> dict[Subject, str]:
    return {signal.subject: signal.labels for signal in signals if signal.subject}


def _lists_of(labels: dict[Subject, str], nodes: set[str]) -> dict[str, Any]:
    subjects = sorted(labels, key=str)
    return {
        "namespaces": to_json(sorted({subject.namespace for subject in subjects if subject.namespace})),
        "workloads": to_json(list(map(str, subjects))),
        "nodes": to_json(sorted(nodes)),
        "labels": f"[{','.join(labels[subject] for subject in subjects)}]",
    }


def _widened(before: IncidentValues, signals: Sequence[Signal]) -> IncidentValues:
    """While part of an incident is not observed, it can gain members but not lose any."""
    if all(_lists(before, signal) for signal in signals):
        return before
    seen = _described(signals, before.opened, before.since)
    known = dict(zip(before.subjects, map(to_json, from_json(before.labels)), strict=True))
    return seen._replace(**_lists_of(known | _labels_of(signals), {*before.node_names, *seen.node_names}))
