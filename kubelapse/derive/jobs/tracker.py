"""The `jobs` and `batch` datasets, and what is wrong with each Job or CronJob."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from kubelapse.base.times import FOREVER, MINUTE
from kubelapse.collectors.events import WARNINGS, FailedCreate
from kubelapse.collectors.jobs import CRON_JOB_OBJECTS, JOB_OBJECTS, Job
from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.collectors.pods import POD_OBJECTS
from kubelapse.collectors.storage import STORAGE
from kubelapse.derive.deriver import DerivedIntervals, observed_together, scope_among
from kubelapse.derive.jobs import lateness, outcomes
from kubelapse.derive.jobs.lateness import Lateness
from kubelapse.derive.jobs.runs import Run, judge
from kubelapse.derive.notes import Notes, Pace
from kubelapse.derive.pending.explainer import PENDING, awaited_for_pending
from kubelapse.derive.pod_warnings import POD_WARNINGS, explained
from kubelapse.derive.timers import Timers
from kubelapse.model.causes.causes import Worded
from kubelapse.model.causes.jobs import failure, gist_of
from kubelapse.model.datasets.job import BATCH, JOBS, BatchValues, RunState, RunValues
from kubelapse.model.datasets.pod import pod_key
from kubelapse.model.pipeline.changes import CLOCK, ChangeSet, Put, Remove, Replace, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.pipeline.policy import IncidentPolicy
from kubelapse.model.records import Record, Resource, Scope
from kubelapse.model.workload import Workload


class Trouble(NamedTuple):
    workload: Workload
    values: BatchValues
    failure: Worded | None
    late: Lateness | None


# Under the uid of each workload that has any.
TROUBLES: Resource[Trouble] = Resource("job troubles", "", "", "")
# A Job can be cleaned up as it fails. Its failure stands for this much longer than the hold.
_LINGERING = 5 * MINUTE
# A Job with more pods than this is judged once for each commit, and not for each of their changes.
_MANY_PODS = 50


class _Kind:
    """The stored records of Jobs, or those of CronJobs. A run is kept under its workload's kind and name."""

    def __init__(self, state: ClusterView, *needed: Resource) -> None:
        self.needed = needed
        self.workloads: Resource[BatchValues] = Resource(BATCH.name, *needed[0][1:])
        self.runs: Resource[RunValues] = Resource(JOBS.name, *needed[0][1:])
        self.intervals = DerivedIntervals(state, self.workloads, self.runs)


