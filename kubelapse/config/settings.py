"""Every setting, with its default and its rules."""

import re
import unicodedata
from datetime import UTC, tzinfo
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Self

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    SecretStr,
    TypeAdapter,
    model_validator,
)

from kubelapse.config.cadence import Cron, Every, parse_cron
from kubelapse.config.incidents import IncidentSettings
from kubelapse.config.routes import Route
from kubelapse.config.values import (
    Duration,
    Folder,
    Labels,
    Names,
    Namespaces,
    OneOrMany,
    OptionalPath,
    Section,
    Size,
    StoreLocation,
    parsed,
    with_variables,
)
from kubelapse.model.datasets import OVER_TIME, dataset_named
from kubelapse.model.errors import UsageError
from kubelapse.model.fields import Dataset
from kubelapse.model.rows import Filter
from kubelapse.model.times import DAY, SECOND, parse_duration, parse_zone

_SHORTEST_PASSWORD = 8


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


class Schedule(Section):
    name: Annotated[str, AfterValidator(_schedule_name)]
    dataset: Annotated[Dataset, parsed(_scheduled_dataset)]
    to: Folder
    cron: Annotated[str | None, parsed(parse_cron)] = None
    every: Annotated[int | None, parsed(parse_duration), AfterValidator(_whole_seconds)] = None
    timezone: Annotated[tzinfo, parsed(parse_zone)] = UTC
    step: Annotated[int | None, parsed(parse_duration)] = None
    gzip: bool = False
    excel: bool = False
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


def _distinct(sections: tuple[Schedule | Route, ...]) -> tuple[Schedule | Route, ...]:
    # Without regard to case, as some file systems have none.
    names = [section.name.lower() for section in sections]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"Two are named {name!r}. Rename one.")
    return sections


def _long_enough(password: str) -> str:
    if len(password) < _SHORTEST_PASSWORD:
        raise UsageError(f"The password is too easy to guess. Use at least {_SHORTEST_PASSWORD} characters.")
    return password


def _password(text: str) -> SecretStr:
    # A secret made with `echo` ends in a line break.
    return SecretStr(text.strip() if "${" in text else _long_enough(text.strip()))


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://[^/@\s]+(/\S*)?", text):
        raise ValueError(
            "Give the dashboard's address as people open it, such as https://kubelapse.example.com."
        )
    return text


def _networks(value: object) -> tuple[IPv4Network | IPv6Network, ...]:
    return tuple(ip_network(name, strict=False) for name in TypeAdapter(Names).validate_python(value))


class Settings(Section):
    store: StoreLocation = Field(default_factory=lambda: user_data_path("kubelapse") / "history.db")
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
    metrics_port: int | None = Field(default=None, ge=1, le=65535)
    kube_state_metrics: bool = False
    dashboard_url: Annotated[str | None, parsed(_web_address)] = None
    password: Annotated[SecretStr | None, parsed(_password)] = None
    trusted_header: str | None = None
    trusted_proxies: Annotated[tuple[IPv4Network | IPv6Network, ...], PlainValidator(_networks)] = ()
    allow_anonymous: bool = False
    retention: Duration = 90 * DAY
    max_size: Size = 2 * 10**9
    exports: Annotated[tuple[Schedule, ...], OneOrMany, AfterValidator(_distinct)] = ()
    incidents: IncidentSettings = IncidentSettings()
    notifications: Annotated[tuple[Route, ...], OneOrMany, AfterValidator(_distinct)] = ()

    @property
    def asks_for_sign_in(self) -> bool:
        return bool(self.password or self.trusted_header)

    def reveal_password(self) -> str:
        """The password with its variables filled in, which is put off so that `status` needs no secret."""
        return _long_enough(with_variables(self.password.get_secret_value())) if self.password else ""

    @property
    def link_to_dashboard(self) -> str:
        host = "localhost" if self.address in ("0.0.0.0", "::") else self.address
        return self.dashboard_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"
