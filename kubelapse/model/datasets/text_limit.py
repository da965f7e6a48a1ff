"""The limit on a stored text that has no shorter one of its own. The API server allows about 1.5 MB."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import accumulate
from operator import attrgetter
from typing import Any

import msgspec

from kubelapse.base.json_text import to_json
from kubelapse.base.words import shortened
from kubelapse.model.datasets.fields import Dataset, Kind
from kubelapse.model.datasets.incident import INCIDENTS
from kubelapse.model.datasets.placement import PLACEMENTS

LONGEST_TEXT = 100_000


def within_limit(dataset: Dataset, values: Any) -> Any:
    """The same values, unless a text is too long."""
    names, texts_of = _limited(dataset)
    if not names or max(map(len, filter(None, texts_of(values))), default=0) <= LONGEST_TEXT:
        return values
    return values._replace(**{name: _cut(text) for name in names if (text := getattr(values, name))})


@cache
def _limited(dataset: Dataset) -> tuple[list[str], Callable[[Any], tuple[str | None, ...]]]:
    """An incident lists all that it hit, and a part of a DaemonSet's rules would place its pods wrongly."""
    names = [
        name
        for name, field in dataset.fields.items()
        if field.kind is Kind.TEXT and dataset is not INCIDENTS and (dataset, name) != (PLACEMENTS, "rules")
    ]
    # With a single name it would give no tuple.
    return names, attrgetter("labels", *names)


def _cut(text: str) -> str:
    """A list or map loses its last members, so that it stays JSON."""
    if len(text) <= LONGEST_TEXT:
        return text
    with suppress(msgspec.DecodeError):
        whole = msgspec.json.decode(text, type=list | dict)
        members = list(whole.items() if isinstance(whole, dict) else whole)
        ends = accumulate(len(to_json(member)) + 1 for member in members)
        return to_json(type(whole)(members[: sum(end < LONGEST_TEXT for end in ends)]))
    return shortened(text, LONGEST_TEXT)
