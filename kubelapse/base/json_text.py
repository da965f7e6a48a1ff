"""Lists and maps as the JSON text that a row holds."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import msgspec

T = TypeVar("T")

_decode_labels = msgspec.json.Decoder(dict[str, str]).decode
_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)
_encode = msgspec.json.Encoder(order="sorted").encode


def to_json(value: object) -> str:
    """A list or map as the text that a field holds. Equal values give equal text."""
    return _encode(value).decode()


def from_json(text: str, shape: type[T]) -> T:
    return cast("T", _decoder(shape).decode(text))


def members_of(text: str) -> list[str]:
    """The JSON of each member of a list, which is not decoded."""
    return [bytes(member).decode() for member in from_json(text, list[msgspec.Raw])]


def labels_from_json(text: str) -> dict[str, str]:
    return _decode_labels(text)


def names_from_json(text: str | None) -> list[str]:
    return from_json(text or "[]", list[str])
