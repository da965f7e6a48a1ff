"""Says which fields of a template a rollout changed, also when the last run saw the earlier template."""

from collections.abc import Callable
from functools import cached_property
from itertools import chain

from kubelapse.base.json_text import to_json
from kubelapse.base.packed_lines import pack_named, unpack_named
from kubelapse.kube.objects.templates import TemplateFacts, compare, public_part
from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.rollout import RolloutValues
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.replicas import ReplicatedValues


class Templates:
    """Whole templates stay in memory. A run leaves the next one only the parts that may be stored."""

    def __init__(self, saved: str | None) -> None:
        self._packed = saved or ""

    @cached_property
    def _saved(self) -> dict[str, bytes]:
        """By the template's id. They are large, and most runs never need them."""
        return dict(unpack_named(self._packed))

    def with_changes(
        self, rollout: RolloutValues, before: Record[ReplicatedValues], after: Record[ReplicatedValues]
    ) -> RolloutValues:
        old, new = template_of(before), template_of(after)
        earlier = old.json if old else self._saved.get(before.values.template or "")
        if not (earlier and new):
            return rollout
        changes, writers = compare(earlier, new, is_whole=old is not None)
        return rollout._replace(changes=to_json(changes), changedBy=writers) if changes else rollout

    def seems_the_same(self, stored: ReplicatedValues, after: Record[ReplicatedValues]) -> bool:
        """By the parts that may be stored, and by whether its controller has begun to replace its pods."""
        if _has_outdated_pods(after.values) and not _has_outdated_pods(stored):
            return False
        earlier, new = self._saved.get(stored.template or ""), template_of(after)
        return earlier == public_part(new.json) if earlier and new else stored.images == after.values.images

    def save(self, state: ClusterView) -> str | None:
        """None if it would be the same as what was saved before."""
        resources = (resource for dataset in REPLICATED_DATASETS for resource in state.resources(dataset))
        records = (record for resource in resources for record in state.records(resource).values())
        present = {record.values.template or "": template_of(record) for record in records}
        saved = {name for name, _ in unpack_named(self._packed)}
        new = {name: template for name, template in present.items() if template and name not in saved}
        if not new and saved <= present.keys():
            return None
        kept = ((name, template) for name, template in unpack_named(self._packed) if name in present)
        return pack_named(chain(kept, ((name, public_part(template.json)) for name, template in new.items())))

    def renamed(self, new_id: Callable[[str], str]) -> str:
        """What was saved before, under other ids."""
        return pack_named((new_id(old), template) for old, template in unpack_named(self._packed))


def template_of(record: Record[ReplicatedValues]) -> TemplateFacts | None:
    template = getattr(record.facts, "template", None)
    # A ReplicaSet's facts have only a digest under that name.
    return template if isinstance(template, TemplateFacts) else None


def _has_outdated_pods(values: ReplicatedValues) -> bool:
    if isinstance(values, DaemonSetValues):
        return values.updatedNumberScheduled < values.currentNumberScheduled
    return values.updatedReplicas is not None and values.updatedReplicas < (values.statusReplicas or 0)
