"""Says which fields of a template a rollout changed, also when the last run saw the earlier template."""

import base64
import zlib
from collections.abc import Callable
from functools import cached_property

import msgspec

from kubelapse.base.json_text import to_json
from kubelapse.kube.objects.templates import TemplateFacts, compare, public_part
from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.rollout import RolloutValues
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.replicas import ReplicatedValues

_decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Templates:
    """Whole templates stay in memory. A run leaves the next one only the parts that may be stored."""

    def __init__(self, saved: str | None) -> None:
        self._packed = saved

    @cached_property
    def _saved(self) -> dict[str, msgspec.Raw]:
        """By the template's digest. They are large, and most runs need them only when they end."""
        return _decode(zlib.decompress(base64.b64decode(self._packed))) if self._packed else {}

    def with_changes(
        self, rollout: RolloutValues, before: Record[ReplicatedValues], after: Record[ReplicatedValues]
    ) -> RolloutValues:
        old, new = template_of(before), template_of(after)
        earlier = old.json if old else self._saved.get(before.values.template or "")
        if not (earlier and new):
            return rollout
        changes, writers = compare(bytes(earlier), new, is_whole=old is not None)
        return rollout._replace(changes=to_json(changes), changedBy=writers) if changes else rollout

    def seems_the_same(self, stored: ReplicatedValues, after: Record[ReplicatedValues]) -> bool:
        """By the parts that may be stored, and by whether its controller has begun to replace its pods."""
        if _has_outdated_pods(after.values) and not _has_outdated_pods(stored):
            return False
        earlier, new = self._saved.get(stored.template or ""), template_of(after)
        return (
            bytes(earlier) == public_part(new.json)
            if earlier and new
            else stored.images == after.values.images
        )

    def save(self, state: ClusterView) -> str | None:
        """None if it would be the same as what was saved before."""
        kept: dict[str, msgspec.Raw] = {}
        for resource in (
            resource for dataset in REPLICATED_DATASETS for resource in state.resources(dataset)
        ):
            for record in state.records(resource).values():
                digest = record.values.template or ""
                if digest in self._saved:
                    kept[digest] = self._saved[digest]
                elif digest not in kept and (template := template_of(record)):
                    kept[digest] = msgspec.Raw(public_part(template.json))
        if kept.keys() == self._saved.keys():
            return None
        return _pack(kept)

    def renamed(self, new_id: Callable[[str], str]) -> str:
        """What was saved before, under other ids."""
        return _pack({new_id(old): template for old, template in self._saved.items()})


def _pack(templates: dict[str, msgspec.Raw]) -> str:
    return base64.b64encode(zlib.compress(msgspec.json.encode(templates), 1)).decode()


def template_of(record: Record[ReplicatedValues]) -> TemplateFacts | None:
    template = getattr(record.facts, "template", None)
    # A ReplicaSet's facts have only a digest under that name.
    return template if isinstance(template, TemplateFacts) else None


def _has_outdated_pods(values: ReplicatedValues) -> bool:
    if isinstance(values, DaemonSetValues):
        return values.updatedNumberScheduled < values.currentNumberScheduled
    return values.updatedReplicas is not None and values.updatedReplicas < (values.statusReplicas or 0)
