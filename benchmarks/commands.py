"""Each reading command as a whole process, on 4,400 workloads with three days of history."""

from benchmarks.histories import Fleet
from benchmarks.measuring import ROUNDS, cost, median, timed
from kubelapse.base.times import DAY, wall_clock
from kubelapse.store.database import Store
from tests.product import Product
from tests.stage import Clock, Stage

COMMANDS = (
    "status",
    "status -o json",
    "status team-1/service-1",
    "why team-1/service-1",
    "nodes",
    "incidents --since 3d",
    "timeline --since 6h",
    "audit team-1/service-1 --since 3d",
    "targets",
    "report --since 1d --to -",
    "export summary --since 3d",
    "export scales --since 3d",
)


def run(folder, share):
    product = Product(folder)
    product.configure(targets=[{"name": "all", "availability": 99, "window": "3d"}])
    with Store(product.store, create=True) as store:
        stage = Stage(store, Clock(wall_clock() - 3 * DAY))
        fleet = Fleet(stage, int(440 * share), int(3960 * share)).start().run(3)
        for command in COMMANDS:
            costs = [cost([*product.program, *command.split()], product.env) for _ in range(ROUNDS)]
            yield f"{command}: {median(costs)}"
        yield f"every autoscaler is held at once: judged in {timed(fleet.hold_autoscalers):.3f} s"
