"""The API server accepts texts of any length in some fields."""

import json
import sqlite3
from contextlib import closing

from tests.cluster import objects
from tests.product import having


def test_only_the_start_of_a_long_image_or_message_is_stored(live, product):
    admin, namespace = live.admin, live.namespace
    objects.add_node(admin, "node")
    objects.add_workload(admin, "deployments", namespace, "web", replicas=1)
    objects.add_workload(admin, "daemonsets", namespace, "agent")
    objects.add_autoscaler(admin, namespace, "web", 1, 3)
    product.start("collect")
    product.wait_for_state("scales", "web", readyReplicas="1")
    product.wait_for_state("daemonsets", "agent", numberReady="1")

    for resource, name in (("deployments", "web"), ("daemonsets", "agent")):
        objects.set_image(admin, resource, namespace, name, "a" * 50_000)
    pod = {"containers": objects.containers("a" * 50_000)}
    objects.add_cron_job(admin, namespace, "nightly", "0 0 * * *", {"pod": pod})
    unable = {"type": "AbleToScale", "status": "False", "reason": "Long", "message": "b" * 50_000}
    admin.set_status("horizontalpodautoscalers", namespace, "web", desiredReplicas=1, conditions=[unable])

    images = f'["{"a" * 999}…"]'
    for dataset in ("pods", "placements", "batch"):
        product.wait_for_row(dataset, images=images)
    product.wait_for_row("autoscalers", message="b" * 3999 + "…")
    assert len({row["name"] for row in having(product.rows("rollouts"), imagesAfter=images)}) == 2
    with closing(sqlite3.connect(product.store)) as connection:
        assert connection.execute("SELECT max(length(text)) FROM texts").fetchone() == (4000,)


def test_very_many_labels_and_a_long_selector_are_cut_once(bare, product):
    labels = {f"example.com/label-{number:05}": "v" * 60 for number in range(3000)}
    values = [f"value-{number}" for number in range(20_000)]
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", *values]}]}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": objects.containers("app:1")}}
    metadata = {"name": "web", "namespace": bare.namespace, "labels": labels}
    bare.admin.create(
        "deployments", {"metadata": metadata, "spec": {"selector": selector, "template": template}}
    )

    for _ in range(2):
        product.run("collect", "--once", "--interval", "10m")

    [row] = product.rows("scales")
    kept = json.loads(row["labels"])
    assert 95_000 < len(row["labels"]) <= len(row["selector"]) == 100_000
    assert kept == dict(list(labels.items())[: len(kept)])
    assert "web" in product.run("why", "web").stdout
