"""Long histories, written through the real recorder."""

import random
import uuid

from kubelapse.model.fields import to_json
from kubelapse.model.observations import Changed
from kubelapse.model.times import DAY, MINUTE
from tests.stage import SCOPE, daemonset
from tests.world import DEPLOYMENTS, deployment, watch_all

CHANGES_A_DAY = 10


class Fleet:
    """Each workload changes ten times a day: five dips that last a minute or two."""

    def __init__(self, stage, daemonsets, deployments):
        self._stage, self._chance = stage, random.Random(1)
        self.records = [(SCOPE, self._named(daemonset("", 120, 120), number)) for number in range(daemonsets)]
        healthy = deployment(
            "", 6, 6, scaledBy="helm", images='["app:1"]', template="1", updateStrategy="RollingUpdate"
        )
        self.records += [
            (DEPLOYMENTS, self._named(healthy, daemonsets + number)) for number in range(deployments)
        ]
        self._dipped = []
        self.lists = {"daemonsets": self._of(SCOPE), "deployments": self._of(DEPLOYMENTS)}

    def _of(self, scope):
        return [record for its, record in self.records if its == scope]

    def _named(self, record, number):
        name = f"service-{number}"
        values = record.values._replace(labels=to_json({"app": name, "team": f"team-{number % 100}"}))
        uid = str(uuid.UUID(int=self._chance.getrandbits(128)))
        return record._replace(uid=uid, namespace=f"team-{number % 100}", name=name, values=values)

    def start(self):
        watch_all(self._stage, **self.lists)
        return self

    def step(self, count, length):
        """Ends the last dips and begins `count` more, spread over `length`."""
        stage, ending = self._stage, self._dipped
        resting = {record.uid for _, record in ending}
        drawn = self._chance.sample(self.records, count + len(ending))
        self._dipped = [one for one in drawn if one[1].uid not in resting][:count]
        changes = [*ending, *((scope, _dipping(record)) for scope, record in self._dipped)]
        for index, (scope, record) in enumerate(changes):
            stage.journal.apply(Changed(stage.clock() + length * index // len(changes), scope, record))
        stage.clock.now += length

    def run(self, days):
        a_day = len(self.records) * CHANGES_A_DAY // 2
        steps = min(DAY // (2 * MINUTE), a_day)
        for index in range(int(days * steps)):
            self.step((index + 1) * a_day // steps - index * a_day // steps, DAY // steps)
            if index % 20 == 0:
                self._stage.apply()
        self._stage.apply()
        return self


def _dipping(record):
    values = record.values
    if hasattr(values, "numberReady"):
        return record._replace(
            values=values._replace(numberReady=119, numberAvailable=119, numberUnavailable=1)
        )
    return record._replace(values=values._replace(readyReplicas=5, availableReplicas=5))
