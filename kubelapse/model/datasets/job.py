"""What is recorded of Jobs and CronJobs: each as a workload, and each run."""

from enum import StrEnum
from typing import Annotated as A
from typing import NamedTuple

from kubelapse.model.datasets.fields import About, Dataset

Text = str | None


class RunState(StrEnum):
    FAILED = "failed"
    PENDING = "pending"
    RUNNING = "running"
    SUSPENDED = "suspended"
    SUCCEEDED = "succeeded"


# Of a CronJob whose last run went away without our seeing it end.
UNKNOWN_OUTCOME = "unknown"


class RunValues(NamedTuple):
    cronJob: A[Text, About("CronJob", "Empty for a Job of its own.")]
    state: A[str, About("State", "pending (its pods cannot start), running, suspended, succeeded or failed.")]
    started: A[int, About("Started", "By the cluster's clock.", is_time=True, is_drifting=True)]
    finished: A[int | None, About("Finished", "By the cluster's clock.", is_time=True)]
    reason: A[Text, About("Reason", "The Job's own if it has failed. Before that, a pod's.")]
    detail: A[Text, About("Detail", "What its pods say.")]
    labels: A[str, About("Labels", "JSON object of the workload's labels.", is_internal=True)]

    @property
    def length(self) -> int | None:
        return None if self.finished is None else max(self.finished - self.started, 0)


JOBS = Dataset(
    "jobs",
    "Each run of a CronJob, and each Job of its own. `deleted` says that the Job was cleaned up.",
    RunValues,
    identity=("cluster", "namespace", "name", "uid"),
)


class BatchValues(NamedTuple):
    schedule: A[Text, About("Schedule", "Empty for a Job.")] = None
    timeZone: A[Text, About("Time zone", "Empty if the controller's own applies.")] = None
    suspend: A[bool, About("Suspended", "Whether it is.")] = False
    concurrencyPolicy: A[Text, About("Concurrency policy", "Allow, Forbid or Replace.")] = None
    startingDeadlineSeconds: A[int | None, About("Starting deadline", "How late a run may start.")] = None
    images: A[Text, About("Images", "JSON array of the template's images.")] = None
    owner: A[Text, About("Owner", "The controlling owner, as Kind/name.")] = None
    outcome: A[
        Text,
        About(
            "Outcome",
            "A Job's state. For a CronJob, how its last run ended: succeeded, failed or unknown. "
            "Empty if none has.",
        ),
    ] = None
    since: A[
        int | None, About("Since", "When the first run in a row with that outcome ended.", is_time=True)
    ] = None
    reason: A[Text, About("Reason", "Why the last run failed.")] = None
    detail: A[Text, About("Detail", "What that run's pods said.")] = None
    lastSuccess: A[int | None, About("Last success", "Only while it is failing.", is_time=True)] = None
    late: A[Text, About("Late", "Missed, CannotStart or Overrun.")] = None
    lateDetail: A[Text, About("Why late", "In words.")] = None
    labels: A[str, About("Labels", "JSON object of the object's own labels.")] = "{}"


BATCH = Dataset(
    "batch",
    "Each CronJob, and each Job that is not a scheduled run of one. A run that changes nothing adds no row.",
    BatchValues,
    identity=("cluster", "namespace", "apiGroup", "kind", "name", "uid"),
)
