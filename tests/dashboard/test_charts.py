import random
from datetime import UTC

from plotly.graph_objects import Figure

from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY, SECOND
from kubelapse.dashboard.bars import Mark, of_lines
from kubelapse.dashboard.charts import Chart, Line, literal, steps
from kubelapse.dashboard.time_axis import TimeAxis
from kubelapse.history.querying import field_series
from kubelapse.history.rows.series import Shown, thinned, worst
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader
from tests.stage import START, daemonset

MONTH = Interval(0, 30 * DAY)


def test_a_line_runs_up_to_a_gap_and_not_through_it(stage):
    stage.watch(daemonset("a")).at(10).lose_watch().at(50).watch(daemonset("a", 2)).at(99).apply()

    reader, about = (
        Reader(stage.store, FULL_ACCESS, stage.clock),
        Workload("prod", "ns", "apps", "DaemonSet", "a"),
    )
    [line] = field_series(reader, DAEMONSETS, about, Interval(START, START + 99), ["numberReady"])

    times, values = steps(line, START + 99)

    assert [time - START for time in times] == [0, 10, 10, 50, 99, 99]
    assert values == [3, 3, None, 2, 2, None]


def test_a_dip_and_a_spike_of_one_second_survive_thinning_over_thirty_days():
    chance = random.Random(1)
    series = [(time, chance.randint(90, 100)) for time in range(0, 30 * DAY, 60 * SECOND)]
    series[20_000:20_000] = [
        (series[20_000][0] - 3 * SECOND + n * SECOND, value) for n, value in enumerate((3, 500, 95))
    ]

    kept = thinned(series, MONTH, 600)

    assert len(kept) <= 4 * 600
    assert {3, 500} <= {value for _, value in kept}
    assert worst(series, MONTH, 48, int).count(3) == 1


def test_one_misscheduled_node_has_its_own_whole_numbered_axis_beside_thousands():
    chart = Chart(TimeAxis(MONTH, UTC, MONTH.end))
    chart.lines("Nodes", {Line("Desired", "grey"): [(0, 5000)]}, 170)
    chart.lines("Misscheduled", {Line("Misscheduled", "red"): [(0, 0), (DAY, 1)]}, 50)

    layout = chart.figure()["layout"]

    assert (layout["yaxis"]["dtick"], layout["yaxis2"]["dtick"]) == (2000, 1)
    assert layout["yaxis2"]["range"][1] < 2


def test_plotly_is_given_no_markup():
    assert literal("<a href='x'>b</a>") == "&lt;a href='x'&gt;b&lt;/a&gt;"


def test_plotly_accepts_every_kind_of_panel():
    chart = Chart(TimeAxis(MONTH, UTC, MONTH.end))
    chart.marks({"Incidents": [Mark("critical", Interval(0, DAY), "down")]}, ["critical"])
    chart.lines("Replicas", {Line("Wanted", "grey"): [(0, 3)]}, 170, ("Range", [(MONTH, 1, 5)]))
    chart.states("Nodes", {"n1": [(0, Shown("ready")), (DAY, Shown("missing"))]}, ["missing", "ready"])

    figure = Figure(**chart.figure([Interval(DAY, 2 * DAY)], DAY))

    assert [trace.name for trace in figure.data] == ["critical", "Range", "Wanted", "", "missing", "ready"]


def test_equal_lines_lie_wholly_under_the_last_one():
    chart = Chart(TimeAxis(MONTH, UTC, MONTH.end))
    chart.lines("Nodes", {Line(name, "grey"): [(0, 3)] for name in ("Desired", "Ready", "Available")}, 170)

    *under, top = (trace["line"] for trace in chart.figure()["data"] if trace["type"] == "scatter")

    assert top["dash"] == "solid"
    assert max(line["width"] for line in under) < top["width"]


def test_pointing_near_a_dip_of_one_second_tells_of_it():
    series = [(0, 5), (DAY + 7 * SECOND, 1), (DAY + 8 * SECOND, 5)]

    texts = [mark.text for mark in of_lines(TimeAxis(MONTH, UTC, MONTH.end - 1), {"Ready": series})]

    assert texts == [
        "Jan 01 00:00:00 or earlier to Jan 02 00:00:07\nReady 5",
        "Jan 02 00:00:07 to Jan 02 00:00:08 (1 s)\nReady 1",
        "since Jan 02 00:00:08\nReady 5",
    ]
