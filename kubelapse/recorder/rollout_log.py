"""Records each workload's rollouts as its states go by."""

from kubelapse.analysis import rollouts
from kubelapse.model.observations import Record, Resource
from kubelapse.model.rollout import ROLLOUTS, Outcome
from kubelapse.recorder.ledger import Ledger


class RolloutLog:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._current = {
            uid.partition("/")[0]: record
            for resource, records in ledger.records.items()
            if resource.dataset == ROLLOUTS.name
            for uid, record in records.items()
        }

    def is_under_way(self, uid: str) -> bool:
        return uid in self._current and self._current[uid].values.outcome != Outcome.WAITING

    def note(self, resource: Resource, before: Record | None, after: Record | None, after_gap: bool) -> None:
        workload = after or before
        if not workload or resource.group != "apps" or resource.kind not in rollouts.KINDS:
            return
        current = self._current.pop(workload.uid, None)
        now = self._ledger.now
        went, began = rollouts.advance(
            resource.kind,
            current and current.values,
            before and before.values,
            after and after.values,
            None if after_gap else now,
        )
        if current and went:
            self._put(resource, workload.uid, current._replace(values=went))
        if after and began:
            uid = f"{after.uid}/{after.values.generation}"
            self._put(resource, workload.uid, Record(uid, after.namespace, after.name, began))

    def _put(self, resource: Resource, workload_uid: str, rollout: Record) -> None:
        resource = resource._replace(dataset=ROLLOUTS.name)
        self._ledger.put(resource, rollout)
        if rollout.uid in self._ledger.records[resource]:
            self._current[workload_uid] = rollout
