"""Cuts many things into lists of a size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Like `itertools.batched`, which Python 3.11 lacks."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
