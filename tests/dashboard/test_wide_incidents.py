"""An incident's page reads only as much as it can at each refresh, and says what it leaves out."""

import csv

from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.model.rows import EVERYTHING
from tests.dashboard.reading import page
from tests.deploying.teams import ask
from tests.world import deployment, node, replica, run_to, watch_replicas


def page_of_outage(stage, replicas):
    """Each workload has one of its `replicas` on a dead node."""
    watch_replicas(
        stage,
        [deployment(name, count - 1, count) for name, count in replicas.items()],
        [
            replica(name, f"{name}-{number}", "alive" if number else "dead")
            for name, count in replicas.items()
            for number in range(count)
        ],
        nodes=[node("alive"), node("dead", ready=False)],
    )
    reader = ask(run_to(stage, 12))
    found = max(open_incidents(reader, EVERYTHING, reader.now), key=lambda one: len(one.values.affected))
    return page(stage, f"incidents?incident={found.id}")


def test_the_page_has_the_hardest_hit_and_its_downloads_have_all(stage, product):
    found = page_of_outage(stage, {f"web-{number:02}": 2 for number in range(39)} | {"worst": 1})

    assert "are of the hardest hit 30 of its 40 workloads" in found.text
    assert found.rows("Impact")[0].startswith("ns/worst")
    assert "40 workloads and 1 node" in found.section("Impact")
    assert (
        len(list(csv.DictReader(product.run("export", *found.download("Impact")).stdout.splitlines()))) == 40
    )


def test_workloads_with_thousands_of_pods_are_read_one_at_a_time(stage):
    found = page_of_outage(stage, {"large": 1500, "larger": 1600})

    assert "are of the hardest hit 1 of its 2 workloads" in found.text


def test_the_page_of_a_small_incident_leaves_nothing_out(stage):
    found = page_of_outage(stage, {"api": 2, "web": 2})

    assert "hardest hit" not in found.text
    assert len(found.rows("Impact")) == 2
