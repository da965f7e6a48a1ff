"""Who wrote a field, from managedFields."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, field

from kubelapse.collectors.shapes import Metadata
from kubelapse.model.scale import UNKNOWN_WRITER


class _Entry(Struct):
    manager: str = ""
    # Left undecoded until asked for: this is most of an object's bytes.
    fieldsV1: msgspec.Raw = field(default_factory=lambda: msgspec.Raw(b"{}"))


class ManagedMetadata(Metadata):
    managedFields: list[_Entry] | None = None

    def writers_of(self, path: Sequence[str] | None) -> str:
        """Nobody owns replicas after a scale to zero, so the last writer can be unknown."""
        if not path:
            return UNKNOWN_WRITER
        names = {entry.manager for entry in self.managedFields or () if _has(entry.fieldsV1, path)}
        return ", ".join(sorted(names - {""})) or UNKNOWN_WRITER


_decode_level = msgspec.json.Decoder(dict[str, msgspec.Raw] | None).decode


def _has(fields: Any, path: Sequence[str]) -> bool:
    for key in path:
        fields = (_decode_level(fields) or {}).get(f"f:{key}")
        if fields is None:
            return False
    return True
