"""When a CronJob is next due, by the rules of its controller and of that one's library, robfig/cron."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from kubelapse.base.times import FOREVER, HOUR, MINUTE, SECOND, from_datetime, to_datetime

_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_UNITS = {"h": HOUR, "m": MINUTE, "s": SECOND}
_OFFSETS = [timezone(timedelta(minutes=minutes)) for minutes in range(-12 * 60, 14 * 60 + 1, 15)]


@lru_cache(maxsize=4096)
def next_due(schedule: str, zone_name: str | None, after: int) -> int:
    """FOREVER if it never is, or cannot be read. Without a zone, it is as if the controller ran in UTC."""
    try:
        schedule, zone = _with_zone(schedule, zone_name)
        return _next(schedule, zone or UTC, after)
    except (CronSimError, ValueError, KeyError, OSError, OverflowError):
        return FOREVER


@lru_cache(maxsize=1024)
def surely_due(schedule: str, zone_name: str | None, after: int, last_run: int) -> int:
    """For one that `next_due` could read. The controller's own zone is told nowhere, so this is the latest
    time that any zone gives in which the last run was on schedule.
    """
    schedule, zone = _with_zone(schedule, zone_name)
    if zone or schedule.startswith("@every"):
        return _next(schedule, zone or UTC, after)
    fitting = [zone for zone in _OFFSETS if last_run and _next(schedule, zone, last_run - 1) == last_run]
    latest = max(_next(schedule, zone, after) for zone in fitting or _OFFSETS)
    # Such a zone may have gone over to winter time since.
    return latest + HOUR if fitting and UTC not in fitting else latest


def _with_zone(schedule: str, zone_name: str | None) -> tuple[str, tzinfo | None]:
    if prefixed := re.match(r"(?:CRON_)?TZ=(\S+) (.*)", schedule):
        zone_name, schedule = prefixed.groups()
    return schedule.strip(), ZoneInfo(zone_name) if zone_name else None


def _next(schedule: str, zone: tzinfo, after: int) -> int:
    if schedule.startswith("@every"):
        parts = re.findall(r"([\d.]{1,12})([a-zµ]+)", schedule)
        return after + max(int(sum(float(amount) * _UNITS.get(unit, 0) for amount, unit in parts)), SECOND)
    # On a clock with no zone, since cronsim would make up for a time that summer time skips.
    for local in CronSim(_for_cronsim(schedule), to_datetime(after, zone).replace(tzinfo=None)):
        for time in (from_datetime(local.replace(tzinfo=zone, fold=fold)) for fold in (0, 1)):
            if time > after and _on_the_clock(time, zone) == local:
                return time
    return FOREVER


def _on_the_clock(time: int, zone: tzinfo) -> datetime:
    return to_datetime(time, zone).replace(tzinfo=None)


def _for_cronsim(schedule: str) -> str:
    """The day or the weekday is enough, unless one of them is a star with no step. Sunday is only 0."""
    minute, hour, day, month, weekday = _DESCRIPTORS.get(schedule, schedule).replace("?", "*").split()
    day, weekday = ("*" if re.search(r"\*(/1)?(,|$)", field) else field for field in (day, weekday))
    weekday = re.sub(r"(^|,)(\w+)/", r"\1\2-6/", weekday).replace("*/", "0-6/")
    return " ".join((minute, hour, day.replace("*/", "1-31/"), month, weekday))
