import pytest

import kubelapse
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import MINUTE
from kubelapse.config.cadence import Every
from kubelapse.history.figures.summary import summaries
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.catalog import DATASETS, OVER_TIME
from kubelapse.model.rows import Filter
from kubelapse.store.reader import Reader
from tests.product import having, parse_csv
from tests.stage import daemonset
from tests.world import DEPLOYMENTS, deployment, lose_all, run_to, watch_all


def summary(stage, minutes, step=None, **only):
    reader = Reader(stage.store, FULL_ACCESS, stage.clock)
    return list(
        summaries(reader, Filter(**only), stage.start, stage.start + minutes * MINUTE, step and Every(step))
    )


@pytest.mark.every_store
def test_shares_count_only_observed_time(stage, product):
    watch_all(stage, deployments=[deployment("web", 3)])
    run_to(stage, 30).change(deployment("web", 1, wanted=5), scope=DEPLOYMENTS)
    lose_all(run_to(stage, 45))
    run_to(stage, 60).stop()

    [row] = product.export("summary", "--since", "2026-03-01", "--until", "2026-03-01 01:00")

    shares = [float(row[name]) for name in ("observedShare", "availableShare", "minutesDegraded")]
    assert shares == pytest.approx([3 / 4, 2 / 3, 15], abs=0.001)
    assert having(
        [row],
        incidents=1,
        lowestReady=1,
        minReplicas=3,
        maxReplicas=5,
        peakMisscheduled="",
        kind="Deployment",
    )


def test_a_step_hides_no_dip_and_invents_no_value(stage):
    stage.watch(daemonset("a")).at(90_000).change(daemonset("a", 0)).at(90_001).change(daemonset("a"))
    stage.at(2 * MINUTE).lose_watch().at(4 * MINUTE)

    rows = summary(stage, 3, step=MINUTE)

    assert [(row.observedShare, row.availableShare, row.lowestReady) for row in rows] == [
        (1, 1, 3),
        (1, 0.999983, 0),
        (0, None, None),
    ]


def test_two_lives_are_one_row_and_a_selector_follows_the_labels(stage):
    stage.watch(daemonset("a", labels={"team": "x"})).at(MINUTE).delete("uid-a")
    stage.at(2 * MINUTE).change(daemonset("a", 0, uid="second", labels={"team": "x"}))
    stage.at(3 * MINUTE).change(daemonset("a", 0, uid="second")).at(4 * MINUTE).apply()

    [whole], [selected] = summary(stage, 4), summary(stage, 4, selector=parse_selector("team"))

    assert (whole.observedShare, whole.minutesDegraded) == (0.75, 2)
    assert (selected.observedShare, selected.minutesDegraded) == (0.5, 1)


def test_every_dataset_has_a_schedule_and_a_frame_with_the_same_rows(demo_store):
    history = kubelapse.History(demo_store.location)
    # The demo has no annotations of teams, and its ConfigMap changes on a day that is not over.
    for name in OVER_TIME.keys() - {"annotations", "configmaps"}:
        scheduled = [
            row
            for path in sorted(demo_store.exports.glob(f"{name}_*"))
            for row in parse_csv(path.read_text())
        ]
        frame = getattr(history, name)(*demo_store.exported, step="1d" if name == "summary" else None)

        assert list(scheduled[0]) == list(frame.columns)
        if name == "summary":
            assert [float(row["observedShare"]) for row in scheduled] == list(frame["observedShare"])
        elif name == "timeline":
            # A line ends with its file, so only those of one moment are sure to be the same.
            rollouts = [row["text"] for row in scheduled if row["type"] == "rollout"]
            assert rollouts == list(frame["text"][frame["type"] == "rollout"]) != []
        elif DATASETS[name].identity:
            changes = frame[frame["event"] != "baseline"]
            times = [time.isoformat(timespec="milliseconds") for time in changes["time"]]
            assert [row["time"] for row in scheduled if row["event"] != "baseline"] == times != []
