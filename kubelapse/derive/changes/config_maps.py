"""The `configmaps` dataset: each change of a ConfigMap, for each workload that uses it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from msgspec import json

from kubelapse.base.json_text import to_json
from kubelapse.base.packed_lines import pack_named, unpack_named
from kubelapse.collectors.builtin_scales import BUILT_IN_KINDS, REPLICASETS
from kubelapse.collectors.config_maps import ALL_KEYS, CONFIG_MAPS, ConfigMap
from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE
from kubelapse.collectors.replicasets import LINKS
from kubelapse.derive.changes.sources import with_release
from kubelapse.derive.changes.template_ids import keyed
from kubelapse.derive.notes import Notes
from kubelapse.derive.owners import Owners
from kubelapse.model.datasets.config_change import CONFIG_CHANGES, ConfigChange
from kubelapse.model.datasets.scale import UNKNOWN_WRITER
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.pipeline.changes import CLOCK, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource
from kubelapse.model.replicas import ReplicatedValues
from kubelapse.model.rows import Row

_MOST_KEYS = 50
_MOST_RECENT = 3
_WITH_TEMPLATES: tuple[Resource, ...] = (DAEMONSET_RESOURCE, *BUILT_IN_KINDS)

# By key, a digest of its value under the collector's own key.
Digests = dict[str, str]
Users = Mapping[str, list[tuple[Resource, Record[ReplicatedValues]]]]


class DatedChange(NamedTuple):
    time: int
    values: ConfigChange


# Under each workload's name, as `str` gives it: the last change of each of a few ConfigMaps, oldest first.
RECENT_CONFIG_CHANGES: Resource[tuple[DatedChange, ...]] = Resource("recent config changes", "", "", "")


class ConfigMapTracker:
    """ConfigMaps are named NAMESPACE/NAME here, so one that is replaced during a gap has simply changed."""

    reads = datasets_of(CONFIG_MAPS, *REPLICATED_DATASETS) | {CLOCK}

    def __init__(
        self,
        state: ClusterView,
        owners: Owners,
        notes: Notes,
        key: bytes,
        stored: Iterable[Row[ConfigChange]],
    ) -> None:
        """`stored` are recent rows of earlier runs, oldest first."""
        self._state, self._owners, self._notes, self._key = state, owners, notes, key
        # What the last run left. It is taken out of the notes, since after a crash it would be out of date.
        self._saved = dict(unpack_named(notes.config_digests)) if notes.config_key == keyed(key, "") else {}
        notes.config_digests = ""
        # Those that have yet to be written for their users, who after a start may not have been listed.
        self._found: list[tuple[str, ConfigChange]] = []
        self._recent: dict[str, dict[str, DatedChange]] = defaultdict(dict)
        self._unwritten = [
            self._remember(str(row.workload), row.time, row.values) for row in stored if row.values
        ]

    def derive(self, changes: ChangeSet) -> list[Write]:
        writes, self._unwritten = self._unwritten, []
        self._found += self._compare(changes)
        if self._found and (CLOCK in changes.by_dataset):
            writes += self._write_for_users()
        for change in (change for dataset in REPLICATED_DATASETS for change in changes.of(dataset)):
            if self._recent and not change.after:
                name = str(self._state.workload(change.resource, change.record))
                writes += [Remove(RECENT_CONFIG_CHANGES, name)] if self._recent.pop(name, None) else []
        return writes

    def leave_notes(self) -> None:
        """For the next run: the ConfigMaps in use, and those of the last run that this one has not seen."""
        records = self._state.records(CONFIG_MAPS).values()
        users = self._users() if records else {}
        used = {_path(record): record.values for record in records if _path(record) in users}
        unseen = ((path, digests) for path, digests in self._saved.items() if path not in used)
        seen = ((path, json.encode(self._digests(path, used[path]))) for path in sorted(used))
        self._notes.config_digests = pack_named(chain(unseen, seen))
        self._notes.config_key = keyed(self._key, "")

    def _compare(self, changes: ChangeSet) -> Iterator[tuple[str, ConfigChange]]:
        found = changes.of(CONFIG_MAPS)
        before = {_path(change.record): change.before.values for change in reversed(found) if change.before}
        # In a list, the old objects go before the new ones come.
        for path, change in {_path(change.record): change for change in found}.items():
            old, new = before.get(path), change.after.values if change.after else None
            saved = self._take_saved(path)
            earlier = self._digests(path, old) if old else saved
            if earlier is None and change.after_gap:
                continue
            if values := self._difference(path, earlier, new, change.after_gap):
                yield (
                    path,
                    with_release(values, old.marks if old else None, new.marks if new else None, self._state),
                )
        for path in list(self._saved) if CONFIG_MAPS.dataset in changes.resynced else ():
            is_gone = self._state.has_synced(CONFIG_MAPS, path.partition("/")[0])
            if is_gone and (values := self._difference(path, self._take_saved(path), None, True)):
                yield path, values

    def _take_saved(self, path: str) -> Digests | None:
        """They stay JSON until now, which takes a fifth of the memory."""
        saved = self._saved.pop(path, None)
        return None if saved is None else json.decode(saved, type=Digests)

    def _difference(
        self, path: str, before: Digests | None, after: ConfigMap | None, is_late: bool
    ) -> ConfigChange | None:
        old, new, entries = (
            before or {},
            self._digests(path, after) if after else {},
            after.entries if after else {},
        )
        keys = sorted(key for key in old | new if old.get(key) != new.get(key))
        change = "created" if before is None else "changed" if after else "deleted"
        if change == "changed" and not keys:
            return None
        writers = {name for key in keys if key in entries for name in entries[key].writers.split(", ")}
        return ConfigChange(
            path.partition("/")[2],
            change,
            None if ALL_KEYS in keys else to_json(keys[:_MOST_KEYS]),
            ", ".join(sorted(writers - {UNKNOWN_WRITER})) or UNKNOWN_WRITER,
            None,
            None,
            is_late,
            "{}",
        )

    def _digests(self, path: str, config_map: ConfigMap) -> Digests:
        return {
            key: keyed(self._key, f"{path} {key} {entry.digest.hex()}")
            for key, entry in config_map.entries.items()
        }

    def _write_for_users(self) -> Iterator[Write]:
        state, users, found, self._found = self._state, self._users(), self._found, []
        for number, (path, values) in enumerate(found):
            namespace = path.partition("/")[0]
            if values.seenLate and not all(state.has_answered(kind, namespace) for kind in _WITH_TEMPLATES):
                self._found.append((path, values))
                continue
            for resource, user in users.get(path, ()):
                own = values._replace(labels=user.values.labels)
                record = Record(f"{user.uid}/{state.now}/{number}", user.namespace, user.name, own)
                yield Put(resource._replace(dataset=CONFIG_CHANGES.name), record)
                yield self._remember(str(state.workload(resource, user)), state.now, own)

    def _users(self) -> Users:
        """By ConfigMap. A custom resource uses those of the ReplicaSets that it runs."""
        users: dict[str, dict[str, tuple[Resource, Record[Any]]]] = defaultdict(dict)
        for resource in _WITH_TEMPLATES:
            for record in self._state.records(resource).values() if resource != REPLICASETS else ():
                for name in getattr(record.facts, "config_maps", ()):
                    users[f"{record.namespace}/{name}"][record.uid] = resource, record
        for link in self._state.records(LINKS).values():
            if link.values.config_maps and (
                user := self._owners.get(link.values.owner) or self._owners.get(link.uid)
            ):
                for name in link.values.config_maps:
                    users[f"{link.namespace}/{name}"][user.record.uid] = user.resource, user.record
        return {path: list(own.values()) for path, own in users.items()}

    def _remember(self, workload: str, time: int, values: ConfigChange) -> Write:
        recent = self._recent[workload]
        recent.pop(values.configMap, None)
        recent[values.configMap] = DatedChange(time, values)
        for name in list(recent)[:-_MOST_RECENT]:
            del recent[name]
        return Put(RECENT_CONFIG_CHANGES, Record(workload, "", "", tuple(recent.values())))


def _path(config_map: Record) -> str:
    return f"{config_map.namespace}/{config_map.name}"
