"""Everything that can be scaled: wanted against actual replicas."""

from kubelapse.dashboard import palette
from kubelapse.dashboard.charts import Line
from kubelapse.dashboard.detail import Browser, Chart
from kubelapse.model.scale import SCALES

_REPLICAS = (
    Line(SCALES.fields["specReplicas"], palette.WANTED, width=9),
    Line(SCALES.fields["statusReplicas"], palette.EXISTING, width=4),
    Line(SCALES.fields["readyReplicas"], palette.READY),
)

draw = Browser(
    SCALES,
    noun="scalable workload",
    key="workload",
    columns=[*(line.field.name for line in _REPLICAS), "scaledBy"],
    facts=("selector", "owner", "images"),
    charts=(Chart("Replicas", _REPLICAS, 340),),
).draw
