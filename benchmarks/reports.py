"""Reports and targets on 10,000 workloads with half a year of history, and a 30-day audit on 5,000 nodes."""

import random
from functools import partial

from sqlalchemy import delete

from benchmarks.histories import Fleet
from benchmarks.measuring import IS_TRIAL, ROUNDS, cost, median, timed
from kubelapse.base.times import DAY, HOUR, MINUTE, SECOND, wall_clock
from kubelapse.model.pipeline.observations import Changed, Deleted
from kubelapse.service.rolling_up import roll_up_due
from kubelapse.store.database import Store
from kubelapse.store.schema import rollups
from tests.product import Product
from tests.stage import Clock, Stage, daemonset
from tests.world import NODES, POD_SCOPE, lose_all, node, pod, watch_all

DAYS = 1 if IS_TRIAL else 30
# In each hour, of all nodes: the share that is replaced, and the share whose pod fails for a while.
REPLACED, FAILING = 0.002, 0.002


def run(folder, share):
    product = Product(folder)
    fleet, nodes = folder / "fleet.db", folder / "nodes.db"
    if not fleet.exists():
        with Store(fleet, create=True) as store:
            # A report compares its range with the one before.
            stage = Stage(store, Clock(wall_clock() - 6 * DAYS * DAY))
            Fleet(stage, int(1000 * share), int(9000 * share)).start().run(6 * DAYS)
            stage.stop()
    if not nodes.exists():
        with Store(nodes, create=True) as store:
            _record_nodes(Stage(store, Clock(wall_clock() - DAYS * DAY)), int(5000 * share))

    def measured(store, *arguments, rounds=ROUNDS):
        command = [*product.program, *arguments, "--store", store]
        return median([cost(command, product.env) for _ in range(rounds)])

    def figures(source, rounds):
        for days in (DAYS, 3 * DAYS):
            product.configure(targets=[{"name": "all", "availability": 99.9, "window": f"{days}d"}])
            for command in (("report", "--since", f"{days}d", "--to", folder / "report.html"), ("targets",)):
                found = measured(fleet, *command, rounds=rounds)
                yield f"{command[0]} over {days} days from {source}: {found}"

    with Store(fleet, create=True) as store:
        with store.writing() as connection:
            connection.execute(delete(rollups))
        yield from figures("rows", 1)
        before, seconds = store.size(), timed(partial(roll_up_due, store))
        size = (store.size() - before) / before
        yield f"rolling up a day takes {seconds / (6 * DAYS):.2f} s, and adds {size:.1%} to its size"
    yield from figures("rollups", 2 * ROUNDS - 1)
    yield f"audit: {measured(nodes, 'audit', 'ns/agent', '--since', '30d', '-o', 'json')}"
    yield f"--version: {median([cost([*product.program, '--version']) for _ in range(ROUNDS)])}"


def _record_nodes(stage, count):
    """Once a week, every pod is replaced in a rollout, and the collector is away for ten minutes."""
    chance, names, made = random.Random(1), [f"node-{number}" for number in range(count)], count

    def watch():
        agents = [daemonset("agent", count, count)]
        watch_all(
            stage, daemonsets=agents, nodes=map(node, names), pods=[pod("agent", name) for name in names]
        )

    def happen(after, *observations):
        stage.clock.now += after
        for kind, scope, subject in observations:
            stage.pipeline.apply_and_derive(kind(stage.clock(), scope, subject))

    def pods(hosts, failure=None):
        return [(Changed, POD_SCOPE, pod("agent", name, failure)) for name in hosts]

    watch()
    for hour in range(DAYS * 24):
        stage.at(hour * HOUR)
        places = chance.sample(range(count), max(int(count * REPLACED), 1))
        old, new = (
            [names[place] for place in places],
            [f"node-{made + number}" for number in range(len(places))],
        )
        for place, name in zip(places, new, strict=True):
            names[place] = name
        made += len(new)
        happen(SECOND, *((Deleted, NODES, f"uid-{name}") for name in old))
        happen(SECOND, *((Deleted, POD_SCOPE, f"uid-agent-{name}") for name in old))
        happen(SECOND, *((Changed, NODES, node(name)) for name in new))
        failing = chance.sample(names, max(int(count * FAILING), 1))
        happen(SECOND, *pods(new, "ContainerCreating"), *pods(failing, "CrashLoopBackOff"))
        happen(MINUTE, *pods(new), *pods(failing))
        if hour % (7 * 24) == 100:
            for batch in (names[start : start + 50] for start in range(0, count, 50)):
                happen(SECOND, *((Deleted, POD_SCOPE, f"uid-agent-{name}") for name in batch))
                happen(SECOND, *pods(batch, "ContainerCreating"))
                happen(10 * SECOND, *pods(batch))
            lose_all(stage).clock.now += 10 * MINUTE
            watch()
        stage.apply()
    stage.at(DAYS * DAY).stop()
