"""Chart builders: frames in, Plotly figures out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo
from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go

from kubelapse.dashboard import palette
from kubelapse.model.fields import Field
from kubelapse.model.rows import Span
from kubelapse.model.times import to_datetime

_MOST_TICKS = 5
_LABELLED_GAP_SHARE = 0.08


class Line(NamedTuple):
    """Counters are often equal, so lines differ in width and dash as well as colour."""

    field: Field
    color: str
    width: float = 2
    dash: str = "solid"


@dataclass(frozen=True)
class TimeAxis:
    """Plotly knows no time zones. One offset for the whole axis keeps a repeated hour from folding back."""

    span: Span
    gaps: Sequence[Span]
    zone: tzinfo

    @property
    def offset(self) -> timezone:
        return timezone(to_datetime(self.span.end, self.zone).utcoffset() or pd.Timedelta(0))

    def at(self, moment: int) -> datetime:
        return to_datetime(moment, self.offset).replace(tzinfo=None)


def steps(frame: pd.DataFrame, column: str, end: int) -> tuple[list[int], list[int | None]]:
    """Points for a step line that runs up to a gap or a deletion, and stops there."""
    times: list[int] = []
    values: list[int | None] = []
    for _, life in frame.groupby("uid", sort=False):
        last = None
        moments = life["time"].dt.as_unit("ms").astype("int64")
        for moment, cell in zip([*moments, end], [*life[column], None], strict=True):
            value = None if cell is None or pd.isna(cell) else int(cell)
            if value is None and last is not None:
                times.append(moment)
                values.append(last)
            if value != last:
                times.append(moment)
                values.append(value)
            last = value
    return times, values


def step_chart(frame: pd.DataFrame, lines: Sequence[Line], axis: TimeAxis, height: int) -> Any:
    figure = go.Figure()
    highest = 1
    for line in lines:
        times, values = steps(frame, line.field.name, axis.span.end)
        if not times:
            continue
        highest = max(highest, *(value or 0 for value in values))
        figure.add_scatter(
            x=[axis.at(moment) for moment in times],
            y=values,
            name=line.field.label,
            mode="lines",
            line={
                "shape": "hv",
                "color": line.color,
                "width": line.width,
                "dash": line.dash,
                "simplify": False,
            },
            connectgaps=False,
        )
    figure.update_layout(
        height=height,
        margin={"l": 48, "r": 8, "t": 28, "b": 8},
        hovermode="x unified",
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        shapes=[_shade(axis, gap) for gap in axis.gaps],
        xaxis={"type": "date", "range": [axis.at(moment) for moment in axis.span], "fixedrange": True},
        yaxis={
            "range": [-0.04 * highest, 1.08 * highest],
            "dtick": _whole_step(highest),
            "tickformat": ",d",
            "fixedrange": True,
        },
    )
    return figure


def _whole_step(highest: int) -> int:
    magnitude = 10 ** max(math.floor(math.log10(highest / _MOST_TICKS)), 0)
    return int(next(step * magnitude for step in (1, 2, 5, 10) if highest <= step * magnitude * _MOST_TICKS))


def _shade(axis: TimeAxis, gap: Span) -> dict[str, Any]:
    is_wide = gap.end - gap.start > _LABELLED_GAP_SHARE * (axis.span.end - axis.span.start)
    return {
        "type": "rect",
        "x0": axis.at(gap.start),
        "x1": axis.at(gap.end),
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "layer": "below",
        "fillcolor": palette.UNOBSERVED,
        # The outline keeps a gap of a second visible in a week.
        "line": {"width": 1, "color": palette.UNOBSERVED},
        "name": "Not observed",
        "showlegend": gap == axis.gaps[0],
        "label": {"text": "not observed" if is_wide else "", "font": {"color": palette.MUTED}},
    }
