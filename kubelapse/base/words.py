"""Counts and lists in a sentence."""

import re
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from itertools import islice


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def listed(names: Iterable[str], most: int = 4, keep_order: bool = False) -> str:
    """The names sorted and joined: `a, b and c`, or `a, b, c, d and 9 more`."""
    ordered = list(names) if keep_order else sorted(set(names))
    return first_listed(ordered, len(ordered), most)


def first_listed(names: Iterable[str], count: int, most: int) -> str:
    """Like `listed`, for `count` names in order. It takes only those that it shows."""
    shown = [*islice(names, most), f"{count - most:,} more"] if count > most + 1 else list(names)
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def has_words(text: str, words: Iterable[str]) -> bool:
    """Whether each is somewhere in the text, in any case. The words must be in lower case."""
    return all(map(text.lower().__contains__, words))


def plain_stretch(words: Iterable[str]) -> str:
    """A part of the words that every database finds in any case, and that JSON writes as it is."""
    found: list[str] = re.findall(r"[a-z0-9./-]{1,64}", " ".join(words))
    return max(found, key=len, default="")


def shortened(text: str, most: int = 500) -> str:
    """The start of a message from the cluster, which can be hundreds of kilobytes long."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def printable(text: str) -> str:
    """The text with a space for each control character, line break and direction mark."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def percent(share: float, digits: int = 2) -> str:
    """A share as a percentage. It is rounded down, so that 100% means all of it."""
    return f"{int(round(share * 100 * 10**digits, 6)) / 10**digits:.8g}%"


def parse_percentage(value: object) -> float:
    """A target's percentage, as a share."""
    try:
        number = Decimal(str(value).strip().removesuffix("%").replace(",", "."))
        if 1 < number <= 100:
            return float(number / 100)
    except InvalidOperation:
        pass
    raise ValueError(f"{value!r} is not a percentage above 1 and up to 100. Write one such as 99.9.")


def storable(text: str) -> str:
    """The text with each NUL replaced, since PostgreSQL rejects NUL in values and in queries."""
    return text.replace("\0", "\ufffd")


def joined(separator: str, *parts: str | None) -> str:
    """The parts that are not empty, with the separator between them."""
    return separator.join(filter(None, parts))
