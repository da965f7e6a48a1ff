"""The `exports:` and `reports:` sections of the settings."""

import re
import unicodedata
from datetime import UTC, tzinfo
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from kubelapse.base.errors import UsageError
from kubelapse.base.labels import label_keys
from kubelapse.base.locations import Url
from kubelapse.base.times import SECOND, parse_allowance, parse_duration, parse_zone
from kubelapse.config.cadence import Cadence, Cron, Every, parse_cron, parse_step
from kubelapse.config.values import Filtered, Folder, Names, OptionalFolder, parsed
from kubelapse.model.datasets.catalog import OPTIONS, OVER_TIME, SCHEDULED, dataset_named
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.listings import AUDIT


def _schedule_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise ValueError(f"{name!r} cannot start a file name. Use letters, digits, '-', '_' and '.'.")
    return name


def _scheduled_dataset(name: str) -> Dataset:
    if (dataset := dataset_named(name)).name not in SCHEDULED:
        raise UsageError(f"A schedule cannot export {dataset.name}. Choose from {', '.join(SCHEDULED)}.")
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
    labels: Annotated[Names, AfterValidator(label_keys)] = ()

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
    # These two are for an audit.
    workload: str = ""
    grace: Annotated[int, parsed(parse_allowance)] = 0

    @model_validator(mode="after")
    def _suits_its_dataset(self) -> Self:
        dataset = self.dataset
        if dataset is AUDIT and not self.workload:
            raise ValueError(f"The schedule {self.name!r} needs 'workload', as NAMESPACE/DAEMONSET.")
        applies = {
            "workload": dataset is AUDIT,
            "grace": dataset is AUDIT,
            "labels": "label" in OPTIONS[dataset],
        }
        if dataset.name not in OVER_TIME:
            applies |= {key: key in OPTIONS[dataset] for key in ("step", "namespace_selector")}
        for key, is_allowed in applies.items():
            if getattr(self, key) and not is_allowed:
                raise ValueError(f"{key!r} does not apply to a schedule of {dataset.name}. Leave it out.")
        return self


class ReportSchedule(Scheduled):
    to: OptionalFolder = None
    # Its variables are filled in only when it is used, so that `status` needs no secret.
    mail: Annotated[Url | None, parsed(Url)] = Field(default=None, repr=False)

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if not (self.to or self.mail):
            raise ValueError(f"The report {self.name!r} needs 'to', 'mail' or both.")
        return self
