"""Finds texts that rows refer to and that are gone, as an older release's pruning could leave it."""

from collections import Counter

from sqlalchemy import select

from kubelapse.store.database import Store
from kubelapse.store.retention import references
from kubelapse.store.schema import LOST_TEXT, texts


def lost_texts(store: Store) -> Counter[str]:
    """By dataset, how many it lacks. It reads all rows."""
    used: dict[str, set[int]] = {}
    for dataset, numbers in references(store):
        used.setdefault(dataset, set()).update(numbers)
    with store.reading() as connection:
        present = set(connection.scalars(select(texts.c.id).where(texts.c.text != LOST_TEXT)))
    return +Counter({dataset: len(numbers - present) for dataset, numbers in used.items()})
