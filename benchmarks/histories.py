"""Long histories, written through the real recorder."""

import random
import uuid
from collections import defaultdict

from msgspec.structs import replace
from sqlalchemy import func, insert, select

from kubelapse.base.json_text import to_json
from kubelapse.base.times import DAY, MINUTE
from kubelapse.model.pipeline.observations import Changed
from kubelapse.model.rows import Event
from kubelapse.store.schema import STORED_EVENTS, changes
from tests.stage import SCOPE, daemonset
from tests.world import (
    AUTOSCALERS,
    DEPLOYMENTS,
    POD_SCOPE,
    STATEFULSETS,
    autoscaler,
    deployment,
    node,
    pod,
    watch_all,
)

CHANGES_A_DAY = 10
NODES = 10
# One dip in this many lasts long enough to be an incident.
ONE_IN, LONG_DIP = 1000, 30 * MINUTE
RECORDED_DAYS = 3
# Of the scalable workloads: StatefulSets that never change, and Deployments with an autoscaler.
QUIET_ONE_IN, AUTOSCALED_ONE_IN = 90, 5


class Fleet:
    """A workload changes ten times a day on average: five dips, nearly all of which last two minutes."""

    def __init__(self, stage, daemonsets, scalables):
        self._stage, self._chance = stage, random.Random(1)
        healthy = deployment(
            "", 6, 6, scaledBy="helm", images='["app:1"]', template="1", updateStrategy="RollingUpdate"
        )
        self.daemonsets = [self._named(daemonset("", NODES, NODES), number) for number in range(daemonsets)]
        named = [self._named(healthy, daemonsets + number) for number in range(scalables)]
        quiet = scalables // QUIET_ONE_IN
        self._deployments, self._statefulsets = named[: scalables - quiet], named[scalables - quiet :]
        self._autoscaled = {record.uid: record for record in self._deployments[::AUTOSCALED_ONE_IN]}
        self._workloads = self.daemonsets + self._deployments
        self._count = daemonsets + scalables
        self._steps = 0
        self._dipped = set()
        self._ending = defaultdict(list)

    def _named(self, record, number):
        name = f"service-{number}"
        values = record.values._replace(labels=to_json({"app": name, "team": f"team-{number % 100}"}))
        uid = str(uuid.UUID(int=self._chance.getrandbits(128)))
        return replace(record, uid=uid, namespace=f"team-{number % 100}", name=name, values=values)

    def start(self):
        watch_all(
            self._stage,
            daemonsets=self.daemonsets,
            deployments=self._deployments,
            nodes=[node(f"node-{number}") for number in range(NODES)],
            pods=[_pod(record, number) for record in self.daemonsets for number in range(NODES)],
        )
        self._stage.watch(*self._statefulsets, scope=STATEFULSETS)
        self._stage.watch(*map(_autoscaler, self._autoscaled.values()), scope=AUTOSCALERS)
        return self

    def step(self, count, length, one_in=ONE_IN):
        """Ends the dips that are due and begins `count` more, spread over `length`."""
        stage, chance = self._stage, self._chance
        ending = self._ending.pop(self._steps, [])
        drawn = chance.sample(self._workloads, count + len(self._dipped))
        beginning = [(record, chance.randrange(NODES)) for record in drawn if record.uid not in self._dipped][
            :count
        ]
        self._dipped -= {record.uid for record, _ in ending}
        self._dipped |= {record.uid for record, _ in beginning}
        for dip in beginning:
            steps = 1 if chance.randrange(one_in) else min(LONG_DIP // length, 15)
            self._ending[self._steps + steps].append(dip)
        turns = [*((*dip, False) for dip in ending), *((*dip, True) for dip in beginning)]
        for index, turn in enumerate(turns):
            self._turn(stage.clock() + length * index // len(turns), *turn)
        stage.clock.now += length
        self._steps += 1

    def flap(self, minutes):
        """Every workload changes once a minute."""
        for minute in range(minutes):
            self._stage.clock.now += MINUTE
            for record in self._workloads:
                self._turn(self._stage.clock(), record, minute // 2 % NODES, minute % 2 == 0)
            self._stage.pipeline.pass_time(self._stage.clock())
        self._stage.apply()

    def hold_autoscalers(self):
        records = map(_autoscaler, self._autoscaled.values())
        self._stage.change(
            *(replace(one, values=one.values._replace(state="held")) for one in records), scope=AUTOSCALERS
        )

    def _turn(self, time, workload, node_number, is_dipping):
        for scope, record in _changes(workload, node_number, is_dipping, workload.uid in self._autoscaled):
            self._stage.pipeline.apply_and_derive(Changed(time, scope, record))

    def run(self, days):
        """The recorder takes 15 s for each day, so after the first few it records only the incidents."""
        start, a_day = self._stage.clock(), self._count * CHANGES_A_DAY // 2
        self._dip(min(days, RECORDED_DAYS), a_day, 2 * MINUTE, ONE_IN)
        if days > RECORDED_DAYS:
            self._dip(days - RECORDED_DAYS, a_day // ONE_IN, LONG_DIP // 6, 1)
            _repeat(self._stage, start, RECORDED_DAYS * DAY)
        return self

    def _dip(self, days, a_day, length, one_in):
        steps = DAY // length
        for index in range(int(days * steps)):
            self.step((index + 1) * a_day // steps - index * a_day // steps, length, one_in)
            self._stage.pipeline.pass_time(self._stage.clock())
            if index % 100 == 0:
                self._stage.apply()
        self._stage.apply()


def _repeat(stage, start, period):
    """Copies the changes of the first period into each later one."""
    shifts = func.json_each(to_json(list(range(period, stage.clock() - start, period)))).table_valued("value")
    with stage.store.writing() as connection:
        for name in ("daemonsets", "scales", "autoscalers", "placements", "coverage"):
            table = changes[name]
            time = table.c.time + shifts.c.value
            copies = (
                select(*(time if column is table.c.time else column for column in table.c))
                .join(shifts, time < stage.clock())
                .where(table.c.event == STORED_EVENTS.index(Event.CHANGED), table.c.time < start + period)
                .order_by(table.c.object_id, time)
            )
            connection.execute(insert(table).prefix_with("OR IGNORE").from_select(table.c.keys(), copies))


def _pod(owner, number, failure=None):
    record = pod(owner.name, f"node-{number}", failure, owner=owner.uid)
    return replace(record, namespace=owner.namespace)


def _autoscaler(target, is_dipping=False):
    return autoscaler(target.name, target.name, 6 - is_dipping, target.namespace)


def _changes(record, node_number, is_dipping, is_autoscaled):
    if hasattr(record.values, "numberReady"):
        ready = NODES - is_dipping
        values = record.values._replace(
            numberReady=ready, numberAvailable=ready, numberUnavailable=NODES - ready
        )
        yield POD_SCOPE, _pod(record, node_number, "CrashLoopBackOff" if is_dipping else None)
        yield SCOPE, replace(record, values=values)
    else:
        values = record.values._replace(readyReplicas=6 - is_dipping, availableReplicas=6 - is_dipping)
        yield DEPLOYMENTS, replace(record, values=values)
        if is_autoscaled:
            yield AUTOSCALERS, _autoscaler(record, is_dipping)
