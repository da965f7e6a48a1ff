"""Teams on a stage, with no server."""

from msgspec.structs import replace

from kubelapse.answers.acting import perform
from kubelapse.base.times import MINUTE, wall_clock
from kubelapse.config.access import Grant
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.served import Caller
from kubelapse.history.teams import Teams
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.reader import Reader
from tests.deploying.teams import pod_of
from tests.stage import Clock, Stage, daemonset
from tests.world import NODES, POD_SCOPE, deployment, node, pod, run_to, watch_replicas, with_status


def recent(store, cluster="prod"):
    """Actions go by the real clock."""
    return Stage(store, Clock(wall_clock() - 60 * MINUTE), cluster)


def team(store, *entries, **entry):
    grants = (Grant.model_validate({"name": "team", "groups": "team"} | one) for one in entries or [entry])
    return Teams(store, ()).access_of(tuple(grants))


def act(store, access, action, name="ada"):
    return perform(action, store, Caller(name, access, access), None)


def incidents(store, access=FULL_ACCESS):
    reader = Reader(store, access)
    return open_incidents(reader, EVERYTHING, reader.now)


def notes(store, access):
    return [
        (made.author, made.note) for one in incidents(store, access) for made in one.values.acknowledgements
    ]


def stick_a_drain(stage, agents=()):
    """A pod of `pay` holds up a drain. Each of `agents` has a DaemonSet that loses its pod there."""
    held = pod_of("pay", "api", 0, "leaving")
    held = with_status(held, ending=replace(held.values.status.ending, finalizers=("x/y",)))
    watch_replicas(
        stage,
        [deployment("api", 1, 1, "pay"), deployment("web", 1, 1, "shop")],
        [
            held,
            pod_of("shop", "web", 0, "leaving"),
            *(replace(pod(name, "leaving"), namespace=name) for name in agents),
        ],
        nodes=[node("leaving")],
        daemonsets=[daemonset(name, 1, 1, name) for name in agents],
    )
    run_to(stage, 1).change(node("leaving", "karpenter.sh/disrupted"), scope=NODES)
    for name in agents:
        stage.delete(f"uid-{name}-leaving", POD_SCOPE)
    run_to(stage, 40).clock = wall_clock
    return stage
