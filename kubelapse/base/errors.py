"""Failures that a user can mend. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class KubelapseError(Exception):
    """kubelapse could not do what was asked."""

    exit_status = 1


class UsageError(KubelapseError, ValueError):
    """An argument or a setting is wrong."""

    exit_status = 2


class NoAccessError(KubelapseError):
    """The caller is known, and may not do this."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped word to the right ones."""
    choices = sorted(known)
    if close := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There is none to choose from."
