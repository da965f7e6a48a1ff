"""Workloads of every kind whose pods follow the test kubelet's model, on the stage's clock."""

from dataclasses import dataclass, field

import msgspec

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import Requirement
from kubelapse.base.times import MINUTE, SECOND
from kubelapse.collectors import builtin_scales
from kubelapse.collectors.events import WARNINGS, decode_event
from kubelapse.collectors.pods import decode_pod
from kubelapse.collectors.replicasets import Link
from kubelapse.history.incidents.incident_history import incidents_during
from kubelapse.history.workloads.status import status_report
from kubelapse.kube.objects.team_annotations import TeamAnnotations, annotated
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.conditions import CollectorCondition, ConditionState
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.pipeline.observations import Changed, Deleted, Listed, Reported, WatchStarted
from kubelapse.model.records import Record, Resource, Scope
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.reader import Reader
from tests.cluster import container_reports
from tests.cluster.containers import Container, Program
from tests.stage import SCOPE, START, daemonset
from tests.world import NODES, POD_SCOPE, deployment, everything, node

_REPLICASETS = Scope(builtin_scales.REPLICASETS)
SCOPES = {
    "DaemonSet": SCOPE,
    **{resource.kind: Scope(resource) for resource in builtin_scales.BUILT_IN_KINDS},
    "Pool": Scope(Resource("scales", "example.com", "Pool", "pools")),
}
_NODES = [node(f"node-{number}", place=str(number)) for number in range(5)]
_STEP = 5 * SECOND


@dataclass
class Simulated:
    """`programs` says, for each pod, what it runs from which minute on. Before that it works."""

    kind: str
    name: str
    programs: list[dict[float, Program]]
    # The minute at which its template changes.
    rolled_at: float | None = None
    annotations: TeamAnnotations | None = None
    _containers: list = field(init=False, repr=False)

    def __post_init__(self):
        self._containers = [
            [
                Container(program, START + int(minute * MINUTE))
                for minute, program in ({-60: Program()} | own).items()
            ]
            for own in self.programs
        ]

    def containers_at(self, time):
        """Each new program is a new pod."""
        return [[one for one in own if one.began <= time][-1] for own in self._containers]

    def ready_at(self, time):
        return sum(container.state_at(time).is_ready for container in self.containers_at(time))

    def objects_at(self, time):
        """(scope, record) for the workload as a running controller reports it, and for all below it."""
        uid, wanted, ready = f"uid-{self.name}", len(self.programs), self.ready_at(time)
        owner, record = uid, deployment(self.name, ready, wanted)
        if self.kind == "DaemonSet":
            selects = daemonset(self.name, ready, wanted)
            rules = selects.facts.rules._replace(node_selector=(_among(wanted),))
            record = msgspec.structs.replace(selects, facts=selects.facts._replace(rules=rules))
        elif self.kind == "Pool":
            record = Record(uid, "ns", self.name, ScaleValues(wanted, wanted))
        elif self.kind == "ReplicaSet":
            record = msgspec.structs.replace(record, facts=Link("", "", 0))
        elif self.kind == "Deployment":
            owner = f"set-{uid}"
            yield _REPLICASETS, Record(owner, "ns", f"{self.name}-set", None, Link(uid, "", 0))
        yield SCOPES[self.kind], annotated(self._rolled(record, time), self.annotations)
        for number, container in enumerate(self.containers_at(time)):
            pod = self._pod(number, container, owner)
            pod["status"] = container_reports.pod_status(container, pod, time)
            yield POD_SCOPE, decode_pod(_raw(pod))
            events = (decode_event(_raw(event)) for event in container_reports.events(container, pod, time))
            yield from ((Scope(WARNINGS), event) for event in events if event)

    def _rolled(self, record, time):
        if self.rolled_at is None or time < (began := START + self.rolled_at * MINUTE):
            return record
        field = "updatedNumberScheduled" if self.kind == "DaemonSet" else "updatedReplicas"
        updated = {field: sum(container.began >= began for container in self.containers_at(time))}
        values = record.values._replace(template="new", generation=2, observedGeneration=2, **updated)
        return msgspec.structs.replace(record, values=values)

    def _pod(self, number, container, owner):
        kind = "ReplicaSet" if self.kind == "Deployment" else self.kind
        return {
            "metadata": {
                "uid": f"{self.name}-{number}-{container.began}",
                "name": f"{self.name}-{number}",
                "namespace": "ns",
                "creationTimestamp": container_reports.timestamp(container.began),
                "labels": {"pod-template-generation": "1"},
                "ownerReferences": [
                    {"apiVersion": "apps/v1", "kind": kind, "uid": owner, "controller": True}
                ],
            },
            "spec": {
                "nodeName": f"node-{number}",
                "containers": [{"name": "main", "image": f"{self.name}:1"}],
            },
        }


