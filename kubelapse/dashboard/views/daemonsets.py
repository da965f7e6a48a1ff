"""DaemonSets and their counters."""

from kubelapse.dashboard import palette
from kubelapse.dashboard.charts import Line
from kubelapse.dashboard.detail import Browser, Chart
from kubelapse.model.daemonset import DAEMONSETS

_FIELDS = DAEMONSETS.fields
_COUNTERS = (
    Line(_FIELDS["desiredNumberScheduled"], palette.WANTED, width=9),
    Line(_FIELDS["currentNumberScheduled"], palette.EXISTING, width=5),
    Line(_FIELDS["numberReady"], palette.READY, width=2.5),
    Line(_FIELDS["numberAvailable"], palette.AVAILABLE, dash="dash"),
    Line(_FIELDS["updatedNumberScheduled"], palette.UPDATED, dash="dot"),
)
_MISSCHEDULED = Line(_FIELDS["numberMisscheduled"], palette.MISSCHEDULED, width=2.5)

draw = Browser(
    DAEMONSETS,
    noun="DaemonSet",
    key="daemonset",
    columns=[line.field.name for line in (*_COUNTERS, _MISSCHEDULED)],
    facts=("images", "updateStrategy", "owner"),
    # On an axis of its own, one misscheduled node shows beside thousands of desired ones.
    charts=(Chart("Nodes", _COUNTERS, 280), Chart("Misscheduled nodes", [_MISSCHEDULED], 140)),
).draw
