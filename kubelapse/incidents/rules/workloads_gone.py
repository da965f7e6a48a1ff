"""A required workload is absent or at zero, or most of the cluster's workloads have been deleted."""

from collections.abc import Iterator

from kubelapse.base.times import MINUTE
from kubelapse.derive.gone import GONE, TYPE, Gone
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import MassDeletion
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload


def _gone(record: Record[Gone], _: Workload, __: ClusterView) -> Iterator[Signal]:
    workload, labels, cause, since = record.values
    group = "deleted together" if isinstance(cause, MassDeletion) else workload.path
    yield Signal(cause, workload, labels, group=group, since=since)


RULE = Rule(
    type=TYPE,
    hold=2 * MINUTE,
    severity=Severity.CRITICAL,
    predicate="{is} down",
    is_shortage=True,
    brief="workloads gone",
    raised_when="A required workload is absent or at zero. Or most of the workloads that had worked, and at "
    "least 3, are deleted within 10 minutes",
    one_for_each="Required workload. Deleted ones share one",
    checks=(check(GONE, _gone),),
)
