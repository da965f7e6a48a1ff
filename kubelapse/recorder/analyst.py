"""Stands between observations and the ledger, and adds all that can be worked out from them."""

from collections.abc import Iterable
from typing import Any

from kubelapse.config.incident_rules import IncidentRules
from kubelapse.model.datasets import AUTOSCALER_RESOURCE, DAEMONSET_RESOURCE, NODE_RESOURCE
from kubelapse.model.facts import PODS, REFUSALS, REVISIONS
from kubelapse.model.incident import is_named
from kubelapse.model.observations import (
    Changed,
    Deleted,
    Listed,
    Observation,
    Record,
    Reported,
    Resource,
    Scope,
    WatchEnded,
)
from kubelapse.model.rows import Row
from kubelapse.model.scale import SCALES
from kubelapse.recorder.certificates import Certificates
from kubelapse.recorder.ledger import Ledger
from kubelapse.recorder.lookout import Lookout
from kubelapse.recorder.placer import Placer
from kubelapse.recorder.rollout_log import RolloutLog
from kubelapse.recorder.sight import Sight

_PLACED_FROM = frozenset({DAEMONSET_RESOURCE, NODE_RESOURCE, PODS, REVISIONS, REFUSALS})


def _is_judged(resource: Resource) -> bool:
    return resource.dataset == SCALES.name or resource in (
        DAEMONSET_RESOURCE,
        NODE_RESOURCE,
        AUTOSCALER_RESOURCE,
    )


class Analyst:
    def __init__(
        self, ledger: Ledger, cluster: str, rules: IncidentRules, recent: Iterable[Row[Any]]
    ) -> None:
        required = tuple(one for one in rules.require if is_named(cluster, one.clusters))
        rules = rules.model_copy(update={"require": required})
        self._ledger = ledger
        self._sight = Sight(ledger)
        self._certificates = Certificates(ledger, self._sight)
        self._placer = Placer(ledger, self._sight, rules)
        self._rollouts = RolloutLog(ledger)
        self._lookout = Lookout(cluster, rules, ledger, self._sight, self._placer, self._rollouts)
        self._lookout.recall(recent)
        ledger.listener = self._note

    def apply(self, observation: Observation) -> None:
        for admitted in self._certificates.admit(observation):
            is_event = isinstance(admitted, Changed | Deleted)
            if isinstance(admitted, Listed | Reported):
                self._note_answer(admitted)
            self._ledger.apply(admitted)
            if not is_event:
                self._sight.apply(admitted)
                self._placer.follow_sight()
            if isinstance(admitted, WatchEnded):
                self._forget_pods(admitted.scope)
            self._placer.settle()

    def count(self) -> None:
        """Placements that time has changed, and the counts of all that have."""
        self._placer.settle()
        self._placer.count()

    def review(self) -> None:
        self._lookout.review()

    def _forget_pods(self, scope: Scope) -> None:
        """Only a new list ends the gap, and keeping them until then would double the memory for pods."""
        if scope.resource == PODS and not self._sight.interval(*scope):
            self._ledger.keep_only(scope, (), after_gap=True)

    def _note_answer(self, answer: Listed | Reported) -> None:
        scope = answer.scope if isinstance(answer, Listed) else answer.subject
        if isinstance(scope, str):
            return
        if scope.resource == REVISIONS:
            self._placer.review_templates()
        if isinstance(answer, Listed) and _is_judged(scope.resource) and not self._sight.is_sound(*scope):
            self._lookout.note_listed(scope.resource, answer.records)

    def _note(self, resource: Resource, before: Record | None, after: Record | None, after_gap: bool) -> None:
        if resource in _PLACED_FROM:
            self._placer.note(resource, before, after)
        if _is_judged(resource):
            self._rollouts.note(resource, before, after, after_gap)
            self._lookout.note(resource, before, after, after_gap)
