"""Where the windows of a schedule, or the steps of an export, begin and end."""

from dataclasses import dataclass
from datetime import UTC, tzinfo

from cronsim import CronSim, CronSimError

from kubelapse.base.errors import UsageError
from kubelapse.base.times import (
    SECOND,
    exact_duration,
    from_datetime,
    parse_duration,
    to_datetime,
    wall_clock,
)

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CALENDAR = {"day": "0 0 * * *", "week": "0 0 * * 1", "month": "0 0 1 * *"}


@dataclass(frozen=True)
class Every:
    """Boundaries at a fixed distance, aligned to the Unix epoch."""

    length: int

    def __str__(self) -> str:
        return f"every {exact_duration(self.length)}"

    def at_or_before(self, moment: int) -> int:
        return moment - moment % self.length

    def after(self, moment: int) -> int:
        return self.at_or_before(moment) + self.length


@dataclass(frozen=True)
class Cron:
    line: str
    zone: tzinfo

    def __str__(self) -> str:
        return f"at '{self.line}' in {self.zone}"

    def at_or_before(self, moment: int) -> int:
        # Walks forward, so that it agrees with `after` on nights when the clocks change.
        reach = SECOND
        while (boundary := self.after(moment - reach)) > moment:
            reach *= 2
        while (following := self.after(boundary)) <= moment:
            boundary = following
        return boundary

    def after(self, moment: int) -> int:
        # In a repeated hour cronsim may first offer a time that has already passed.
        for fires in CronSim(self.line, to_datetime(moment, self.zone)):
            if from_datetime(fires) > moment:
                return from_datetime(fires)
        raise UsageError(f"The cron line {self.line!r} never comes due. Check its day and month.")


Cadence = Every | Cron


def parse_step(text: str, zone: tzinfo = UTC) -> Cadence:
    """A duration, or a day, week or month of the zone's calendar."""
    if line := _CALENDAR.get(text.strip().lower()):
        return Cron(line, zone)
    try:
        return Every(parse_duration(text))
    except UsageError as error:
        raise UsageError(f"{error} A step can also be day, week or month.") from None


def parse_cron(text: str) -> str:
    line = _NICKNAMES.get(text.strip().lower(), " ".join(text.split()))
    try:
        next(CronSim(line, to_datetime(wall_clock())))
    except (CronSimError, StopIteration) as error:
        raise UsageError(
            f"{text!r} is not a cron line: {str(error).lower() or 'it never comes due'}. "
            'Write minute, hour, day, month and weekday, such as "0 6 * * *".'
        ) from None
    return line
