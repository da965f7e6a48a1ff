"""Checks the values of a team's annotations. Each parser returns the form that is stored."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial

from kubelapse.base.errors import UsageError, suggest
from kubelapse.base.times import DAY, exact_duration, parse_duration
from kubelapse.base.words import parse_percentage, printable, shortened
from kubelapse.kube.objects.team_annotations import LONGEST_ANNOTATION
from kubelapse.model.datasets.team_settings import ALL_TYPES, NO_TYPES, TeamSettings

# With no user or password, and nothing that could end the link in HTML, Markdown or a chat.
_LINK = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?([/?#][^\s<>\"`|\\]*)?", re.IGNORECASE)
_MOST_QUOTED = 40


def parse(annotations: Iterable[tuple[str, str]], types: Collection[str], where: str) -> TeamSettings:
    """`types` are those of incidents. `where` follows the name of an annotation that is bad."""
    parsers: dict[str, Callable[[str], str]] = {
        "hold": _hold,
        "ignore": partial(_ignore, types),
        "target": _target,
        "runbook": _runbook,
    }
    good, bad = {}, []
    for name, text in annotations:
        try:
            if len(text) > LONGEST_ANNOTATION:
                raise UsageError(f"it is longer than {LONGEST_ANNOTATION} characters")
            good[name] = parsers[name](text)
        except UsageError as error:
            bad.append(f"bad kubelapse/{name}{where}: {str(error).rstrip('. ')}")
    hold, ignore, target, runbook = map(good.get, parsers)
    return TeamSettings(hold, ignore, target, runbook, "; ".join(bad) or None)


def _quoted(text: str) -> str:
    return repr(printable(shortened(text, _MOST_QUOTED)))


def _hold(text: str) -> str:
    try:
        if (length := parse_duration(text)) <= DAY:
            return exact_duration(length)
    except (UsageError, OverflowError):
        pass
    raise UsageError(f"{_quoted(text)} is not a duration above zero and up to 1d, such as 3m")


def _ignore(types: Collection[str], text: str) -> str:
    names = set(text.lower().replace("-", "_").replace(",", " ").split())
    if names == {NO_TYPES}:
        return NO_TYPES
    if unknown := names - {*types, ALL_TYPES} if names else {text}:
        name = min(unknown)
        raise UsageError(f"{_quoted(name)} is not a type of incident. {suggest(name, [*types, ALL_TYPES])}")
    return ALL_TYPES if ALL_TYPES in names else ",".join(sorted(names))


def _target(text: str) -> str:
    try:
        return f"{parse_percentage(text) * 100:.10g}"
    except ValueError:
        raise UsageError(f"{_quoted(text)} is not a percentage above 1 and up to 100, such as 99.9") from None


def _runbook(text: str) -> str:
    if text.isprintable() and _LINK.fullmatch(text):
        return text
    # It is not quoted, since it may hold a password.
    raise UsageError("it is not an http or https link without spaces or a password")
