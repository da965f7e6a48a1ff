"""Keeps track of what is wrong with a cluster's collection, so that each thing is said once."""

import logging

from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.observations import (
    CONNECTION,
    FAILING,
    NOT_PERMITTED,
    Dropped,
    Listed,
    Observation,
    Reported,
    Scope,
    Trouble,
)

log = logging.getLogger(__name__)


class Troubles:
    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self.current: dict[Scope | str, Trouble] = {}
        self.has_listed = False

    def apply(self, observation: Observation) -> list[Reported]:
        """The reports that are news."""
        match observation:
            case Reported():
                reports = [observation]
            case Listed(time, scope):
                self.has_listed |= any(scope.resource.dataset == one.name for one in WORKLOAD_DATASETS)
                reports = [Reported(time, CONNECTION, None)]
            case Dropped(time, group, plural):
                reports = [
                    Reported(time, subject, None)
                    for subject in self.current
                    if isinstance(subject, Scope)
                    and (subject.resource.group, subject.resource.plural) == (group, plural)
                ]
            case _:
                return []
        return [report for report in reports if self._is_news(report)]

    def _is_news(self, report: Reported) -> bool:
        _, subject, trouble = report
        before = self.current.get(subject)
        if trouble == before:
            return False
        if trouble is None:
            del self.current[subject]
            log.info("%s: %s: back to normal", self._cluster, subject)
            return True
        self.current[subject] = trouble
        # An outage words its error differently from one try to the next.
        if not (before and before.state == trouble.state == FAILING):
            what = trouble.state if trouble.state == NOT_PERMITTED else subject
            log.warning("%s: %s: %s", self._cluster, what, trouble.message)
        return True