class JobTracker:
    """Judges after each observation, since a Job can fail and be cleaned up between two commits."""

    reads = datasets_of(
        JOB_OBJECTS, CRON_JOB_OBJECTS, POD_OBJECTS, WARNINGS, POD_WARNINGS, PENDING, NODE_OBJECTS, *STORAGE
    ) | {CLOCK}

    def __init__(self, state: ClusterView, notes: Notes, policy: IncidentPolicy) -> None:
        self._state, self._paces, self._policy = state, notes.paces, policy
        self._jobs, self._cron_jobs = state.records(JOB_OBJECTS), state.records(CRON_JOB_OBJECTS)
        self._pods = state.records(POD_OBJECTS)
        self._own, self._scheduled = _Kind(state, JOB_OBJECTS), _Kind(state, CRON_JOB_OBJECTS, JOB_OBJECTS)
        for uid in self._paces.keys() - state.records(self._scheduled.workloads).keys():
            del self._paces[uid]
        # All of these are by a Job's or a CronJob's uid.
        self._members: dict[str, set[str]] = defaultdict(set)
        self._runs: dict[str, Run] = {}
        self._refusals: dict[str, FailedCreate] = {}
        self._idle_since: dict[str, int] = {}
        self._timers = Timers[tuple[str]]()
        self._next_looks: dict[str, int] = {}
        self._put_off: set[str] = set()
        # For each scope that is not watched: when it was last listed, and until when that counts.
        self._polls: dict[Scope, tuple[int, int]] = {}
        self._polled = FOREVER

    def adopt(self, policy: IncidentPolicy) -> None:
        self._policy = policy
        for uid in self._state.records(self._own.workloads):
            self._look_again(uid, self._state.now)

    def derive(self, changes: ChangeSet) -> list[Write]:
        if changes.resynced:
            self._note_polls()
        due = dict.fromkeys(self._affected(changes))
        if not (due or changes.resynced):
            return []
        writes, beginning = self._follow_intervals(changes)
        if beginning:
            due |= dict.fromkeys((*self._jobs, *self._cron_jobs))
        changed = [uid for uid in due if uid in self._jobs]
        due |= dict.fromkeys(filter(None, (self._jobs[uid].values.cron_job for uid in changed)))
        for uid in changed:
            self._judge(self._jobs[uid])
        made = [*self._removals(changes), *(write for uid in due for write in self._records(uid))]
        listed: dict[Scope, list[Record]] = {scope: [] for scope in beginning}
        for write in made:
            if isinstance(write, Put) and (
                scope := scope_among(self._state, listed, write.resource, write.record.namespace)
            ):
                listed[scope].append(write.record)
            else:
                writes.append(write)
        return [*(Replace(scope, records, beginning[scope]) for scope, records in listed.items()), *writes]

    def _affected(self, changes: ChangeSet) -> Iterator[str]:
        """Keeps the indexes, and gives the Jobs and CronJobs to judge again."""
        for uid in self._of_changed_pods(changes):
            if len(self._members.get(uid, ())) > _MANY_PODS:
                self._put_off.add(uid)
            else:
                yield uid
        for job in changes.of(JOB_OBJECTS):
            for record in filter(None, (job.before, job.after)):
                if record.values.cron_job:
                    yield self._file(record.values.cron_job, record.uid, record is job.after)
            yield job.record.uid
        for cron_job in changes.of(CRON_JOB_OBJECTS):
            yield cron_job.record.uid
            before, after = (record and record.values.own for record in (cron_job.before, cron_job.after))
            if before != after:
                yield from self._members.get(cron_job.record.uid, ())
        for event in changes.of(WARNINGS):
            if isinstance(refused := event.record.values, FailedCreate):
                yield from self._note_refusal(refused, bool(event.after))
        for gone in (*changes.of(JOB_OBJECTS), *changes.of(CRON_JOB_OBJECTS)):
            if not gone.after:
                self._refusals.pop(gone.record.uid, None)
        if CLOCK in changes.by_dataset or changes.resynced:
            put_off, self._put_off = self._put_off, set()
            yield from (*put_off, *(uid for (uid,) in self._timers.pop_due(self._now)))

    def _of_changed_pods(self, changes: ChangeSet) -> Iterator[str]:
        for pod in changes.of(POD_OBJECTS):
            if pod.record.values.origin.is_of_job:
                yield self._file(pod.record.values.origin.owner, pod.record.uid, bool(pod.after))
        for change in (*changes.of(POD_WARNINGS), *changes.of(PENDING)):
            if (found := self._pods.get(change.record.uid)) and found.values.origin.is_of_job:
                yield found.values.origin.owner

    def _file(self, owner: str, uid: str, is_there: bool) -> str:
        members = self._members[owner]
        (members.add if is_there else members.discard)(uid)
        if not members:
            del self._members[owner]
        return owner

    def _note_refusal(self, refused: FailedCreate, is_there: bool) -> Iterator[str]:
        known = self._refusals.get(refused.owner)
        if is_there and not (known and known.time > refused.time):
            self._refusals[refused.owner] = refused
            yield refused.owner
        elif known == refused and refused.owner not in self._jobs and refused.owner not in self._cron_jobs:
            del self._refusals[refused.owner]

    def _note_polls(self) -> None:
        """One namespace's list says nothing of another's, so the oldest counts."""
        state, before, self._polls = self._state, self._polls, {}
        for resource in self._scheduled.needed:
            for scope in (Scope(resource, name) for name in state.listed_namespaces(resource)):
                if (interval := state.interval(scope)) and interval.end != FOREVER:
                    listed, end = before.get(scope, (0, 0))
                    self._polls[scope] = listed if end == interval.end else state.now, interval.end
        self._polled = min((listed for listed, _ in self._polls.values()), default=FOREVER)

    @property
    def _now(self) -> int:
        """Between two polls, nothing shows that a run has not started or ended."""
        return min(self._state.now, self._polled)

    def _follow_intervals(self, changes: ChangeSet) -> tuple[list[Write], dict[Scope, int]]:
        state, writes, beginning = self._state, list[Write](), dict[Scope, int]()
        for kind in (self._own, self._scheduled) if changes.resynced else ():
            namespaces = {name for resource in kind.needed for name in state.listed_namespaces(resource)}
            awaited = (POD_OBJECTS, WARNINGS, NODE_OBJECTS, *awaited_for_pending(state))
            followed, begun = kind.intervals.follow(
                observed_together(state, namespaces, kind.needed, awaited)
            )
            writes += followed
            for name, until in begun.items():
                beginning |= {Scope(kind.workloads, name): until, Scope(kind.runs, name): until}
        return writes, beginning

    def _kind_of(self, job: Record[Job]) -> _Kind:
        return self._scheduled if job.values.cron_job else self._own

    def _judge(self, job: Record[Job]) -> None:
        state = self._state
        if not self._kind_of(job).intervals.includes(job.namespace):
            return
        stored = state.records(self._kind_of(job).runs).get(pod_key(job.uid, job.name))
        pods = [explained(self._pods[uid], state, None) for uid in self._members.get(job.uid, ())]
        if (refused := self._refusals.get(job.uid)) and any(
            pod.values.created > refused.time for pod in pods
        ):
            # A pod that succeeds is forgotten, and could not show this later.
            del self._refusals[job.uid]
        refused, before = self._refusals.get(job.uid), self._runs.get(job.uid)
        run = judge(job, pods, refused, before, stored.values if stored else None, self._now)
        self._runs[job.uid] = run
        self._look_again(job.uid, run.due)

    def _look_again(self, uid: str, due: int | None) -> None:
        """Each has one timer at most, or a CronJob's would pile up with every run."""
        waiting = self._next_looks.get(uid, 0)
        if due and due < FOREVER and not self._now < waiting <= due:
            self._next_looks[uid] = due
            self._timers.add(due, (uid,))

    def _removals(self, changes: ChangeSet) -> Iterator[Remove]:
        for change in changes.of(JOB_OBJECTS):
            before, after = (job and self._kind_of(job) for job in (change.before, change.after))
            if before and before is not after and before.intervals.includes(change.record.namespace):
                yield Remove(before.runs, pod_key(change.record.uid, change.record.name))

    def _records(self, uid: str) -> Iterator[Put | Remove]:
        if job := self._jobs.get(uid):
            yield from self._of_job(job)
        elif uid in self._cron_jobs:
            yield from self._of_cron_job(uid)
        else:
            yield from self._forget(uid)

    def _of_job(self, job: Record[Job]) -> Iterator[Put | Remove]:
        kind, run, own = self._kind_of(job), self._runs.get(job.uid), job.values.own
        if not run:
            return
        cron_job, key = self._cron_jobs.get(job.values.cron_job), pod_key(job.uid, job.name)
        if cron_job and kind.intervals.includes(job.namespace):
            values = run.values._replace(cronJob=cron_job.name, labels=cron_job.values.own.labels)
            yield Put(kind.runs, Record(key, job.namespace, cron_job.name, values))
        if not (own and self._own.intervals.includes(job.namespace)):
            return
        workload = Record(job.uid, job.namespace, job.name, outcomes.of_job(own, run))
        if kind is self._own:
            yield Put(kind.runs, Record(key, job.namespace, job.name, run.values._replace(labels=own.labels)))
        yield from self._judged(self._own, workload, [run], lateness.of_runs(workload, [run], Pace()))

    def _of_cron_job(self, uid: str) -> Iterator[Put | Remove]:
        record, kind, now = self._cron_jobs[uid], self._scheduled, self._now
        if not kind.intervals.includes(record.namespace):
            return
        cron_job, pace = record.values, self._paces.setdefault(uid, Pace())
        runs = [self._runs[job] for job in self._members.get(uid, ()) if job in self._runs]
        lateness.note_runs(
            pace, runs, cron_job.own.concurrencyPolicy == "Replace" and not cron_job.own.suspend
        )
        stored = self._state.records(kind.workloads).get(uid)
        values = outcomes.of_cron_job(
            cron_job, runs, stored.values if stored else BatchValues(), pace.last_success
        )
        workload = Record(uid, record.namespace, record.name, values)
        if cron_job.is_active:
            self._idle_since.pop(uid, None)
        idle_since = now if cron_job.is_active else self._idle_since.setdefault(uid, now)
        late = (
            *lateness.of_runs(workload, runs, pace),
            *lateness.of_schedule(workload, cron_job, runs, self._refusals.get(uid), idle_since, now),
        )
        yield from self._judged(kind, workload, runs, late)

    def _judged(
        self, kind: _Kind, workload: Record[BatchValues], runs: list[Run], found: Iterable[Lateness]
    ) -> Iterator[Put | Remove]:
        values, uid, now = workload.values, workload.uid, self._now
        found = [] if values.suspend else list(found)
        self._look_again(uid, min((late.since for late in found if late.since > now), default=None))
        late = next((late for late in found if late.cause and (late.obstacle or late.since <= now)), None)
        if late and late.cause:
            values = values._replace(late=late.cause.name, lateDetail=late.cause.words)
        yield Put(kind.workloads, replace(workload, values=values))
        failed = None
        if values.outcome == RunState.FAILED and not (values.schedule and values.suspend):
            last = outcomes.last_failure(runs, values)
            job, pod, causes = (last.name, last.pod, last.causes) if last else ("", "", ())
            pace = self._paces.get(uid, Pace())
            pace.gist = gist_of(causes) or pace.gist
            failed = failure(workload, job, pod, causes, pace.gist)
        if failed and kind is self._own:
            # No later run can mend it.
            accepted = (values.since or 0) + self._policy.accept_after
            self._look_again(uid, accepted if accepted > now else None)
            failed = failed if accepted > now else None
        # A run that was started by hand is told of as its CronJob's.
        if (failed or late) and not (kind is self._own and runs[0].job.cron_job):
            about = self._state.workload(kind.workloads, workload)
            yield Put(TROUBLES, Record(uid, workload.namespace, "", Trouble(about, values, failed, late)))
        elif uid in self._state.records(TROUBLES):
            yield Remove(TROUBLES, uid)

    def _forget(self, uid: str) -> Iterator[Put | Remove]:
        state = self._state
        for known in (self._runs, self._idle_since, self._next_looks):
            known.pop(uid, None)
        for kind in (self._own, self._scheduled):
            if (stored := state.records(kind.workloads).get(uid)) and kind.intervals.includes(
                stored.namespace
            ):
                self._paces.pop(uid, None)
                yield Remove(kind.workloads, uid)
        if not (record := state.records(TROUBLES).get(uid)):
            return
        trouble = record.values
        until = (trouble.values.since or 0) + self._policy.hold["job_failed"] + _LINGERING
        if trouble.failure and not trouble.values.schedule and until > self._now:
            self._timers.add(until, (uid,))
        else:
            yield Remove(TROUBLES, uid)
