"""Every setting, with its default and its rules."""

import re
import unicodedata
from datetime import UTC, tzinfo
from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from kubelapse.config.cadence import Cron, Every, parse_cron
from kubelapse.config.incident_rules import IncidentRules
from kubelapse.config.values import (
    Duration,
    Labels,
    LocalPath,
    Names,
    Namespaces,
    OneOrMany,
    OptionalPath,
    Section,
    Size,
    parsed,
)
from kubelapse.model.datasets import dataset_named
from kubelapse.model.fields import Dataset
from kubelapse.model.rows import Filter
from kubelapse.model.times import DAY, SECOND, parse_duration, parse_zone


def _schedule_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise ValueError(f"{name!r} cannot start a file name. Use letters, digits, '-', '_' and '.'.")
    return name


def _whole_seconds(length: int) -> int:
    if length % SECOND:
        raise ValueError("File names count in seconds, so give a whole number of them.")
    return length


class Schedule(Section):
    name: Annotated[str, AfterValidator(_schedule_name)]
    dataset: Annotated[Dataset[Any], parsed(dataset_named)]
    to: LocalPath
    cron: Annotated[str | None, parsed(parse_cron)] = None
    every: Annotated[int | None, parsed(parse_duration), AfterValidator(_whole_seconds)] = None
    timezone: Annotated[tzinfo, parsed(parse_zone)] = UTC
    step: Annotated[int | None, parsed(parse_duration)] = None
    keep: int | None = Field(default=None, ge=1)
    clusters: Names = ()
    namespaces: Namespaces = ()
    selector: Labels = ()

    @model_validator(mode="after")
    def _has_one_cadence(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError(f"The schedule {self.name!r} needs either 'cron' or 'every', and not both.")
        return self

    @property
    def cadence(self) -> Cron | Every:
        return Every(self.every) if self.every else Cron(str(self.cron), self.timezone)

    @property
    def filter(self) -> Filter:
        return Filter(self.clusters, self.namespaces, self.selector)


def _distinct(schedules: tuple[Schedule, ...]) -> tuple[Schedule, ...]:
    # Without regard to case, as some file systems have none.
    names = [schedule.name.lower() for schedule in schedules]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"Two schedules are named {name!r}. Rename one.")
    return schedules


class Settings(Section):
    store: LocalPath = Field(default_factory=lambda: user_data_path("kubelapse") / "history.db")
    kubeconfig: OptionalPath = None
    contexts: Names = ()
    cluster_name: str | None = None
    namespaces: Namespaces = ()
    interval: Duration = 30 * SECOND
    watch: bool = True
    standby: bool = False
    owned_replicasets: bool = False
    address: str = "127.0.0.1"
    port: int = Field(default=8501, ge=1, le=65535)
    allow_anonymous: bool = False
    retention: Duration = 90 * DAY
    max_size: Size = 2 * 10**9
    exports: Annotated[tuple[Schedule, ...], OneOrMany, AfterValidator(_distinct)] = ()
    incidents: IncidentRules = IncidentRules()
