"""Builds Plotly figures whose panels share one time axis."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from html import escape
from textwrap import shorten, wrap
from typing import NamedTuple, TypedDict

from kubelapse.base.intervals import Interval
from kubelapse.dashboard import bars, palette
from kubelapse.dashboard.bars import Mark
from kubelapse.dashboard.time_axis import TimeAxis
from kubelapse.history.rows.series import Series, Shown, thinned
from kubelapse.model.datasets.incident import Severity

_MOST_TICKS = 4
_LINE_BUCKETS = 600
_BAND_HEIGHT = 20
_TITLE_HEIGHT = 30
_LOW_PANEL = 100
_MOST_GAPS = 200
_LONGEST_LABEL = 26
# The space between two marks is about one part in this many of the axis.
_PARTINGS = 700
_QUIET_STATES = ("ok", "ready", "succeeded", "excluded", "idle", "unobserved")
# The legend's words for the states whose name does not say what they colour.
_LABELS = {
    **{severity.value: f"{severity} incident" for severity in Severity},
    "stalled": "stalled or rolled back",
    "held": "held or unable",
    "unobserved": "not observed",
}

# A low and a high value for each stretch of time.
Band = Sequence[tuple[Interval, int, int]]


# Plotly's settings for one trace, axis or shape.
Options = dict[str, object]


class FigureDict(TypedDict):
    data: list[Options]
    layout: Options


@lru_cache(maxsize=256)
def literal(text: str) -> str:
    """The text, escaped and wrapped. Plotly would read some HTML in a label."""
    return "<br>".join(escape(line, quote=False) for line in wrap(shorten(text, 400), 70))


class Line(NamedTuple):
    """How one counter is drawn."""

    name: str
    color: str
    dash: str = "solid"


class Key(NamedTuple):
    """An entry of the legend. `shape` is a line's dash, or `bar`. `name` is that of the traces it hides."""

    label: str
    color: str
    shape: str = "bar"
    name: str = ""
    opacity: float = 1
    hatching: str = ""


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
        self._keys: dict[str, Key] = {}

    def lines(
        self, title: str, lines: dict[Line, Series[int]], height: int, band: tuple[str, Band] = ("", ())
    ) -> None:
        """Adds a panel of step lines. `band` is a name and a range of values to shade behind them.

        The last line covers the others where they equal it, so a healthy workload shows as one line.
        """
        self._shade_values(*band)
        highest, span = max((1, *(high for *_, high in band[1]))), self.axis.span
        for line, series in lines.items():
            times, values = steps(thinned(series, span, _LINE_BUCKETS), span.end)
            if times:
                highest = max(highest, *(value or 0 for value in values))
                style = {
                    "shape": "hv",
                    "color": line.color,
                    "width": 3 if line == list(lines)[-1] else 2,
                    "dash": line.dash,
                    "simplify": False,
                }
                self._keys[line.name] = Key(line.name, line.color, line.dash, line.name)
                self._add(
                    "scatter",
                    line.name,
                    x=self.axis.at(times),
                    y=values,
                    mode="lines",
                    line=style,
                    hoverinfo="skip",
                )
        readings = list(bars.of_lines(self.axis, {line.name: series for line, series in lines.items()}))
        self._bars("", [(highest / 2, mark) for mark in readings], 1.3 * highest, {"color": "rgba(0,0,0,0)"})
        scale = {
            "gridcolor": palette.GRID,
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
            self._keys[name] = Key(name, palette.VALUE_RANGE, name=name)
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

    def states(self, title: str, lanes: Mapping[str, Series[Shown]], order: Sequence[str]) -> None:
        """A lane of states for each name. Where several share a pixel, the first in `order` shows."""
        marks = {name: list(bars.of_states(self.axis, series, order)) for name, series in lanes.items()}
        self._lanes(title, marks, order)

    def marks(self, lanes: Mapping[str, Sequence[Mark]], order: Sequence[str]) -> None:
        """A lane of separate things for each name. Where they overlap, the first in `order` shows."""
        parting = (self.axis.span.end - self.axis.span.start) // _PARTINGS
        marks = {
            name: [
                mark._replace(span=Interval(mark.span.start, mark.span.end - parting))
                for mark in bars.of_marks(self.axis, own, order)
            ]
            for name, own in lanes.items()
        }
        self._lanes("", marks, order)

    def _lanes(self, title: str, lanes: Mapping[str, Sequence[Mark]], order: Sequence[str]) -> None:
        placed = [
            (place, mark._replace(text=f"{name}: {mark.text}".strip()))
            for place, (name, marks) in enumerate(lanes.items())
            for mark in marks
        ]
        for state in order:
            if alike := [(place, mark) for place, mark in placed if mark.state == state]:
                look, opacity = palette.LOOKS[state], 0.42 if state in _QUIET_STATES else 1
                marker: Options = {
                    "color": look.color,
                    "opacity": opacity,
                    "pattern": {"shape": look.hatching, "fillmode": "overlay", "size": 5, "fgopacity": 0.45},
                }
                label = _LABELS.get(state, state)
                self._keys[state] = Key(label, look.color, "bar", state, opacity, look.hatching)
                self._bars(state, alike, 0.78, marker)
        if not placed:
            # Plotly leaves out an axis that nothing is drawn on, and with it the names of the lanes.
            self._bars("", [], 0.78, {})
        scale = {
            "range": [len(lanes) - 0.5, -0.5],
            "tickvals": list(range(len(lanes))),
            "ticktext": [literal(label) for label in _short_labels(list(lanes))],
            "showgrid": False,
        }
        self._panels.append((title, _BAND_HEIGHT * len(lanes), scale))

    def _bars(self, name: str, placed: Sequence[tuple[float, Mark]], width: float, marker: Options) -> None:
        self._add(
            "bar",
            name,
            orientation="h",
            base=self.axis.at([mark.span.start for _, mark in placed]),
            x=[mark.span.end - mark.span.start for _, mark in placed],
            y=[place for place, _ in placed],
            width=width,
            # `scripts/charts.js` shows it, as plain text.
            customdata=[mark.text for _, mark in placed],
            hoverinfo="none",
            marker=marker | {"line": {"width": 0}},
        )

    def legend(self, gaps: Sequence[Interval] = (), moment: int | None = None) -> list[Key]:
        """The page shows it below the figure. Plotly's own would cover the time axis once it wraps."""
        keys = list(self._keys.values())
        if gaps and "unobserved" not in self._keys:
            keys.append(Key(_LABELS["unobserved"], palette.UNOBSERVED))
        if moment is not None:
            keys.append(Key("the chosen moment", palette.CHANGING, "dot"))
        return keys

    def figure(self, gaps: Sequence[Interval] = (), moment: int | None = None) -> FigureDict:
        total = sum(height + (_TITLE_HEIGHT if title else 0) for title, height, _ in self._panels)
        annotations: list[Options] = []
        layout: Options = {"annotations": annotations}
        top = total
        for number, (title, height, scale) in enumerate(self._panels, 1):
            top -= _TITLE_HEIGHT if title else 0
            domain = [max(top - height, 0) / total, top / total]
            layout[f"yaxis{_suffix(number)}"] = scale | {
                "domain": domain,
                "fixedrange": True,
                "zeroline": False,
                "automargin": True,
                "ticklabelstandoff": 5,
            }
            position = {
                "xref": "paper",
                "x": 0,
                "xanchor": "left",
                "yref": "paper",
                "y": domain[1],
                "yanchor": "bottom",
            }
            annotations += (
                [position | {"text": f"<b>{literal(title)}</b>", "showarrow": False}] if title else []
            )
            top -= height
        widest = sorted(gaps, key=lambda gap: gap.start - gap.end)
        shapes = [self._shade(gap) for gap in widest[:_MOST_GAPS]]
        if moment is not None:
            shapes.append(
                self._across(Interval(moment, moment))
                | {"type": "line", "line": {"color": palette.CHANGING, "dash": "dot"}}
            )
        layout |= {
            "height": total + 44,
            "margin": {"l": 8, "r": 8, "t": 4, "b": 40},
            "barmode": "overlay",
            "dragmode": "zoom",
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "hovermode": "closest",
            "showlegend": False,
            "shapes": shapes,
            "xaxis": {
                "type": "date",
                "range": self.axis.at(self.axis.span),
                "anchor": f"y{_suffix(len(self._panels))}",
                "showgrid": True,
                "gridcolor": palette.GRID,
                "automargin": True,
                "uirevision": str(self.axis.span),
            },
        }
        return {"data": self._traces, "layout": layout}

    def _add(self, type: str, name: str, **trace: object) -> None:
        panel = len(self._panels) + 1
        shown = {"name": name, "uid": f"p{panel}-{re.sub('[^A-Za-z]', '', name)}"}
        self._traces.append({"type": type, "yaxis": f"y{_suffix(panel)}"} | shown | trace)

    def _across(self, span: Interval) -> Options:
        x0, x1 = self.axis.at(span)
        return {"x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1}

    def _shade(self, gap: Interval) -> Options:
        # The outline keeps a gap of a second visible in a week.
        style = {"fillcolor": palette.UNOBSERVED, "line": {"width": 1, "color": palette.UNOBSERVED}}
        return self._across(gap) | style | {"type": "rect"}


def _short_labels(labels: Sequence[str]) -> list[str]:
    """Leaves out the middle of each long label, but never so much that two look the same."""
    for most in range(_LONGEST_LABEL, max(map(len, labels), default=0), 8):
        short = [
            label if len(label) <= most else f"{label[: most // 3]}…{label[most // 3 + 1 - most :]}"
            for label in labels
        ]
        if len(set(short)) == len(labels):
            return short
    return list(labels)


def _suffix(number: int) -> str:
    return "" if number == 1 else str(number)


def _whole_step(highest: int, height: int) -> int:
    if height < _LOW_PANEL:
        return highest
    magnitude = 10 ** max(math.floor(math.log10(highest / _MOST_TICKS)), 0)
    return int(next(step * magnitude for step in (1, 2, 5, 10) if highest <= step * magnitude * _MOST_TICKS))
