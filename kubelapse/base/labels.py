"""Label selectors, in kubectl's syntax."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from kubelapse.base.errors import UsageError
from kubelapse.base.json_text import labels_from_json

_LONGEST = 4000
_KEY = r"(?P<key>[\w][\w./-]*)"
_PRESENCE = re.compile(rf"(?P<negated>!?)\s*{_KEY}")
_EQUALITY = re.compile(rf"{_KEY}\s*(?P<operator>==|!=|=)\s*(?P<value>[\w.-]*)")
_MEMBERSHIP = re.compile(rf"{_KEY}\s+(?P<operator>in|notin)\s*\((?P<values>[\w.,\s-]*)\)")
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")


class Requirement(NamedTuple):
    """One term of a selector. The operators are the API's, and Equals for a `matchLabels` entry."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "Equals" | "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if len(self.values) == 1:
                if not (_INTEGER.fullmatch(value or "") and _INTEGER.fullmatch(self.values[0])):
                    return False
                difference = int(value or "") - int(self.values[0])
                return difference > 0 if self.operator == "Gt" else difference < 0
        return False

    def __str__(self) -> str:
        match self.operator:
            case "Equals":
                return f"{self.key}={self.values[0]}"
            case "Exists":
                return self.key
            case "DoesNotExist":
                return f"!{self.key}"
            case "Gt" | "Lt":
                return f"{self.key}{'>' if self.operator == 'Gt' else '<'}{','.join(self.values)}"
        return f"{self.key} {self.operator.lower()} ({','.join(sorted(self.values))})"


Selector = tuple[Requirement, ...]


@lru_cache(maxsize=20_000)
def selects(selector: Selector, labels: str) -> bool:
    """`labels` is JSON, as rows hold it."""
    decoded = labels_from_json(labels)
    return all(term.matches(decoded) for term in selector)


def label_keys(keys: Iterable[str]) -> tuple[str, ...]:
    """Each once. Raises for one that no label can have."""
    for key in (keys := tuple(dict.fromkeys(keys))):
        if not re.fullmatch(_KEY, key):
            raise UsageError(f"{key!r} is not a label's key. Write one such as team, with no value.")
    return keys


def equalities(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "Equals", (value,)) for key, value in labels.items())


def format_selector(requirements: Iterable[Requirement]) -> str:
    """The string that the API server makes of a selector."""
    return ",".join(str(term) for term in sorted(requirements, key=lambda term: term.key))


def parse_selector(text: str) -> Selector:
    if len(text) > _LONGEST:
        raise UsageError(
            f"The selector has {len(text):,} characters, and the limit is {_LONGEST:,}. "
            "Give the objects a label that they share, and select by that."
        )
    if not text.strip():
        return ()
    return tuple(_parse_term(term.strip()) for term in _COMMA_OUTSIDE_BRACKETS.split(text))


def _parse_term(term: str) -> Requirement:
    if found := _PRESENCE.fullmatch(term):
        return Requirement(found["key"], "DoesNotExist" if found["negated"] else "Exists")
    if found := _EQUALITY.fullmatch(term):
        operator = "NotIn" if found["operator"] == "!=" else "Equals"
        return Requirement(found["key"], operator, (found["value"],))
    if found := _MEMBERSHIP.fullmatch(term):
        values = tuple(value.strip() for value in found["values"].split(","))
        return Requirement(found["key"], "In" if found["operator"] == "in" else "NotIn", values)
    raise UsageError(
        f"{term!r} is not a label selector. Write app=web, tier!=db, 'env in (a,b)', team or '!team'."
    )
