"""Jobs, CronJobs and their pods as the API server sends them, on the stage's clock."""

import msgspec

from kubelapse.base.intervals import Interval
from kubelapse.base.times import MINUTE, format_time
from kubelapse.collectors.builtin_scales import REPLICASETS
from kubelapse.collectors.jobs import CRON_JOB_OBJECTS, JOB_OBJECTS, decode_cron_job, decode_job
from kubelapse.collectors.pods import decode_pod
from kubelapse.history.incidents.incident_history import incidents_during
from kubelapse.history.workloads.status import status_report
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.pipeline.observations import Listed, WatchEnded, WatchStarted
from kubelapse.model.records import Scope
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.reader import Reader
from tests.cluster import objects
from tests.stage import START
from tests.world import NODES, POD_SCOPE, everything

JOBS, CRON_JOBS = Scope(JOB_OBJECTS), Scope(CRON_JOB_OBJECTS)
HOURS, DAYS = 60, 24 * 60


def time(minutes):
    """Times in these tests are minutes since the stage's start, which is midnight on a Sunday."""
    return None if minutes is None else format_time(START + int(minutes * MINUTE))


def _decoded(decode, name, spec, status, **metadata):
    metadata = {"uid": f"uid-{name}", "name": name, "namespace": "ns"} | metadata
    return decode(msgspec.Raw(msgspec.json.encode({"metadata": metadata, "spec": spec, "status": status})))


def _owned_by(kind, name, version="batch/v1"):
    return [{"apiVersion": version, "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}]


def cron_job(
    schedule="0 3 * * *", last=None, success=None, active=False, edited=-30 * DAYS, name="backup", **spec
):
    spec = {"schedule": schedule, "jobTemplate": {"spec": objects.job_spec(name)}} | spec
    status = {"lastScheduleTime": time(last), "lastSuccessfulTime": time(success), "active": [{}] * active}
    managers = [{"time": time(edited)}, {"time": time(last), "subresource": "status"}]
    return _decoded(
        decode_cron_job, name, spec, status, creationTimestamp=time(edited), managedFields=managers
    )


def job(began, succeeded=None, failed=None, of="backup", name=None, counts=None, **spec):
    status, reason = {"startTime": time(began)} | (counts or {"active": 1}), "BackoffLimitExceeded"
    if (end := failed if succeeded is None else succeeded) is not None:
        type = "Failed" if succeeded is None else "Complete"
        status["conditions"] = [
            {"type": type, "status": "True", "reason": reason, "lastTransitionTime": time(end)}
        ]
    name, owners = name or f"{of}-{29_540_000 + int(began)}", of and _owned_by("CronJob", of)
    return _decoded(decode_job, name, objects.job_spec(name, **spec), status, ownerReferences=owners)


def pod(of, status, created=0, name=None, owner=None):
    """`of` is a Job. Without one, `owner` is a kind and a name, or nothing."""
    owners = _owned_by("Job", of.name) if of else owner and _owned_by(*owner, "v1")
    spec = {"nodeName": "node", "containers": objects.containers("app:1")}
    name = name or f"{of.name}-pod"
    return _decoded(decode_pod, name, spec, status, ownerReferences=owners, creationTimestamp=time(created))


class Calendar:
    def __init__(self, stage):
        self.stage, self._scopes = stage, [*everything(), Scope(REPLICASETS), JOBS, CRON_JOBS]

    def poll(self, cron_jobs=(), jobs=(), pods=(), nodes=(), valid_for=10):
        lists = everything(nodes=nodes) | {
            JOBS: jobs,
            CRON_JOBS: cron_jobs,
            POD_SCOPE: pods,
            Scope(REPLICASETS): (),
        }
        now = self.stage.clock()
        self.stage.apply(*(Listed(now, scope, list(own), valid_for * MINUTE) for scope, own in lists.items()))
        return self

    def watch(self, *lists, **named):
        self.poll(*lists, **named).stage.apply(
            *(WatchStarted(self.stage.clock(), scope) for scope in self._scopes)
        )
        return self

    def restart(self, at):
        self.stage.apply(*(WatchEnded(self.stage.clock(), scope) for scope in self._scopes))
        self.stage.stop().at(int(at * MINUTE)).restart()
        return self

    def change(self, *records):
        for record in records:
            self.stage.change(record, scope=self._scope_of(record))
        return self

    def delete(self, *records):
        for record in records:
            self.stage.delete(record.uid, self._scope_of(record))
        return self

    def _scope_of(self, record):
        names = {"Job": JOBS, "CronJob": CRON_JOBS, "Pod": POD_SCOPE, "NodeValues": NODES}
        return names[type(record.values).__name__]

    def until(self, minutes):
        stage = self.stage
        for offset in range(stage.clock() - stage.start, int(minutes * MINUTE), MINUTE):
            stage.pipeline.pass_time(stage.at(offset).clock())
        stage.at(int(minutes * MINUTE)).apply()
        return self

    @property
    def reader(self):
        self.stage.clock.now += 100
        self.stage.apply()
        return Reader(self.stage.store, FULL_ACCESS, self.stage.clock)

    def incidents(self):
        found = incidents_during(self.reader, EVERYTHING, Interval(0, self.stage.clock() + 1))
        own = (incident for incident in found if incident.values.type != "collection_down")
        return sorted(own, key=lambda incident: incident.values.opened)

    def open_types(self):
        return [incident.values.type for incident in self.incidents() if not incident.values.is_over]

    def health(self, name="backup"):
        found = status_report(self.reader, EVERYTHING, self.stage.clock(), False).workloads
        return next(status.health for status in found if status.row.workload.name == name)
