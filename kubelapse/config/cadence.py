"""Where a schedule's windows begin and end."""

from dataclasses import dataclass
from datetime import tzinfo

from cronsim import CronSim, CronSimError

from kubelapse.model.errors import UsageError
from kubelapse.model.times import SECOND, exact_duration, from_datetime, to_datetime, wall_clock

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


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
