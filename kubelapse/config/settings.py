"""Every setting, with its default and its rules."""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from kubelapse.config.cadence import Cron, Every, parse_cron
from kubelapse.model.datasets import dataset_named
from kubelapse.model.fields import Dataset
from kubelapse.model.labels import Selector, parse_selector
from kubelapse.model.rows import Filter
from kubelapse.model.times import SECOND, parse_duration, parse_zone


def _parsed(parse: Callable[[str], Any]) -> PlainValidator:
    def validate(value: object) -> Any:
        if not isinstance(value, str):
            raise ValueError("Give a single value.")
        return parse(value)

    return PlainValidator(validate)


def _path(value: object, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path):
        raise ValueError("Give a single path.")
    text = str(value).removeprefix("sqlite:///")
    if "://" in text:
        # The rest of a URL may hold a password.
        raise ValueError(f"{text.partition('://')[0]}:// is not supported. Give a local path.")
    try:
        path = Path(text).expanduser()
    except RuntimeError:
        raise ValueError(f"The home folder in {text!r} is unknown. Give the full path.") from None
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / path


def _names(value: object) -> object:
    """A list, a lone name, or names with commas between them."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise ValueError("Give a name or a list of names.")
    names = (name.strip() for item in items for name in item.split(","))
    return tuple(dict.fromkeys(name for name in names if name))


def _namespace(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise ValueError(f"{name!r} cannot be a namespace. Use lower-case letters, digits and hyphens.")
    return name


def _schedule_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise ValueError(f"{name!r} cannot start a file name. Use letters, digits, '-', '_' and '.'.")
    return name


def _whole_seconds(length: int) -> int:
    if length % SECOND:
        raise ValueError("File names count in seconds, so give a whole number of them.")
    return length


Duration = Annotated[int, _parsed(parse_duration)]
LocalPath = Annotated[Path, PlainValidator(_path)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Namespaces = Annotated[tuple[Annotated[str, AfterValidator(_namespace)], ...], BeforeValidator(_names)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)


class Schedule(Section):
    name: Annotated[str, AfterValidator(_schedule_name)]
    dataset: Annotated[Dataset[Any], _parsed(dataset_named)]
    to: LocalPath
    cron: Annotated[str | None, _parsed(parse_cron)] = None
    every: Annotated[int | None, _parsed(parse_duration), AfterValidator(_whole_seconds)] = None
    timezone: Annotated[tzinfo, _parsed(parse_zone)] = UTC
    step: Annotated[int | None, _parsed(parse_duration)] = None
    keep: int | None = Field(default=None, ge=1)
    clusters: Names = ()
    namespaces: Namespaces = ()
    selector: Annotated[Selector, _parsed(parse_selector)] = ()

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


def _listed(value: object) -> object:
    return [value] if isinstance(value, dict) else value


class Settings(Section):
    store: LocalPath = Field(default_factory=lambda: user_data_path("kubelapse") / "history.db")
    kubeconfig: Annotated[Path | None, PlainValidator(_path)] = None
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
    retention: Annotated[int | None, _parsed(parse_duration)] = None
    exports: Annotated[tuple[Schedule, ...], BeforeValidator(_listed), AfterValidator(_distinct)] = ()
