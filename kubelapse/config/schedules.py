"""The `exports:` and `reports:` sections of the settings."""

import re
import unicodedata
from datetime import UTC, tzinfo
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from kubelapse.base.errors import UsageError
from kubelapse.base.locations import Url
from kubelapse.base.times import SECOND, parse_duration, parse_zone
from kubelapse.config.cadence import Cadence, Cron, Every, parse_cron, parse_step
from kubelapse.config.values import Filtered, Folder, OptionalFolder, parsed
from kubelapse.model.datasets.catalog import OVER_TIME, dataset_named
from kubelapse.model.datasets.fields import Dataset


def _schedule_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise ValueError(f"{name!r} cannot start a file name. Use letters, digits, '-', '_' and '.'.")
    return name


def _scheduled_dataset(name: str) -> Dataset:
    if (dataset := dataset_named(name)).name not in OVER_TIME:
        raise UsageError(f"A schedule cannot export {dataset.name}. Choose from {', '.join(OVER_TIME)}.")
    return dataset


def _whole_seconds(length: int) -> int:
    if length % SECOND:
        raise ValueError("File names count in seconds, so give a whole number of them.")
    return length


def _step(text: str) -> str:
    parse_step(text)
    return text


class Scheduled(Filtered):
    name: Annotated[str, AfterValidator(_schedule_name)]
    cron: Annotated[str | None, parsed(parse_cron)] = None
    every: Annotated[int | None, parsed(parse_duration), AfterValidator(_whole_seconds)] = None
    timezone: Annotated[tzinfo, parsed(parse_zone)] = UTC
    excel: bool = False
    keep: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _has_one_cadence(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError(f"The schedule {self.name!r} needs either 'cron' or 'every', and not both.")
        return self

    @property
    def cadence(self) -> Cadence:
        return Every(self.every) if self.every else Cron(str(self.cron), self.timezone)


class Schedule(Scheduled):
    dataset: Annotated[Dataset, parsed(_scheduled_dataset)]
    to: Folder
    step: Annotated[str | None, parsed(_step)] = None
    gzip: bool = False


class ReportSchedule(Scheduled):
    to: OptionalFolder = None
    # Its variables are filled in only when it is used, so that `status` needs no secret.
    mail: Annotated[Url | None, parsed(Url)] = Field(default=None, repr=False)

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if not (self.to or self.mail):
            raise ValueError(f"The report {self.name!r} needs 'to', 'mail' or both.")
        return self
