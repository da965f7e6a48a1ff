"""Whatever is down for most of a long enough time has one open incident, and whatever is healthy has none."""

import random
from itertools import pairwise

import pytest

from kubelapse.base.times import FOREVER, MINUTE, SECOND
from tests.cluster.containers import Ending, Program
from tests.simulation import SCOPES, Simulated, Simulation
from tests.stage import START

# Every failure has begun by the first of these minutes, and is known by the second. Some are then mended.
BEGUN, KNOWN, MENDED, END = 8, 42, 50, 64


def failure(chance):
    lives = chance.choice([1, 3, 10, 30, 45, 60, 90, 120]) * SECOND
    return chance.choice(
        [
            Program(Ending.EXIT, lives, exit_code=chance.choice([0, 1])),
            Program(Ending.OUT_OF_MEMORY, lives),
            Program(Ending.OUT_OF_MEMORY, lives, ready_after=chance.choice([lives // 2, FOREVER])),
            Program(Ending.LIVENESS_KILL, max(lives, 30 * SECOND)),
            Program(Ending.NO_COMMAND),
            Program(Ending.NO_IMAGE),
            Program(ready_after=FOREVER),
        ]
    )


def harmless(chance):
    """A pod is replaced once or twice. The new one may be slow, or stumble as it starts."""
    programs = [
        Program(),
        Program(ready_after=chance.randrange(3 * MINUTE)),
        Program(Ending.EXIT, 2 * SECOND, failures=chance.randint(1, 2)),
        Program(Ending.NO_IMAGE, failures=1),
    ]
    return {minute + chance.random(): chance.choice(programs) for minute in chance.sample([3, 25, 47], 2)}


def random_workloads(seed):
    chance = random.Random(seed)
    for kind in SCOPES:
        for fate in ("broken", "mended", "healthy"):
            wanted, program = chance.randint(1, 4), failure(chance)
            hit = chance.choice([1, wanted])
            programs = [
                dict(sorted(harmless(chance).items()))
                if fate == "healthy"
                else {BEGUN - chance.random() * 3: program}
                | ({MENDED: Program()} if fate == "mended" else {})
                for _ in range(1 if fate == "healthy" else hit)
            ]
            yield fate, Simulated(kind, f"{fate}-{kind.lower()}", programs + [{}] * (wanted - len(programs)))


def share_short(workload, since, until):
    times = range(START + since * MINUTE, START + until * MINUTE, 10 * SECOND)
    return sum(workload.ready_at(time) < len(workload.programs) for time in times) / len(times)


@pytest.mark.parametrize(
    ("every", "sees_pods"),
    [(None, True), (1, True), (2, True), (None, False)],
    ids=["running", "cron-1m", "cron-2m", "counters-only"],
)
@pytest.mark.parametrize("seed", range(3))
def test_random_failures(stage, seed, every, sees_pods):
    # A custom resource's counters say nothing of readiness.
    workloads = [pair for pair in random_workloads(seed) if sees_pods or pair[1].kind != "Pool"]
    simulation = Simulation(stage, [workload for _, workload in workloads], every, sees_pods).run_to(END)

    for fate, workload in workloads:
        found, about = simulation.incidents(workload.name), (workload, simulation.incidents(workload.name))
        if fate == "healthy":
            assert found == [], about
            continue
        assert share_short(workload, KNOWN - 12, MENDED) > 0.55, workload
        assert all(earlier.closed and earlier.closed <= later.opened for earlier, later in pairwise(found)), (
            about
        )
        assert [one.type for one in found if one.type != "restarting"] == [
            "nodes_lacking" if workload.kind == "DaemonSet" else "replicas_short"
        ], about
        assert found[-1].opened <= START + KNOWN * MINUTE, about
        if fate == "mended":
            assert (found[-1].closed or 0) > START + MENDED * MINUTE, about
        else:
            assert found[-1].closed is None, about
