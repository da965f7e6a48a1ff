"""Totals with all their numbers side by side in one integer, so that one addition sums them all."""

import struct

from msgspec.structs import astuple

from kubelapse.history.figures.totals import Totals

_NUMBERS = struct.Struct(f">{len(Totals.__struct_fields__) - 1}Q")
# With more, a sum of many could spill into the number beside it. A million replicas stay below it.
_MOST = 2**54


def packed(totals: Totals) -> int | None:
    """Without `seen`, or None if they do not fit."""
    try:
        return int.from_bytes(_NUMBERS.pack(*astuple(totals)[:-1])) if totals.needed < _MOST else None
    except struct.error:
        return None


def unpacked(total: int) -> Totals:
    totals = Totals(*_NUMBERS.unpack(total.to_bytes(_NUMBERS.size)))
    totals.has_existed = bool(totals.has_existed)
    return totals
