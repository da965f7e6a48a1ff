"""Three teams that share two nodes, and ways to see what they hear."""

import threading

from msgspec.structs import replace

from kubelapse.base.json_text import to_json
from kubelapse.collectors.namespaces import NAMESPACE_RESOURCE
from kubelapse.config.settings import Settings
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.namespace import NamespaceValues
from kubelapse.model.records import Record, Scope
from kubelapse.model.rows import EVERYTHING
from kubelapse.notifications.notifier import Notifier
from kubelapse.store.reader import Reader
from tests.deploying.notifying import titles
from tests.world import (
    DEPLOYMENTS,
    NODES,
    deployment,
    node,
    replica,
    watch_replicas,
)

NAMESPACES = Scope(NAMESPACE_RESOURCE)


def namespace(name, **labels):
    return Record(f"uid-ns-{name}", "", name, NamespaceValues(to_json(labels)))


def pod_of(place, workload, number, on, *failure, **more):
    return replace(replica(workload, f"{workload}-{number}", on, *failure, **more), namespace=place)


def three_teams(stage, owner="pay"):
    """`pay/api` runs only on the blue node. The other two also have a replica on the green one."""
    stage.watch(
        namespace("pay", team=owner), namespace("logging", team="logs"), namespace("misc"), scope=NAMESPACES
    )
    return watch_replicas(
        stage,
        [
            deployment("api", 1, 1, "pay"),
            deployment("store", 2, 2, "logging"),
            deployment("tool", 2, 2, "misc"),
        ],
        [
            pod_of("pay", "api", 0, "blue"),
            *(pod_of("logging", "store", number, on) for number, on in enumerate(("blue", "green"))),
            *(pod_of("misc", "tool", number, on) for number, on in enumerate(("blue", "green"))),
        ],
        nodes=[node("blue", pool="blue"), node("green", pool="green")],
    )


def lose_blue(stage):
    stage.change(node("blue", ready=False, pool="blue"), scope=NODES)
    short = (
        deployment("api", 0, 1, "pay"),
        deployment("store", 1, 2, "logging"),
        deployment("tool", 1, 2, "misc"),
    )
    return stage.change(*short, scope=DEPLOYMENTS)


def route_all(stage, hook, routes):
    given = [{"name": name, "url": f"{hook.url}/{name}"} | route for name, route in routes.items()]
    all_routes = Settings(notifications=given).notifications
    for route in all_routes:
        Notifier(
            stage.store, route, "http://kubelapse", threading.Event(), stage.clock, all_routes
        ).run_once()
    return {name: titles(hook.received, name) for name in routes}


def ask(stage):
    return Reader(stage.store, FULL_ACCESS, stage.clock)


def muted(stage):
    found = open_incidents(ask(stage), EVERYTHING, stage.clock())
    return {workload.name: one.values.muted for one in found for workload in one.values.affected}
