"""Gives each pod template an id that says nothing about it.

A checksum in the store would let anyone who knows the rest of a template test guesses at a password in it.
So an id is the checksum under a key, and the key is not in the store.
"""

from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from kubelapse.derive.changes.templates import Templates
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.pipeline.observations import Changed, Listed, Observation
from kubelapse.model.records import Record, Resource
from kubelapse.model.replicas import ReplicatedValues

_DATASETS = {dataset.name for dataset in REPLICATED_DATASETS}


class SavedIds(Struct):
    # Which key the stored ids were checked under.
    key_id: str = ""
    # By uid and new id, the id that a template had before this key saw it, and keeps.
    kept: dict[str, dict[str, str]] = field(default_factory=dict)


def keyed(key: bytes, text: str) -> str:
    return blake2b(text.encode(), key=key, digest_size=4).hexdigest()


class TemplateIds:
    def __init__(self, state: ClusterView, templates: Templates, key: bytes, saved: str) -> None:
        self._state, self._templates, self._key = state, templates, key
        self._saved = msgspec.json.decode(saved, type=SavedIds)
        self.is_new_key = self._saved.key_id != keyed(key, "")
        if self.is_new_key:
            self._saved = SavedIds(keyed(key, ""))

    def apply(self, observation: Observation) -> Observation:
        """The observation, with an id in place of each workload's checksum."""
        match observation:
            case Changed(_, scope, record) if scope.resource.dataset in _DATASETS:
                return observation._replace(record=self._with_id(scope.resource, record))
            case Listed(_, scope, records) if scope.resource.dataset in _DATASETS:
                return observation._replace(
                    records=[self._with_id(scope.resource, record) for record in records]
                )
        return observation

    def save(self) -> str:
        kinds = (kind for dataset in REPLICATED_DATASETS for kind in self._state.resources(dataset))
        alive = {uid for kind in kinds for uid in self._state.records(kind)}
        kept = {uid: ids for uid, ids in self._saved.kept.items() if uid in alive}
        return msgspec.json.encode(replace(self._saved, kept=kept)).decode()

    def _with_id(self, resource: Resource, record: Record[Any]) -> Record:
        values = record.values
        if not (isinstance(values, ReplicatedValues) and values.template):
            return record
        new, kept = keyed(self._key, f"{record.uid} {values.template}"), self._saved.kept
        known = self._state.records(resource).get(record.uid)
        if known and known.facts is None and isinstance(stored := known.values, ReplicatedValues):
            is_same = stored.generation == values.generation or (
                self.is_new_key and self._templates.seems_the_same(stored, record)
            )
            if is_same and stored.template and stored.template != new:
                kept.setdefault(record.uid, {})[new] = stored.template
        chosen = kept[record.uid].get(new, new) if record.uid in kept else new
        return replace(record, values=values._replace(template=chosen))
