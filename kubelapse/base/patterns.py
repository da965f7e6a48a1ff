"""Shell patterns, such as `team-*`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache


def is_named(name: str, patterns: Sequence[str]) -> bool:
    """Whether one of the shell patterns matches the name. With no patterns, every name matches."""
    if not patterns:
        return True
    names, wild = _split(tuple(patterns))
    return name in names or any(fnmatchcase(name, pattern) for pattern in wild)


@lru_cache(maxsize=256)
def _split(patterns: tuple[str, ...]) -> tuple[frozenset[str], list[str]]:
    """A team's namespaces can be hundreds of plain names."""
    wild = list(filter(is_pattern, patterns))
    return frozenset(patterns).difference(wild), wild


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name
