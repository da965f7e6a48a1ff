"""The rollouts from before a workload was first seen, from the templates that the cluster still has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Raw

from kubelapse.base.json_text import to_json
from kubelapse.collectors.builtin_scales import DEPLOYMENTS, REPLICASETS, STATEFULSETS
from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE
from kubelapse.collectors.past_templates import PastTemplate, past_templates_in
from kubelapse.collectors.revisions import REVISIONS
from kubelapse.derive.changes.sources import credited, marks_on, with_cause, with_release
from kubelapse.derive.changes.templates import template_of
from kubelapse.kube.objects.requests import images_and_requests
from kubelapse.kube.objects.templates import TemplateFacts, compare
from kubelapse.model.datasets.rollout import Outcome, RolloutValues, TemplateChange
from kubelapse.model.pipeline.changes import Remove
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource
from kubelapse.model.replicas import ReplicatedValues

# Where each kind of workload keeps its templates.
_KEPT_IN: dict[Resource, Resource[PastTemplate]] = {
    DEPLOYMENTS: past_templates_in(REPLICASETS),
    DAEMONSET_RESOURCE: past_templates_in(REVISIONS),
    STATEFULSETS: past_templates_in(REVISIONS),
}
# The controllers add these to their copies of a template.
_NOT_THE_USERS = ("metadata.labels.pod-template-hash", "$patch")
_MOST = 10

# By revision, oldest first.
Rollouts = dict[int, RolloutValues]


class Reconstruction:
    """The workloads and their templates are listed in either order."""

    def __init__(self, state: ClusterView) -> None:
        self._state = state
        # By uid, the kinds of the workloads whose earlier rollouts are still to be worked out.
        self.waiting: dict[str, Resource[ReplicatedValues]] = {}

    def take(self) -> Iterator[tuple[Resource, Record[ReplicatedValues], Rollouts]]:
        state, by_owner = self._state, defaultdict(list)
        for templates in set(_KEPT_IN.values()) if self.waiting else ():
            for record in state.records(templates).values():
                by_owner[record.values.owner].append(record.values)
        for uid, resource in list(self.waiting.items()):
            workload = state.records(resource)[uid]
            if state.has_synced(_KEPT_IN[resource], workload.namespace):
                del self.waiting[uid]
                yield resource, workload, self._rollouts(workload, by_owner[uid])

    def unneeded(self) -> list[Remove]:
        """The templates whose workloads have been listed. Call it after `take`."""
        return [
            Remove(resource, uid)
            for resource in set(_KEPT_IN.values())
            for uid, record in self._state.records(resource).items()
            if all(self._state.has_answered(kind, record.namespace) for kind in _KEPT_IN)
        ]

    def _rollouts(self, workload: Record[ReplicatedValues], templates: Sequence[PastTemplate]) -> Rollouts:
        by_number = {number: past for past in templates for number in past.numbers}
        numbers, found, reached = sorted(by_number), {}, 0
        for number in numbers:
            past, before = by_number[number], by_number.get(number - 1)
            is_new = number == min(past.numbers) and (past.created or 0) >= reached
            reached = max(reached, past.created or 0)
            # The first revision came with the workload.
            if number > 1 and number in numbers[-_MOST:]:
                rollout = _between(before, past, workload.values.labels)
                found[number] = rollout._replace(started=past.created if is_new else None)
        if numbers and (before := by_number.get(numbers[-1] - 1)) and numbers[-1] in found:
            found[numbers[-1]] = self._with_writers(found[numbers[-1]], before, workload)
        return found

    def _with_writers(
        self, latest: RolloutValues, before: PastTemplate, workload: Record[ReplicatedValues]
    ) -> RolloutValues:
        """The workload itself still says who wrote the fields of its latest rollout."""
        template = template_of(workload)
        changes, writers = _changes(before, template) if template else ([], "")
        if not changes or to_json(changes) != latest.changes:
            return latest
        return with_release(latest._replace(changedBy=writers), None, marks_on(workload), self._state)


def _between(before: PastTemplate | None, after: PastTemplate, labels: str) -> RolloutValues:
    images = [past and images_and_requests(Raw(past.template.json))[0] for past in (before, after)]
    rollout = RolloutValues(
        None, None, images[0], images[1], Outcome.UNKNOWN.value, None, labels, reconstructed=True
    )
    if not before:
        return rollout
    if changes := _changes(before, after.template)[0]:
        rollout = rollout._replace(changes=to_json(changes))
    if not (marks := after.marks):
        return rollout
    if marks.tool and before.marks and marks.version != before.marks.version:
        rollout = credited(rollout, marks)
    return rollout if before.marks and before.marks.cause == marks.cause else with_cause(rollout, marks.cause)


def _changes(before: PastTemplate, after: TemplateFacts) -> tuple[list[TemplateChange], str]:
    changes, writers = compare(before.template.json, after, is_whole=True)
    return [change for change in changes if change.path not in _NOT_THE_USERS], writers
