"""Times and durations. Inside kubelapse both are integer milliseconds, times since the Unix epoch."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

from kubelapse.base.clock import PROCESS_CLOCK
from kubelapse.base.errors import UsageError

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FOREVER = 2**62

Clock = Callable[[], int]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST = 100 * 365 * DAY
_YEAR_GOES_WITHOUT_SAYING = 150 * DAY
# What the pages print around a time, and the charts' axes below one.
_WORDS_AROUND = re.compile(r"^≥\s*|\s+(ago|or earlier)$", re.IGNORECASE)
_CLOCK_FORMATS = ("%H:%M:%S", "%H:%M")
_DATE_FORMATS = ("%b %d %H:%M:%S", "%b %d %H:%M", "%b %d", "%H:%M:%S %b %d", "%H:%M %b %d")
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
    return PROCESS_CLOCK()


def to_datetime(moment: int, zone: tzinfo | None = UTC) -> datetime:
    """With None, in the machine's zone."""
    return (_EPOCH + timedelta(milliseconds=moment)).astimezone(zone)


def from_datetime(moment: datetime) -> int:
    return (moment.astimezone(UTC) - _EPOCH) // timedelta(milliseconds=1)


def format_time(moment: int, zone: tzinfo = UTC) -> str:
    """RFC 3339 with milliseconds and an offset."""
    return to_datetime(moment, zone).isoformat(timespec="milliseconds")


def local_time(moment: int, zone: tzinfo | None = None) -> str:
    """For a terminal. By default in the machine's zone."""
    return to_datetime(moment, zone).isoformat(" ", "seconds")


def format_duration(length: int) -> str:
    """For people, in the largest unit and the one below it: `17 h 59 min`."""
    units = ((DAY, "d"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s"))
    for (size, unit), (smaller, smaller_unit) in pairwise(units):
        if length >= size:
            rest = length % size // smaller
            return f"{length // size} {unit}" + (f" {rest} {smaller_unit}" if rest else "")
    return f"{max(length, 0) // SECOND} s"


def format_minutes(minutes: float | None) -> str:
    """A summary's minutes. However brief, they never read as none."""
    length = round((minutes or 0) * MINUTE)
    return "under 1 s" if 0 < length < SECOND else format_duration(length)


def format_clock(moment: int, now: int, zone: tzinfo) -> str:
    """As short as `parse_time` can still read it back: `Mar 01 03:12:00`."""
    local = to_datetime(moment, zone)
    is_repeated = local.replace(fold=1 - local.fold).utcoffset() != local.utcoffset()
    if is_repeated or abs(now - moment) > _YEAR_GOES_WITHOUT_SAYING:
        return local.isoformat(" ", "seconds")
    # A chart has thousands of these, and strftime takes twice as long.
    text = local.ctime()
    return f"{text[4:7]} {local.day:02}{text[10:19]}"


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


def parse_allowance(text: str) -> int:
    """A duration that may be zero."""
    return 0 if re.fullmatch(r"(0+\s*(ms|[smhdw])?)?", text.strip()) else parse_duration(text)


def parse_time(text: str, now: int, zone: tzinfo | None = None, ahead: bool = False) -> int:
    """A duration ago, a date or time in `zone` (default: the machine's), or RFC 3339.

    With `ahead`, a duration or a time of day is the coming one.
    """
    text = _WORDS_AROUND.sub("", " ".join(text.split()))
    if text.lower() == "now":
        return now
    if ahead:
        text = re.sub(r"^(\+|in )", "", text)
    if _DURATION.fullmatch(text) and not text[:8].isdigit():
        return now + parse_duration(text) if ahead else now - parse_duration(text)
    try:
        moment = _completed(text, to_datetime(now).astimezone(zone), ahead) or datetime.fromisoformat(
            text.upper().replace(" UTC", "Z")
        )
        if moment.year < _EPOCH.year:
            raise UsageError(f"{text!r} is before 1970, and no history is that old. Give a later time.")
        if moment.tzinfo:
            return from_datetime(moment)
        first, second = (from_datetime(moment.replace(tzinfo=zone, fold=fold)) for fold in (0, 1))
    except UsageError:
        raise
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text!r} is not a time. Write 90m, 7d, 14:00, 2026-03-01, '2026-03-01 14:00' "
            "or 2026-03-01T14:00:00Z."
        ) from None
    if first != second:
        raise UsageError(
            f"The clocks change at {text!r}, so it names no single moment. Add an offset, such as +01:00."
        )
    return first


def _completed(text: str, now: datetime, ahead: bool) -> datetime | None:
    """Reads `03:12` as the latest such time, and `Mar 01 03:12` in the nearest year. It has no zone yet."""
    now, readings = now.replace(tzinfo=None), []
    for shape in _CLOCK_FORMATS:
        with suppress(ValueError):
            today = datetime.combine(now.date(), datetime.strptime(text, shape).time())  # noqa: DTZ007
            if ahead:
                return today if today > now - timedelta(minutes=1) else today + timedelta(days=1)
            return today if today <= now else today - timedelta(days=1)
    for dated in (text, *(f"{text}, {now.year + years}" for years in (-1, 0, 1))):
        for shape in _DATE_FORMATS:
            with suppress(ValueError):
                readings.append(datetime.strptime(dated, f"{shape}, %Y"))  # noqa: DTZ007
    return min(readings, key=lambda reading: abs(reading - now), default=None)


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.strip().lower():
                return ZoneInfo(known)
    raise UsageError(f"{name!r} is not a time zone. Use an IANA name, such as Europe/Berlin or UTC.")
