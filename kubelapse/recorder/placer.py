"""Keeps placements and coverage up to date. A change works out only the placements that it can affect."""

import heapq
from collections import defaultdict

from kubelapse.analysis.daemonset_rules import Finding
from kubelapse.analysis.placement import Template, place
from kubelapse.config.incident_rules import IncidentRules
from kubelapse.model.batch import Interval
from kubelapse.model.datasets import COVERAGE_RESOURCE, DAEMONSET_RESOURCE, NODE_RESOURCE, PLACEMENT_RESOURCE
from kubelapse.model.facts import PODS, REFUSALS, REVISIONS
from kubelapse.model.observations import ALL_NAMESPACES, Record, Resource, Scope
from kubelapse.model.placement import Placed
from kubelapse.recorder.ledger import Ledger
from kubelapse.recorder.sight import Sight
from kubelapse.recorder.site import Site

_DERIVED = (PLACEMENT_RESOURCE, COVERAGE_RESOURCE)


class Placer:
    def __init__(self, ledger: Ledger, sight: Sight, rules: IncidentRules) -> None:
        self._ledger = ledger
        self._sight = sight
        self._rules = rules
        self._placements = ledger.records[PLACEMENT_RESOURCE]
        self._nodes: dict[str, Record] = {}
        self._namespaces: set[str] = set()
        # By DaemonSet, the names of nodes.
        self._to_place: dict[str, set[str]] = defaultdict(set)
        self._to_count: set[str] = set()
        self._differing: set[str] = set()
        self._timers: list[tuple[int, str, str]] = []
        self._timed: set[tuple[int, str, str]] = set()
        self.sites: dict[str, Site] = defaultdict(Site)
        # DaemonSets whose findings or counts have changed. The reader empties it.
        self.changed: set[str] = set()

    def interval(self, namespace: str) -> Interval | None:
        for name in (ALL_NAMESPACES, namespace):
            if name in self._namespaces:
                return self._ledger.interval(Scope(PLACEMENT_RESOURCE, name))
        return None

    def note(self, resource: Resource, before: Record | None, after: Record | None) -> None:
        record = after or before
        assert record
        if resource == NODE_RESOURCE:
            self._note_node(record, exists=after is not None)
            return
        uid = record.uid if resource == DAEMONSET_RESOURCE else record.values.owner
        site = self.sites[uid]
        # Even with no node named, its template is looked at again.
        self._to_place.setdefault(uid, set())
        if resource == PODS:
            if before:
                # It may have moved to another owner.
                self.sites[before.values.owner].remove_pod(before)
            if after:
                site.add_pod(after)
            # Otherwise all will be placed anyway, when observing begins.
            if self._namespaces:
                for pod in filter(None, (before, after)):
                    self._to_place[pod.values.owner].add(pod.values.node)
        elif resource == REVISIONS:
            site.revisions.pop(record.uid, None)
            site.revisions |= {after.uid: after.values} if after else {}
        elif resource == REFUSALS and after:
            site.add_refusal(after.values)
            self._to_count.add(uid)
        elif resource == DAEMONSET_RESOURCE:
            site.set_daemonset(before, after, self._ledger.now)
            self._to_count.add(uid)
            if not after:
                self._ledger.remove(COVERAGE_RESOURCE, uid)
                for node_uid in self._ledger.records[NODE_RESOURCE]:
                    self._ledger.remove(PLACEMENT_RESOURCE, f"{uid}/{node_uid}")
        if not after and site.is_empty:
            del self.sites[uid]

    def follow_sight(self) -> None:
        """Placements are observed where, and for as long as, all that they come from is."""
        wanted, ledger = self._sight.placeable(), self._ledger
        ledger.end(Scope(one, name) for name in self._namespaces - wanted.keys() for one in _DERIVED)
        ongoing = {name for name in self._namespaces if ledger.interval(Scope(PLACEMENT_RESOURCE, name))}
        self._namespaces = set(wanted)
        for name, until in wanted.items():
            if name in ongoing:
                for resource in _DERIVED:
                    ledger.extend(Scope(resource, name), until)
            else:
                self._begin(name, until)

    def review_templates(self) -> None:
        for uid in self.sites:
            self._to_place.setdefault(uid, set())

    def settle(self) -> None:
        while self._timers and self._timers[0][0] <= self._ledger.now:
            _, uid, name = timer = heapq.heappop(self._timers)
            self._timed.remove(timer)
            self._to_place[uid].add(name)
        while self._to_place:
            uid, names = self._to_place.popitem()
            site = self.sites.get(uid)
            if not (site and (daemonset := site.daemonset) and self.interval(daemonset.namespace)):
                continue
            template = self._template(site, daemonset)
            if template != site.template:
                records = self._place_all(site, daemonset, template)
            else:
                nodes = filter(None, map(self._nodes.get, names))
                records = [self._place(site, daemonset, template, node, is_counted=True) for node in nodes]
            for record in records:
                self._ledger.put(PLACEMENT_RESOURCE, record)
                self._to_count.add(uid)

    def count(self) -> None:
        """Writes the coverage that has changed."""
        uids, self._to_count, self._differing = self._to_count | self._differing, set(), set()
        for uid in uids:
            site = self.sites.get(uid)
            if site and (daemonset := site.daemonset) and self.interval(daemonset.namespace):
                self._ledger.put(COVERAGE_RESOURCE, self._coverage(site, daemonset))

    def _note_node(self, node: Record, exists: bool) -> None:
        if exists:
            self._nodes[node.name] = node
            for uid in self.sites:
                self._to_place[uid].add(node.name)
            return
        self._nodes.pop(node.name, None)
        for uid in self._ledger.records[DAEMONSET_RESOURCE]:
            if (placed := self._placements.get(f"{uid}/{node.uid}")) and (site := self.sites.get(uid)):
                site.tally.add(placed.values, -1)
                site.findings.pop(node.name, None)
                self._to_count.add(uid)
                self.changed.add(uid)
            self._ledger.remove(PLACEMENT_RESOURCE, f"{uid}/{node.uid}")

    def _begin(self, namespace: str, until: int | None) -> None:
        scope, placements, coverage = Scope(PLACEMENT_RESOURCE, namespace), [], []
        for site in self.sites.values():
            if (daemonset := site.daemonset) and scope.covers(daemonset.namespace):
                site.differs_since = None
                placements += self._place_all(site, daemonset, self._template(site, daemonset))
                coverage.append(self._coverage(site, daemonset))
                self._to_place.pop(daemonset.uid, None)
        self._ledger.replace(scope, placements, until)
        self._ledger.replace(Scope(COVERAGE_RESOURCE, namespace), coverage, until)

    def _template(self, site: Site, daemonset: Record) -> Template:
        return site.current_template(
            daemonset, self._sight.is_sound(REVISIONS, daemonset.namespace), self._rules.accept_after
        )

    def _place_all(self, site: Site, daemonset: Record, template: Template) -> list[Record]:
        if not site.rules and (stored := self._ledger.records[COVERAGE_RESOURCE].get(daemonset.uid)):
            site.rules = stored.values.rules
        template = site.start_over(template)
        self._to_count.add(daemonset.uid)
        self.changed.add(daemonset.uid)
        return [
            self._place(site, daemonset, template, node, is_counted=False) for node in self._nodes.values()
        ]

    def _place(
        self, site: Site, daemonset: Record, template: Template, node: Record, is_counted: bool
    ) -> Record:
        uid, now = f"{daemonset.uid}/{node.uid}", self._ledger.now
        known = self._placements.get(uid)
        before = known.values if known else None
        values, excluded_by, due = place(template, node, site.pods.get(node.name, ()), before, now)
        if before and is_counted:
            site.tally.add(before, -1)
        site.tally.add(values)
        if due and (due, daemonset.uid, node.name) not in self._timed:
            self._timed.add((due, daemonset.uid, node.name))
            heapq.heappush(self._timers, (due, daemonset.uid, node.name))
        is_required = bool(excluded_by) and self._is_required(daemonset, node)
        if is_required or values.lostTo or (values.reason and values.state != Placed.EXCLUDED):
            is_unbroken = values == before and self.interval(daemonset.namespace)
            since = self._ledger.unchanged_since(PLACEMENT_RESOURCE, uid) if is_unbroken else now
            site.findings[node.name] = Finding(values, excluded_by, node, is_required, since)
            self.changed.add(daemonset.uid)
        elif site.findings.pop(node.name, None):
            self.changed.add(daemonset.uid)
        if known and values == before:
            return known
        return Record(
            known.uid if known else uid, daemonset.namespace, daemonset.name, values, None, node.name
        )

    def _is_required(self, daemonset: Record, node: Record) -> bool:
        return any(
            rule.names(daemonset.namespace, daemonset.name) and rule.selects(node.facts.labels)
            for rule in self._rules.require
        )

    def _coverage(self, site: Site, daemonset: Record) -> Record:
        known = self._ledger.records[COVERAGE_RESOURCE].get(daemonset.uid)
        now = self._ledger.now
        since = (
            self._ledger.unchanged_since(COVERAGE_RESOURCE, daemonset.uid)
            if self.interval(daemonset.namespace)
            else now
        )
        values = site.coverage(daemonset, known and known.values, since, self._rules.stale_after, now)
        if site.differs_since is not None and not values.stale:
            self._differing.add(daemonset.uid)
        if not known or known.values != values:
            self.changed.add(daemonset.uid)
        return Record(daemonset.uid, daemonset.namespace, daemonset.name, values)