def _among(count):
    return Requirement("place", "In", tuple(map(str, range(count))))


def _raw(value):
    return msgspec.Raw(msgspec.json.encode(value))


class Simulation:
    """`every` is the minutes between polls from cron. Without it, one collector runs and watches."""

    def __init__(self, stage, workloads, every=None, sees_pods=True):
        self.stage, self.workloads, self._every, self.sees_pods = stage, workloads, every, sees_pods
        self._time, self._known, self._cached = 0, None, {}

    def run_to(self, minutes):
        while self._time <= minutes * MINUTE:
            now = self.stage.at(self._time).clock()
            if self._every:
                self.stage.restart().apply(*self._lists(now)).stop()
            else:
                self._watch(now)
            self._time += self._every * MINUTE if self._every else _STEP
        self.stage.clock.now += SECOND
        if not self._every:
            self.stage.apply()
        return self

    @property
    def reader(self):
        return Reader(self.stage.store, FULL_ACCESS, self.stage.clock)

    def incidents(self, name=None):
        """Each so far, oldest first."""
        found = incidents_during(self.reader, EVERYTHING, Interval(START, self.stage.clock() + 1))
        own = [one.values for one in found if name is None or name in (w.name for w in one.values.affected)]
        return sorted(own, key=lambda values: values.opened)

    def status(self, name):
        found = status_report(self.reader, EVERYTHING, self.stage.clock(), False).workloads
        return next(status for status in found if status.row.workload.name == name)

    def _objects(self, now):
        found = {}
        for workload in self.workloads:
            until, own = self._cached.get(workload.name, (0, ()))
            if now >= until:
                later = (one.began for each in workload._containers for one in each if one.began > now)
                until = min([*later, *(one.next_change(now) for one in workload.containers_at(now))])
                own = list(workload.objects_at(now))
                self._cached[workload.name] = until, own
            found |= {(scope, record.uid): record for scope, record in own if self._may_see(scope)}
        return found

    def _may_see(self, scope):
        return self.sees_pods or scope != POD_SCOPE

    def _lists(self, now):
        lists = {scope: [] for scope in (*everything(), *SCOPES.values())} | {NODES: _NODES}
        for (scope, _), record in self._objects(now).items():
            lists[scope].append(record)
        refusal = CollectorCondition(POD_SCOPE, ConditionState.NOT_PERMITTED, "forbidden")
        return [
            Listed(now, scope, records, 2 * (self._every or 1) * MINUTE)
            if self._may_see(scope)
            else Reported(now, refusal)
            for scope, records in lists.items()
        ]

    def _watch(self, now):
        before, self._known = self._known, self._objects(now)
        if before is None:
            lists = self._lists(now)
            self.stage.apply(
                *lists, *(WatchStarted(now, one.scope) for one in lists if isinstance(one, Listed))
            )
            return
        for scope, uid in before.keys() - self._known.keys():
            self.stage.pipeline.apply_and_derive(Deleted(now, scope, uid))
        for key, record in self._known.items():
            if before.get(key) != record:
                self.stage.pipeline.apply_and_derive(Changed(now, key[0], record))
        self.stage.pipeline.pass_time(now)
