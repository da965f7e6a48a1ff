from kubelapse.dashboard.charts import steps
from kubelapse.history.cells import cells
from kubelapse.history.frames import to_frame
from kubelapse.model.daemonset import DAEMONSETS
from tests.stage import START, daemonset


def test_a_line_runs_up_to_a_gap_and_not_through_it(stage):
    stage.watch(daemonset("a")).at(10).lose_watch().at(50).watch(daemonset("a", 2)).at(99).apply()
    frame = to_frame(DAEMONSETS, cells(DAEMONSETS, stage.timeline().rows(None, None)))

    times, values = steps(frame, "numberReady", START + 99)

    assert [time - START for time in times] == [0, 10, 10, 50, 99, 99]
    assert values == [3, 3, None, 2, 2, None]
