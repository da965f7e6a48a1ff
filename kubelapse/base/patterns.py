"""Shell patterns, such as `team-*`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase


def is_named(name: str, patterns: Sequence[str]) -> bool:
    """Whether one of the shell patterns matches the name. With no patterns, every name matches."""
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name
