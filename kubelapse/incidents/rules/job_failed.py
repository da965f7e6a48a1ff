"""A Job has failed for good."""

from collections.abc import Iterator

from kubelapse.base.times import MINUTE
from kubelapse.derive.jobs.tracker import TROUBLES, Trouble
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.job import BATCH
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload


def group_of(trouble: Trouble) -> str | None:
    """An operator can make any number of Jobs for one purpose."""
    values = trouble.values
    return f"{trouble.workload.namespace}/{values.owner}" if values.owner and not values.schedule else None


def _failed(record: Record[Trouble], _: Workload, __: ClusterView) -> Iterator[Signal]:
    workload, values, cause, _late = record.values
    if cause:
        group = group_of(record.values)
        yield Signal(cause, workload, values.labels, group=group, basis=BATCH.name, since=values.since)


RULE = Rule(
    type="job_failed",
    hold=MINUTE,
    severity=Severity.WARNING,
    predicate="{has} failed",
    brief="failed run",
    raised_when="A Job has failed for good. A CronJob's stays open until its next success",
    one_for_each="CronJob. Otherwise, each Job or the resource that owns it",
    checks=(check(TROUBLES, _failed),),
)
