"""A CronJob missed a run, or a Job cannot start or runs far beyond its usual time."""

from collections.abc import Iterator

from kubelapse.base.times import MINUTE
from kubelapse.derive.jobs.tracker import TROUBLES, Trouble
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.rules.job_failed import group_of
from kubelapse.incidents.shared_causes import shared_key
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.jobs import MISSED, obstacle_of
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.job import BATCH
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload


def _late(record: Record[Trouble], _: Workload, __: ClusterView) -> Iterator[Signal]:
    workload, values, _failure, late = record.values
    if late and late.cause:
        held_by = late.obstacle
        yield Signal(
            late.cause,
            workload,
            values.labels,
            # One controller starts the runs of all.
            group=MISSED if late.cause.name == MISSED else group_of(record.values),
            shared=shared_key(held_by, obstacle_of(held_by), workload.namespace) if held_by else "",
            basis=BATCH.name,
            since=late.since,
        )


RULE = Rule(
    type="job_late",
    hold=10 * MINUTE,
    severity=Severity.WARNING,
    predicate="{is} late",
    brief="late run",
    raised_when="A CronJob missed a run, or a Job cannot start or runs far beyond its usual time",
    one_for_each="Shared cause. Otherwise, each CronJob or Job",
    checks=(check(TROUBLES, _late),),
    allows_breaks=True,
)
