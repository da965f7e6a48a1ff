"""Jobs and CronJobs. `derive/jobs` makes the stored rows from them."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Raw, Struct, field

from kubelapse.base.sharing import intern
from kubelapse.base.times import SECOND
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import Metadata, moment, no_template
from kubelapse.kube.objects.requests import images_and_requests
from kubelapse.kube.objects.team_annotations import AnnotatedMetadata, TeamAnnotations, annotated
from kubelapse.model.datasets.job import BatchValues, RunState
from kubelapse.model.records import Record, Resource


class Job(NamedTuple):
    # The uid of its CronJob, if it has one.
    cron_job: str
    # What is stored of it as a workload. None for a scheduled run, which is not one.
    own: BatchValues | None
    # It is never pending: only its pods can say that.
    state: RunState
    started: int
    finished: int | None
    reason: str | None
    has_had_pods: bool
    # By its own counts, which need no sight of its pods.
    is_active: bool
    succeeded: int
    # activeDeadlineSeconds, in ms.
    deadline: int


class CronJob(NamedTuple):
    own: BatchValues
    # When it was made, or someone last changed it.
    edited: int
    last_schedule: int
    last_success: int
    is_active: bool


JOB_OBJECTS: Resource[Job] = Resource("job objects", "batch", "Job", "jobs")
CRON_JOB_OBJECTS: Resource[CronJob] = Resource("cronjob objects", "batch", "CronJob", "cronjobs")


class _Annotations(TeamAnnotations):
    # `kubectl create job --from` sets it.
    instantiate: str = field(default="", name="cronjob.kubernetes.io/instantiate")


class _JobMetadata(Metadata):
    annotations: _Annotations | None = None


class _JobSpec(Struct):
    template: Raw = field(default_factory=no_template)
    suspend: bool = False
    parallelism: int = 1
    activeDeadlineSeconds: int = 0


class _Condition(Struct):
    type: str = ""
    status: str = ""
    reason: str | None = None
    lastTransitionTime: datetime | None = None


class _JobStatus(Struct):
    conditions: list[_Condition] | None = None
    startTime: datetime | None = None
    completionTime: datetime | None = None
    active: int = 0
    failed: int = 0
    succeeded: int = 0
    terminating: int = 0
    # A pod is here, and in no count, for a moment after it has ended.
    uncountedTerminatedPods: dict[str, list[str]] | None = None


class _Job(Struct):
    metadata: _JobMetadata
    spec: _JobSpec
    status: _JobStatus = field(default_factory=_JobStatus)


def decode_job(raw: Raw) -> Record[Job]:
    job = decode(raw, _Job)
    metadata, spec, status = job.metadata, job.spec, job.status
    owner = metadata.controller
    cron_job = owner.uid if owner and (owner.apiVersion, owner.kind) == ("batch/v1", "CronJob") else ""
    # With no parallelism, it is paused as well.
    own, is_paused = None, spec.suspend or not spec.parallelism
    if not cron_job or (metadata.annotations and metadata.annotations.instantiate):
        images = intern(images_and_requests(spec.template)[0])
        own = BatchValues(
            suspend=is_paused, images=images, owner=metadata.owner_text, labels=metadata.labels_text
        )
    true = {condition.type: condition for condition in status.conditions or () if condition.status == "True"}
    started = moment(status.startTime or metadata.creationTimestamp) or 0
    state, finished, reason = RunState.SUSPENDED if is_paused else RunState.RUNNING, None, None
    # FailureTarget is final too, and comes before the pods have stopped, which on a dead node they never do.
    if failed := true.get("FailureTarget") or true.get("Failed"):
        state, finished, reason = RunState.FAILED, moment(failed.lastTransitionTime) or started, failed.reason
    elif complete := true.get("Complete"):
        state = RunState.SUCCEEDED
        finished = moment(status.completionTime or complete.lastTransitionTime) or started
    has_had_pods = any(
        (status.active, status.failed, status.succeeded, status.terminating, status.uncountedTerminatedPods)
    )
    counts = has_had_pods, bool(status.active), status.succeeded
    deadline = spec.activeDeadlineSeconds * SECOND
    values = Job(intern(cron_job), own, state, started, finished, reason, *counts, deadline)
    return annotated(metadata.record(values), metadata.annotations if own else None)


class _Manager(Struct):
    time: datetime | None = None
    subresource: str = ""


class _CronMetadata(AnnotatedMetadata):
    managedFields: list[_Manager] | None = None


class _JobTemplate(Struct):
    spec: _JobSpec = field(default_factory=_JobSpec)


class _CronSpec(Struct):
    schedule: str
    jobTemplate: _JobTemplate
    timeZone: str | None = None
    suspend: bool = False
    concurrencyPolicy: str = "Allow"
    startingDeadlineSeconds: int | None = None


class _CronStatus(Struct):
    active: list[Raw] | None = None
    lastScheduleTime: datetime | None = None
    lastSuccessfulTime: datetime | None = None


class _CronJob(Struct):
    metadata: _CronMetadata
    spec: _CronSpec
    status: _CronStatus = field(default_factory=_CronStatus)


def decode_cron_job(raw: Raw) -> Record[CronJob]:
    cron_job = decode(raw, _CronJob)
    metadata, spec, status = cron_job.metadata, cron_job.spec, cron_job.status
    own = BatchValues(
        schedule=spec.schedule,
        timeZone=spec.timeZone,
        # The controller starts no run of one that is being deleted.
        suspend=spec.suspend or metadata.deletionTimestamp is not None,
        concurrencyPolicy=spec.concurrencyPolicy,
        startingDeadlineSeconds=spec.startingDeadlineSeconds,
        images=images_and_requests(spec.jobTemplate.spec.template)[0],
        owner=metadata.owner_text,
        labels=metadata.labels_text,
    )
    edits = [moment(manager.time) or 0 for manager in metadata.managedFields or () if not manager.subresource]
    scheduled, succeeded = (
        moment(time) or 0 for time in (status.lastScheduleTime, status.lastSuccessfulTime)
    )
    edited = max(edits, default=0 if scheduled else moment(metadata.creationTimestamp) or 0)
    values = CronJob(own, edited, scheduled, succeeded, bool(status.active))
    return annotated(metadata.record(values), metadata.annotations)


COLLECTORS: list[Collector] = [
    Collector(JOB_OBJECTS, "v1", decode_job),
    Collector(CRON_JOB_OBJECTS, "v1", decode_cron_job),
]
