"""Keeps track of what is wrong with a cluster's collection, so that each thing is logged and stored once."""

import logging

from kubelapse.base.times import SECOND
from kubelapse.model.conditions import CONNECTION, CollectorCondition, ConditionState, Job
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.pipeline.observations import Dropped, Listed, Observation, Reported
from kubelapse.model.records import Scope

log = logging.getLogger(__name__)

# A watch reports a break only once it has given up resuming, when others may have listed again already.
_SETTLING = 10 * SECOND


class ConditionTracker:
    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._news: list[Reported] = []
        self.current: dict[Scope | Job, CollectorCondition] = {}
        self.has_listed_workloads = False
        # When the connection came back, until that has been logged.
        self._reconnected: int | None = None

    def note(self, observation: Observation) -> None:
        if self._reconnected is not None and observation.time >= self._reconnected + _SETTLING:
            self._reconnected = None
            log.info("%s: %s: back to normal", self._cluster, CONNECTION)
        match observation:
            case Reported(time, condition, is_for_users=True):
                self._set(time, condition)
            case Listed(time, scope):
                self.has_listed_workloads |= any(
                    scope.resource.dataset == dataset.name for dataset in WORKLOAD_DATASETS
                )
                self._set(time, CollectorCondition(CONNECTION))
            case Dropped(time, group, plural):
                for subject in list(self.current):
                    if isinstance(subject, Scope) and subject.resource.group_and_plural == (group, plural):
                        self._set(time, CollectorCondition(subject))

    def take_news(self) -> list[Reported]:
        """The conditions that have changed since the last call."""
        news, self._news = self._news, []
        return news

    def _set(self, time: int, condition: CollectorCondition) -> None:
        subject, state = condition.subject, condition.state
        before = self.current.get(subject, CollectorCondition(subject))
        if condition == before:
            return
        self._news.append(Reported(time, condition._replace(cluster=self._cluster)))
        if state is ConditionState.OK:
            del self.current[subject]
            if subject == CONNECTION:
                self._reconnected = time
            else:
                log.info("%s: %s: back to normal", self._cluster, subject)
            return
        self.current[subject] = condition
        if subject == CONNECTION and self._reconnected is not None:
            self._reconnected = None
            return
        # An outage words its error differently from one try to the next.
        if not before.state == state == ConditionState.FAILING:
            what = state if state is ConditionState.NOT_PERMITTED else subject
            log.warning("%s: %s: %s", self._cluster, what, condition.message)
