"""Builds Plotly figures whose panels share one time axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from html import escape
from textwrap import shorten, wrap
from typing import NamedTuple, TypedDict

import pandas as pd

from kubelapse.dashboard import palette
from kubelapse.history.series import Series, runs, thinned, worst
from kubelapse.model.intervals import Interval
from kubelapse.model.times import from_datetime, to_datetime

_MOST_TICKS = 4
_LINE_BUCKETS = 600
_BAND_BUCKETS = 240
_BAND_HEIGHT = 20
_TITLE_HEIGHT = 30
_LOW_PANEL = 100
_MOST_GAPS = 200
_LONGEST_LABEL = 26

# A low and a high value for each stretch of time.
Band = Sequence[tuple[Interval, int, int]]


# Plotly's settings for one trace, axis or shape.
Options = dict[str, object]


class FigureDict(TypedDict):
    data: list[Options]
    layout: Options


@lru_cache(maxsize=256)
def literal(text: str) -> str:
    """The text, escaped and wrapped. Plotly would read some HTML in a label or in hover text."""
    return "<br>".join(escape(line, quote=False) for line in wrap(shorten(text, 400), 70))


class Line(NamedTuple):
    """How one counter is drawn. Counters are often equal, so width and dash differ as well as colour."""

    name: str
    color: str
    width: float = 2
    dash: str = "solid"
    fill: str | None = None


class Mark(NamedTuple):
    """A coloured bar in a lane. `word` is the state that colours it, and `text` shows on hover."""

    lane: str
    word: str
    span: Interval
    text: str


@dataclass(frozen=True)
class TimeAxis:
    """Converts times for Plotly, which has no time zones.

    The whole axis keeps one UTC offset, so that an hour which the clocks repeat does not fold back.
    """

    span: Interval
    zone: tzinfo

    @property
    def offset(self) -> timezone:
        return timezone(to_datetime(self.span.end, self.zone).utcoffset() or timedelta(0))

    def at(self, moments: Sequence[int]) -> list[str]:
        times = pd.to_datetime(list(moments), unit="ms") + self.offset.utcoffset(None)
        return list(times.to_numpy().astype("datetime64[ms]").astype(str).tolist())

    def moment(self, text: str) -> int:
        return from_datetime(datetime.fromisoformat(text).replace(tzinfo=self.offset))


def steps(series: Series[int], end: int) -> tuple[list[int], list[int | None]]:
    """Points for a step line that runs up to a gap or a deletion, and stops there."""
    times: list[int] = []
    values: list[int | None] = []
    last = None
    for moment, value in (*series, (end, None)):
        if value is None and last is not None:
            times.append(moment)
            values.append(last)
        if value != last:
            times.append(moment)
            values.append(value)
        last = value
    return times, values


class Chart:
    """One figure. Add its panels from the top down, then call `figure`."""

    def __init__(self, axis: TimeAxis) -> None:
        self.axis = axis
        self._traces: list[Options] = []
        self._panels: list[tuple[str, int, Options]] = []
        self._named: set[str] = set()

    def lines(
        self, title: str, lines: dict[Line, Series[int]], height: int, band: tuple[str, Band] = ("", ())
    ) -> None:
        """Adds a panel of step lines. `band` is a name and a range of values to shade behind them."""
        self._shade_values(*band)
        highest, span = max((1, *(high for *_, high in band[1]))), self.axis.span
        for line, series in lines.items():
            times, values = steps(thinned(series, span, _LINE_BUCKETS), span.end)
            if times:
                highest = max(highest, *(value or 0 for value in values))
                style = {
                    "shape": "hv",
                    "color": line.color,
                    "width": line.width,
                    "dash": line.dash,
                    "simplify": False,
                }
                hover = f"%{{x|%b %d %H:%M:%S}}<br>{line.name}: %{{y:,d}}<extra></extra>"
                self._add(
                    "scatter",
                    line.name,
                    x=self.axis.at(times),
                    y=values,
                    mode="lines",
                    line=style,
                    hovertemplate=hover,
                )
        scale = {
            "range": [-0.06 * highest, 1.1 * highest],
            "dtick": _whole_step(highest, height),
            "tickformat": ",d",
        }
        self._panels.append((title, height, scale))

    def _shade_values(self, name: str, band: Band) -> None:
        times: list[int] = []
        values: list[int | None] = []
        for span, low, high in band:
            if times and (times[-3], values[-6:-4]) == (span.start, [low, high]):
                span = Interval(times[-1], span.end)
                del times[-6:], values[-6:]
            times += [span.start, span.start, span.end, span.end, span.start, span.start]
            values += [low, high, high, low, low, None]
        if times:
            self._add(
                "scatter",
                name,
                x=self.axis.at(times),
                y=values,
                mode="lines",
                hoverinfo="skip",
                fill="toself",
                fillcolor=palette.VALUE_RANGE,
                line={"width": 0},
            )

    def states(self, title: str, lanes: dict[str, Series[str]], order: Sequence[str]) -> None:
        """A lane of states for each name. Where several share a pixel, the first in `order` shows."""
        marks = [
            Mark(lane, str(word), span, str(word))
            for lane, series in lanes.items()
            for span, word in runs(worst(series, self.axis.span, _BAND_BUCKETS, order.index), self.axis.span)
        ]
        self.marks(title, list(lanes), sorted(marks, key=lambda mark: order.index(mark.word)), in_legend=True)

    def marks(self, title: str, lanes: Sequence[str], marks: Sequence[Mark], in_legend: bool = False) -> None:
        start, end = self.axis.span
        for word in dict.fromkeys(mark.word for mark in marks):
            alike, look = [mark for mark in marks if mark.word == word], palette.LOOKS[word]
            starts = [max(mark.span.start, start) for mark in alike]
            self._add(
                "bar",
                word,
                in_legend,
                orientation="h",
                base=self.axis.at(starts),
                x=[
                    max(min(mark.span.end, end) - at, (end - start) // _BAND_BUCKETS)
                    for mark, at in zip(alike, starts, strict=True)
                ],
                y=[lanes.index(mark.lane) for mark in alike],
                width=0.78,
                hovertext=[f"{literal(mark.lane)}: {literal(mark.text)}" for mark in alike],
                hoverinfo="text",
                marker={
                    "color": look.color,
                    "opacity": 0.42 if word in ("ok", "ready", "excluded", "idle", "unobserved") else 1,
                    "line": {"width": 0},
                    "pattern": {"shape": look.hatching, "fillmode": "overlay", "size": 5, "fgopacity": 0.45},
                },
            )
        if not marks:
            # Plotly leaves out an axis that nothing is drawn on, and with it the names of the lanes.
            self._add("bar", "", False, orientation="h", x=[], y=[])
        labels = [literal(_shortened(lane)) for lane in lanes]
        scale = {
            "range": [len(lanes) - 0.5, -0.5],
            "tickvals": list(range(len(lanes))),
            "ticktext": labels,
            "showgrid": False,
        }
        self._panels.append((title, _BAND_HEIGHT * len(lanes), scale))

    def figure(self, gaps: Sequence[Interval] = (), moment: int | None = None) -> FigureDict:
        total = sum(height + _TITLE_HEIGHT * bool(title) for title, height, _ in self._panels)
        annotations: list[Options] = []
        layout: Options = {"annotations": annotations}
        top = total
        for number, (title, height, scale) in enumerate(self._panels, 1):
            top -= _TITLE_HEIGHT * bool(title)
            domain = [max(top - height, 0) / total, top / total]
            layout[f"yaxis{_suffix(number)}"] = scale | {
                "domain": domain,
                "fixedrange": True,
                "zeroline": False,
                "automargin": True,
            }
            position = {
                "xref": "paper",
                "x": 0,
                "xanchor": "left",
                "yref": "paper",
                "y": domain[1],
                "yanchor": "bottom",
            }
            annotations += [position | {"text": f"<b>{literal(title)}</b>", "showarrow": False}] * bool(title)
            top -= height
        widest = sorted(gaps, key=lambda gap: gap.start - gap.end)
        shapes = [
            self._shade(gap, gap is widest[0] and "unobserved" not in self._named)
            for gap in widest[:_MOST_GAPS]
        ]
        if moment is not None:
            shapes.append(
                self._across(Interval(moment, moment))
                | {"type": "line", "line": {"color": palette.CHANGING, "dash": "dot"}}
            )
        layout |= {
            "height": total + 76,
            "margin": {"l": 8, "r": 8, "t": 4, "b": 72},
            "barmode": "overlay",
            "dragmode": "select",
            "selectdirection": "h",
            "hovermode": "closest",
            "legend": {
                "orientation": "h",
                "x": 0,
                "yref": "container",
                "y": 0,
                "yanchor": "bottom",
                "traceorder": "normal",
            },
            "showlegend": True,
            "shapes": shapes,
            "xaxis": {
                "type": "date",
                "range": self.axis.at(self.axis.span),
                "anchor": f"y{_suffix(len(self._panels))}",
                "showgrid": True,
            },
        }
        return {"data": self._traces, "layout": layout}

    def _add(self, type: str, name: str, in_legend: bool = True, **trace: object) -> None:
        shown = {"name": name, "showlegend": in_legend and name not in self._named}
        self._named |= {name} if in_legend else set()
        self._traces.append({"type": type, "yaxis": f"y{_suffix(len(self._panels) + 1)}"} | shown | trace)

    def _across(self, span: Interval) -> Options:
        x0, x1 = self.axis.at(span)
        return {"x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1}

    def _shade(self, gap: Interval, in_legend: bool) -> Options:
        # The outline keeps a gap of a second visible in a week.
        style = {"fillcolor": palette.UNOBSERVED, "line": {"width": 1, "color": palette.UNOBSERVED}}
        return self._across(gap) | style | {"type": "rect", "name": "Not observed", "showlegend": in_legend}


def _shortened(label: str) -> str:
    """Shortens a lane's label, keeping the end of the name, which tells more than the namespace."""
    if len(label) <= _LONGEST_LABEL:
        return label
    name = label.rpartition("/")[2]
    return f"…/{name}" if len(name) + 2 <= _LONGEST_LABEL else f"{name[:14]}…{name[15 - _LONGEST_LABEL :]}"


def _suffix(number: int) -> str:
    return "" if number == 1 else str(number)


def _whole_step(highest: int, height: int) -> int:
    if height < _LOW_PANEL:
        return highest
    magnitude = 10 ** max(math.floor(math.log10(highest / _MOST_TICKS)), 0)
    return int(next(step * magnitude for step in (1, 2, 5, 10) if highest <= step * magnitude * _MOST_TICKS))
