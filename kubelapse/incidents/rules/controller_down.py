"""The built-in controllers have stopped acting on changes."""

from collections.abc import Iterator

from kubelapse.base.times import MINUTE
from kubelapse.derive.controllers import NEGLECTED, Neglect
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.shared_causes import CONTROLLERS_DOWN
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import NOT_COUNTED, NOT_TAKEN_UP
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload


def _neglected(record: Record[Neglect], _: Workload, __: ClusterView) -> Iterator[Signal]:
    workload, labels, is_edited, since, has_company = record.values
    yield Signal(
        NOT_TAKEN_UP if is_edited else NOT_COUNTED,
        workload,
        labels,
        is_critical=has_company,
        shared=CONTROLLERS_DOWN,
        basis=SCALES.name,
        since=since,
    )


RULE = Rule(
    type="controller_down",
    hold=5 * MINUTE,
    severity=Severity.WARNING,
    predicate="{is} held up",
    brief="controllers stopped",
    raised_when="A change of a workload or of its pods is not acted on, and no controller acts on anything "
    "else. Critical if several workloads wait",
    one_for_each="Cluster",
    checks=(check(NEGLECTED, _neglected),),
)
