"""Edited settings take effect while kubelapse records."""

import urllib3

from kubelapse.config.incidents import IncidentSettings
from tests.cluster import objects
from tests.deploying.notifying import titles
from tests.deploying.teams import muted
from tests.waiting import wait_for
from tests.world import (
    node,
    run_to,
    watch_all,
)


def test_edited_settings_take_effect_with_no_gap_and_a_bad_edit_changes_nothing(bare, product, hook):
    def route(name):
        return {"name": name, "url": f"{hook.url}/{name}"}

    objects.add_workload(bare.admin, "deployments", bare.namespace, "web", replicas=1)
    product.configure(notifications=[route("old")])
    running = product.serve(command="collect")
    product.wait_for_row("scales", name="web")
    good = {
        "notifications": [route("new")],
        "incidents": {"hold": {"replicas_short": "1s"}, "clear_after": "1s"},
        "exports": [{"name": "often", "dataset": "scales", "every": "1s", "to": "out"}],
        "targets": [{"name": "all", "availability": 99}],
    }

    product.configure(**good)
    wait_for(lambda: titles(hook.received, "new") and list(product.home.glob("out/*.csv")))
    assert b"kubelapse_target_low_ratio" in urllib3.request("GET", f"{running.url}/metrics").data

    for bad, words in (
        ({"notifications": [{"name": "new", "url": "nonsense://x"}]}, "'new'"),
        ({"incident": {}}, "line"),
    ):
        product.configure(**good | bad)
        wait_for(
            lambda words=words: any(words in one and "stay in force" in one for one in product.problems())
        )
    (product.home / "settings.yaml").write_text("")
    wait_for(lambda: any("is empty" in one for one in product.problems()))
    objects.add_workload(bare.admin, "deployments", bare.namespace, "api", replicas=1)
    wait_for(lambda: len(titles(hook.received, "new")) == 2)

    always = {"name": "always", "cron": "0 * * * *", "for": "2h", "workloads": "api"}
    good["incidents"]["ignore"] = [{"workloads": "web"}]
    product.configure(**good, maintenance=[always], interval="9s")
    wait_for(lambda: titles(hook.received, "new")[-1].startswith("Closed"))
    assert [one["muted"] for one in product.json("incidents")] == [True]
    wait_for(lambda: any("'interval' takes effect only after a restart" in one for one in product.problems()))
    product.configure(**good)
    wait_for(lambda: not product.problems())
    assert [one["muted"] for one in product.json("incidents")] == [False]
    assert (titles(hook.received, "old"), product.rows("scales", event="unobserved")) == ([], [])


def test_a_requirement_can_be_added_and_taken_away_while_recording(stage):
    run_to(watch_all(stage, nodes=[node("a")]), 1)

    stage.pipeline.adopt(IncidentSettings(require={"daemonset": "ns/agent"}))
    assert muted(run_to(stage, 4)) == {"agent": False}
    stage.pipeline.adopt(IncidentSettings())
    assert muted(run_to(stage, 7)) == {}
