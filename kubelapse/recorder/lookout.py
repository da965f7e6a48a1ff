"""Runs the incident rules on whatever has changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from kubelapse.analysis import daemonset_rules, scale_rules
from kubelapse.analysis.incidents import Incidents
from kubelapse.analysis.signal import Lane, Signal
from kubelapse.config.incident_rules import IncidentRules
from kubelapse.model import datasets
from kubelapse.model.batch import Interval
from kubelapse.model.datasets import AUTOSCALER_RESOURCE, DAEMONSET_RESOURCE, NODE_RESOURCE
from kubelapse.model.incident import Subject
from kubelapse.model.observations import Record, Resource
from kubelapse.model.placement import PLACEMENTS
from kubelapse.model.rows import Event, Row
from kubelapse.model.scale import SCALES, UNKNOWN_WRITER, ScaleValues
from kubelapse.recorder.ledger import Ledger
from kubelapse.recorder.placer import Placer
from kubelapse.recorder.requirements import Requirements
from kubelapse.recorder.rollout_log import RolloutLog
from kubelapse.recorder.sight import Sight


class Lookout:
    def __init__(
        self,
        cluster: str,
        rules: IncidentRules,
        ledger: Ledger,
        sight: Sight,
        placer: Placer,
        rollouts: RolloutLog,
    ) -> None:
        self._rules = rules
        self._ledger = ledger
        self._sight = sight
        self._placer = placer
        self._rollouts = rollouts
        self._incidents = Incidents(
            cluster, rules, ledger.records[datasets.INCIDENT_RESOURCE].values(), self._observed_since
        )
        self._changed: set[tuple[Resource, str]] = set()
        self._fights: dict[str, scale_rules.Fight] = defaultdict(scale_rules.Fight)
        self._requirements = Requirements(rules, ledger, sight)

    def recall(self, rows: Iterable[Row[Any]]) -> None:
        """Workloads' recent changes from the store, so that a restart ends no fight and restarts no hold."""
        last: dict[str, Any] = {}
        for row in rows:
            if row.event is Event.DELETED:
                self._requirements.note_deletion(row.workload.subject, row.time)
            elif isinstance(row.values, ScaleValues):
                if row.event is Event.CHANGED:
                    self._note_scaling(row.uid, row.time, last.get(row.uid), row.values)
                last[row.uid] = row.values

    def note(self, resource: Resource, before: Record | None, after: Record | None, after_gap: bool) -> None:
        record = after or before
        assert record
        self._changed.add((resource, record.uid))
        if resource == NODE_RESOURCE or not (before and after):
            self._requirements.is_due = True
        if not after:
            subject = Subject(resource.kind, record.namespace, record.name)
            self._requirements.note_deletion(subject, self._ledger.now)
            self._fights.pop(record.uid, None)
        elif resource.dataset == SCALES.name and before and not after_gap:
            self._note_scaling(record.uid, self._ledger.now, before.values, after.values)

    def note_listed(self, resource: Resource, records: Iterable[Record]) -> None:
        """A record that is as the last run left it is no change, but this run has yet to judge it."""
        self._changed |= {(resource, record.uid) for record in records}

    def review(self) -> None:
        now = self._ledger.now
        changed = self._changed | {(DAEMONSET_RESOURCE, uid) for uid in self._placer.changed}
        self._changed, self._placer.changed = set(), set()
        for resource, uid in changed:
            record = self._ledger.records[resource].get(uid)
            if record and not self._is_judgeable(resource, record):
                self._changed.add((resource, uid))
                continue
            since = self._ledger.unchanged_since(resource, uid)
            if resource == DAEMONSET_RESOURCE and self._placer.interval(record.namespace if record else ""):
                since = max(since, self._ledger.unchanged_since(datasets.COVERAGE_RESOURCE, uid))
            signals = self._signals(resource, record) if record else ()
            self._incidents.update(uid, (one._replace(since=one.since or since) for one in signals), now)
        for rule, absences in self._requirements.review():
            self._incidents.update(rule, absences, now)
        for record in self._incidents.review(now):
            self._ledger.put(datasets.INCIDENT_RESOURCE, record)

    def _note_scaling(
        self, uid: str, time: int, before: ScaleValues | None, after: ScaleValues | None
    ) -> None:
        old, new = before and before.specReplicas, after and after.specReplicas
        if after and isinstance(old, int) and isinstance(new, int) and old != new:
            self._fights[uid].note(time, old, new, after.scaledBy or UNKNOWN_WRITER)

    def _is_judgeable(self, resource: Resource, record: Record) -> bool:
        return resource != DAEMONSET_RESOURCE or self._daemonsets_interval(record.namespace) is not None

    def _signals(self, resource: Resource, record: Record) -> Iterator[Signal]:
        subject = Subject(resource.kind, record.namespace, record.name)
        is_rolling_out = self._rollouts.is_under_way(record.uid)
        if resource == NODE_RESOURCE:
            yield from daemonset_rules.of_node(record)
        elif resource == AUTOSCALER_RESOURCE:
            for signal in scale_rules.of_autoscaler(record.namespace, record.name, record.values):
                yield signal._replace(labels=self._labels_of(signal.subject) or signal.labels)
        elif resource == DAEMONSET_RESOURCE:
            standing = daemonset_rules.Standing(subject, record.values, is_rolling_out)
            if self._placer.interval(record.namespace):
                computed = self._ledger.records[datasets.COVERAGE_RESOURCE][record.uid].values
                yield from daemonset_rules.from_placements(
                    standing, computed, self._placer.sites[record.uid].findings
                )
            else:
                yield from daemonset_rules.from_counters(standing)
        else:
            yield from scale_rules.of_workload(subject, record.values, is_rolling_out)
            fight, window = self._fights.get(record.uid), self._rules.hold.writers_fighting
            if fight and fight.reversals_since(self._ledger.now - window) >= self._rules.reversals:
                # Time alone will end it.
                self._changed.add((resource, record.uid))
                yield fight.signal(subject, record.values.labels)

    def _labels_of(self, subject: Subject | None) -> str | None:
        found = (
            record.values.labels
            for resource, records in self._ledger.records.items()
            if subject and (resource.dataset, resource.kind) == (SCALES.name, subject.kind)
            for record in records.values()
            if record.name == subject.name and record.namespace == subject.namespace
        )
        return next(found, None)

    def _daemonsets_interval(self, namespace: str) -> Interval | None:
        if self._sight.may_not_place(namespace):
            return self._sight.interval(DAEMONSET_RESOURCE, namespace)
        return self._placer.interval(namespace)

    def _observed_since(self, lane: Lane) -> int | None:
        if lane.dataset == PLACEMENTS.name:
            intervals = [self._placer.interval(lane.namespace)]
        elif lane.dataset == DAEMONSET_RESOURCE.dataset:
            intervals = [self._daemonsets_interval(lane.namespace)]
        else:
            # A kind with no objects left, its definition removed perhaps, has nothing to miss.
            intervals = [
                self._sight.interval(resource, lane.namespace)
                for resource, records in self._ledger.records.items()
                if resource.dataset == lane.dataset and records
                if lane.dataset != SCALES.name or resource.kind == lane.kind
            ]
        return max((one.since for one in intervals if one), default=0) if all(intervals) else None
