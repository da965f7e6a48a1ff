"""Who wrote a field, from managedFields."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from kubelapse.kube.objects.api_types import Metadata, moment
from kubelapse.model.datasets.scale import UNKNOWN_WRITER


class _Entry(Struct):
    manager: str = ""
    subresource: str = ""
    time: datetime | None = None
    # Left undecoded until asked for: this is most of an object's bytes.
    fieldsV1: msgspec.Raw = field(default_factory=lambda: msgspec.Raw(b"{}"))


class FieldOwners(NamedTuple):
    """Each manager of an object's spec, with its fields. If there is only one, they are not kept."""

    managers: tuple[tuple[str, bytes | None], ...] = ()

    def writers_of(self, paths: Sequence[Sequence[str | tuple[str]]]) -> str:
        decoded = [(manager, fields and msgspec.json.decode(fields)) for manager, fields in self.managers]
        names = set()
        for path in paths:
            depths = [(_depth(fields, path), manager) for manager, fields in decoded]
            # An empty entry can mean all that is inside, or only the field itself. A closer one decides.
            deepest = max((depth for depth, _ in depths), default=-1)
            names |= {manager for depth, manager in depths if depth == deepest >= 0}
        return ", ".join(sorted(names - {""})) or UNKNOWN_WRITER


def _depth(fields: object, path: Sequence[str | tuple[str]], reached: int = 0) -> int:
    """How far along the path a manager's fields go, or -1 if they leave it. A tuple names a list's member."""
    if not (path and isinstance(fields, dict) and fields):
        return reached
    if isinstance(step := path[0], str):
        keys = [f"f:{step}"] if f"f:{step}" in fields else []
    else:
        # Ports and mounts are listed under other keys than their name, so any member has to do.
        keys = [
            key
            for key in fields
            if key.startswith("k:") and (f'"name":"{step[0]}"' in key or '"name":' not in key)
        ]
    return max((_depth(fields[key], path[1:], reached + 1) for key in keys), default=-1)


class ManagedMetadata(Metadata):
    managedFields: list[_Entry] | None = None

    def writers_of(self, path: Sequence[str] | None) -> str:
        """The field managers that own the field at `path`. After a scale to zero, none owns the replicas."""
        if not path:
            return UNKNOWN_WRITER
        names = {entry.manager for entry in self.managedFields or () if _has(entry.fieldsV1, path)}
        return ", ".join(sorted(names - {""})) or UNKNOWN_WRITER

    def writers_below(self, name: str) -> dict[str, str]:
        """By key, the field managers of the members of one top-level field."""
        writers = defaultdict(list)
        for entry in self.managedFields or ():
            members = (_decode_level(entry.fieldsV1) or {}).get(f"f:{name}")
            for key in (_decode_level(members) if members else None) or ():
                writers[key.removeprefix("f:")].append(entry.manager)
        return {key: ", ".join(sorted(set(managers))) for key, managers in writers.items()}

    def times_written(self) -> dict[str, int]:
        """By field manager, when it last changed anything but the status or the scale."""
        entries = (entry for entry in self.managedFields or () if not entry.subresource)
        return dict(sorted((entry.manager, moment(entry.time) or 0) for entry in entries))

    def field_owners(self) -> FieldOwners:
        entries = [entry for entry in self.managedFields or () if not entry.subresource]
        return FieldOwners(
            tuple((entry.manager, bytes(entry.fieldsV1) if len(entries) > 1 else None) for entry in entries)
        )

    def has_written(self, path: Sequence[str]) -> bool:
        """Whether a field manager owns the field at `path`. One that none owns may still exist."""
        return any(_has(entry.fieldsV1, path) for entry in self.managedFields or ())


_decode_level = msgspec.json.Decoder(dict[str, msgspec.Raw] | None).decode


def _has(fields: msgspec.Raw, path: Sequence[str]) -> bool:
    for key in path:
        level: dict[str, msgspec.Raw] = _decode_level(fields) or {}
        if f"f:{key}" not in level:
            return False
        fields = level[f"f:{key}"]
    return True
