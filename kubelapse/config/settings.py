"""Every setting, with its default and its rules."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    SecretStr,
    TypeAdapter,
    ValidationInfo,
    field_validator,
)

from kubelapse.base.errors import UsageError
from kubelapse.base.times import SECOND
from kubelapse.config.incidents import IncidentSettings
from kubelapse.config.maintenance import Maintenance
from kubelapse.config.routes import Route
from kubelapse.config.schedules import ReportSchedule, Schedule, Scheduled
from kubelapse.config.targets import Target
from kubelapse.config.values import (
    Duration,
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

_SHORTEST_PASSWORD = 8


_Named = tuple[Scheduled | Route | Target | Maintenance, ...]


def _distinct(sections: _Named) -> _Named:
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
    server: Annotated[str | None, parsed(_web_address)] = None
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
    # Without these two, the store's apply.
    retention: Duration | None = None
    max_size: Size | None = None
    exports: Annotated[tuple[Schedule, ...], OneOrMany, AfterValidator(_distinct)] = ()
    reports: Annotated[tuple[ReportSchedule, ...], OneOrMany, AfterValidator(_distinct)] = ()
    targets: Annotated[tuple[Target, ...], OneOrMany, AfterValidator(_distinct)] = ()
    incidents: IncidentSettings = IncidentSettings()
    maintenance: Annotated[tuple[Maintenance, ...], OneOrMany, AfterValidator(_distinct)] = ()
    notifications: Annotated[tuple[Route, ...], OneOrMany, AfterValidator(_distinct)] = ()

    @field_validator("reports")
    @classmethod
    def _named_apart_from_exports(
        cls, reports: tuple[ReportSchedule, ...], info: ValidationInfo
    ) -> tuple[ReportSchedule, ...]:
        _distinct((*info.data.get("exports", ()), *reports))
        return reports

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

    @property
    def selects_namespaces(self) -> bool:
        """Whether anything goes by the labels of namespaces."""
        filtered = (*self.notifications, *self.exports, *self.reports, *self.targets)
        return any(section.namespace_selector for section in filtered)
