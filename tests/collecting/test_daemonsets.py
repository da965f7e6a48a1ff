import json
from datetime import datetime
from itertools import groupby, pairwise

from tests.cluster import objects
from tests.product import having
from tests.waiting import wait_for

COUNTERS = (
    "desiredNumberScheduled",
    "currentNumberScheduled",
    "numberMisscheduled",
    "numberReady",
    "numberAvailable",
    "numberUnavailable",
    "updatedNumberScheduled",
    "observedGeneration",
)


def state_of_object(daemonset):
    images = [container["image"] for container in daemonset["spec"]["template"]["spec"]["containers"]]
    return (
        *(daemonset["status"].get(name, 0) for name in COUNTERS),
        daemonset["metadata"]["generation"],
        images,
    )


def state_of_row(row):
    return (*(int(row[name]) for name in (*COUNTERS, "generation")), json.loads(row["images"]))


def act_out_changes(live, product):
    """Returns the states in which the DaemonSet came to rest."""
    admin, namespace, settled = live.admin, live.namespace, []

    def settle(nodes, misscheduled, generation, image):
        state = (nodes, nodes, misscheduled, nodes, nodes, 0, nodes, generation, generation, [image])
        wait_for(lambda: state_of_object(admin.get("daemonsets", namespace, "agent")) == state, state)
        wait_for(lambda: state_of_row(product.rows("daemonsets", name="agent")[-1]) == state, state)
        settled.append(state)

    for number in range(4):
        objects.add_node(admin, f"node-{number}")
    settle(4, 0, 1, "app:1")
    objects.set_image(admin, "daemonsets", namespace, "agent", "app:2")
    settle(4, 0, 2, "app:2")
    objects.set_taints(admin, "node-0", objects.taint("upgrade"))

    def recounted():
        objects.touch(admin, namespace, "agent", datetime.now().astimezone())
        return admin.get("daemonsets", namespace, "agent")["status"]["numberMisscheduled"]

    wait_for(recounted)
    settle(3, 1, 2, "app:2")
    return settled


def start_with_an_idle_daemonset(live, product, *flags):
    objects.add_workload(live.admin, "daemonsets", live.namespace, "agent")
    wait_for(
        lambda: live.admin.get("daemonsets", live.namespace, "agent")["status"].get("observedGeneration")
    )
    product.start("collect", *flags)
    product.wait_for_row("daemonsets", name="agent")


def test_exported_rows_equal_what_an_independent_watch_saw(live, product):
    start_with_an_idle_daemonset(live, product)
    seen = []
    end_watch = live.admin.watch(
        "daemonsets", live.namespace, lambda _, item: seen.append(state_of_object(item))
    )
    settled = act_out_changes(live, product)
    wait_for(lambda: seen[-1] == settled[-1])
    end_watch()

    rows = product.export("daemonsets")

    assert [state_of_row(row) for row in rows] == [state for state, _ in groupby(seen)]
    assert [row["event"] for row in rows] == ["added"] + ["changed"] * (len(rows) - 1)
    lengths = [
        (b - a).total_seconds() for a, b in pairwise(datetime.fromisoformat(row["time"]) for row in rows)
    ]
    assert 0 < min(lengths) < 1


def test_polling_alone_records_every_settled_state(live, product):
    user = live.new_user()
    objects.grant(live.admin, user, ["*"])
    product.use(live.write_kubeconfig(product.home / "kubeconfig", user))
    start_with_an_idle_daemonset(live, product, "--no-watch", "--interval", "1s")

    settled = act_out_changes(live, product)

    states = [state_of_row(row) for row in product.export("daemonsets") if row["event"] != "unobserved"]
    assert [state for state, _ in groupby(state for state in states if state in settled)] == settled
    assert {request["verb"] for request in live.requests_of(user)} == {"get", "list"}


def test_every_status_field_is_kept_and_omitted_zeros_are_zeros(bare, product):
    strategy = {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": "10%"}}
    pod = {"initContainers": [{"name": "init", "image": "setup:1"}]}
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "full", pod=pod, updateStrategy=strategy)
    objects.add_workload(
        bare.admin, "daemonsets", bare.namespace, "zero", updateStrategy={"type": "OnDelete"}
    )
    numbers = dict(zip((*COUNTERS, "collisionCount"), range(11, 20), strict=True))
    condition = {"type": "Odd", "status": "True", "reason": "Because", "message": "so"}
    bare.admin.set_status("daemonsets", bare.namespace, "full", **numbers, conditions=[condition])

    product.run("collect", "--once")

    full, zero = product.export("daemonsets")
    assert {name: int(full[name]) for name in numbers} == numbers
    assert json.loads(full["conditions"]) == [condition]
    assert json.loads(full["images"]) == ["app:1", "setup:1"]
    assert (full["updateStrategy"], full["maxUnavailable"], full["maxSurge"]) == ("RollingUpdate", "0", "10%")
    assert {zero[name] for name in numbers} == {"0"}
    assert (zero["updateStrategy"], zero["maxSurge"]) == ("OnDelete", "")


def test_what_happened_in_a_gap_gets_one_row_each(bare, product):
    for name in ("stays", "goes", "returns"):
        objects.add_workload(bare.admin, "daemonsets", bare.namespace, name)
    first = product.start("collect")
    product.wait_for_row("daemonsets", name="stays")
    bare.admin.set_status("daemonsets", bare.namespace, "stays", numberReady=1)
    product.wait_for_row("daemonsets", name="stays", numberReady=1)
    assert first.stop() == 0
    bare.admin.delete("daemonsets", bare.namespace, "goes")
    bare.admin.delete("daemonsets", bare.namespace, "returns")
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "returns")

    product.run("collect", "--once")

    rows = product.export("daemonsets")
    events = {
        name: [row["event"] for row in having(rows, name=name)] for name in ("stays", "goes", "returns")
    }
    assert events == {
        "stays": ["added", "changed", "unobserved", "resumed"],
        "goes": ["added", "unobserved", "deleted"],
        "returns": ["added", "unobserved", "deleted", "added"],
    }
    assert len({row["uid"] for row in having(rows, name="returns")}) == 2
    assert {row["numberReady"] for row in having(rows, event="unobserved")} == {""}


def test_single_polls_within_twice_the_interval_leave_no_gap_and_no_repeat(bare, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")
    for _ in range(2):
        product.run("collect", "--once", "--interval", "5m")

    assert [row["event"] for row in product.export("daemonsets")] == ["added"]


def test_a_list_large_enough_for_the_server_to_compress(bare, product):
    bulk = {"containers": [{"name": "main", "image": "app:1", "args": ["x" * 200_000]}]}
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "bulky", pod=bulk)

    product.run("collect", "--once")

    assert [row["name"] for row in product.export("daemonsets")] == ["bulky"]
