"""Who wrote a field, from managedFields."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct, field

from kubelapse.kube.api_types import Metadata
from kubelapse.model.scale import UNKNOWN_WRITER


class _Entry(Struct):
    manager: str = ""
    # Left undecoded until asked for: this is most of an object's bytes.
    fieldsV1: msgspec.Raw = field(default_factory=lambda: msgspec.Raw(b"{}"))


class ManagedMetadata(Metadata):
    managedFields: list[_Entry] | None = None

    def writers_of(self, path: Sequence[str] | None) -> str:
        """The field managers that own the field at `path`. After a scale to zero, none owns the replicas."""
        if not path:
            return UNKNOWN_WRITER
        names = {entry.manager for entry in self.managedFields or () if _has(entry.fieldsV1, path)}
        return ", ".join(sorted(names - {""})) or UNKNOWN_WRITER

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
