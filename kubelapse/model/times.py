"""Times and durations. Inside kubelapse both are integer milliseconds, times since the Unix epoch."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from kubelapse.model.errors import UsageError

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FOREVER = 2**62

Clock = Callable[[], int]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST = 100 * 365 * DAY
_UNITS = {
    name: size
    for size, names in {
        1: "ms",
        SECOND: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w week weeks",
    }.items()
    for name in names.split()
}
_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d+)?)\s*([A-Za-z]+)\s*")
_DURATION = re.compile(f"(?:{_AMOUNT.pattern})+")


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


def to_datetime(moment: int, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + timedelta(milliseconds=moment)).astimezone(zone)


def from_datetime(moment: datetime) -> int:
    return (moment.astimezone(UTC) - _EPOCH) // timedelta(milliseconds=1)


def format_time(moment: int, zone: tzinfo = UTC) -> str:
    """RFC 3339 with milliseconds and an offset."""
    return to_datetime(moment, zone).isoformat(timespec="milliseconds")


def format_duration(length: int) -> str:
    """The largest whole unit, for people: `3 h`."""
    for size, unit in ((DAY, "d"), (HOUR, "h"), (MINUTE, "min")):
        if length >= 2 * size:
            return f"{length // size} {unit}"
    return f"{max(length, 0) // SECOND} s"


def exact_duration(length: int) -> str:
    """A duration with nothing rounded away, as a setting would be written: `90m`."""
    units = ((DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s"), (1, "ms"))
    return next(f"{length // size}{unit}" for size, unit in units if length % size == 0)


def parse_duration(text: str) -> int:
    amounts = _AMOUNT.findall(text) if _DURATION.fullmatch(text.strip()) else []
    if not amounts or any(unit.lower() not in _UNITS for _, unit in amounts):
        raise UsageError(f"{text!r} is not a duration. Write a number and a unit: 30s, 5m, 1h30m or 7d.")
    if [unit for _, unit in amounts] == ["M"]:
        raise UsageError(f"{text!r} could be minutes or months. Write m for minutes, or count in days.")
    length = round(sum(float(number) * _UNITS[unit.lower()] for number, unit in amounts))
    if not 0 < length <= _LONGEST:
        raise UsageError(f"The duration {text!r} must be above zero and at most 100 years.")
    return length


def parse_time(text: str, now: int, zone: tzinfo | None = None) -> int:
    """A duration ago, a date or time in `zone` (default: the machine's), or RFC 3339."""
    text = text.strip()
    if text.lower() == "now":
        return now
    if _DURATION.fullmatch(text) and not text[:8].isdigit():
        return now - parse_duration(text)
    try:
        moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo:
            return from_datetime(moment)
        first, second = (from_datetime(moment.replace(tzinfo=zone, fold=fold)) for fold in (0, 1))
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text!r} is not a time. Write 90m, 7d, 2026-03-01, '2026-03-01 14:00' or 2026-03-01T14:00:00Z."
        ) from None
    if first != second:
        raise UsageError(
            f"The clocks change at {text!r}, so it names no single moment. Add an offset, such as +01:00."
        )
    return first


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.strip().lower():
                return ZoneInfo(known)
    raise UsageError(f"{name!r} is not a time zone. Use an IANA name, such as Europe/Berlin or UTC.")
