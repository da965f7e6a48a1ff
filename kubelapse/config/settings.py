"""Every setting, with its default and its rules."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
    field_validator,
)

from kubelapse.base.errors import UsageError
from kubelapse.base.times import SECOND
from kubelapse.config.access import Grant, Secret, revealed
from kubelapse.config.incidents import IncidentSettings
from kubelapse.config.maintenance import Maintenance
from kubelapse.config.routes import Route
from kubelapse.config.schedules import ReportSchedule, Schedule, Scheduled
from kubelapse.config.targets import Target
from kubelapse.config.values import (
    Duration,
    Filtered,
    Names,
    Namespaces,
    OneOrMany,
    OptionalPath,
    Section,
    Size,
    StoreLocation,
    parsed,
)

_Named = tuple[Scheduled | Route | Target | Maintenance | Grant, ...]


def _distinct(sections: _Named) -> _Named:
    # Without regard to case, as some file systems have none.
    names = [section.name.lower() for section in sections]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"Two are named {name!r}. Rename one.")
    return sections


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
    password: Secret = None
    trusted_header: str | None = None
    trusted_groups_header: str | None = None
    trusted_proxies: Annotated[tuple[IPv4Network | IPv6Network, ...], PlainValidator(_networks)] = ()
    allow_anonymous: bool = False
    # None lets all who sign in see everything. An empty list lets in only the password.
    access: Annotated[tuple[Grant, ...] | None, OneOrMany, AfterValidator(_distinct)] = None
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

    @field_validator("access", mode="before")
    @classmethod
    def _set_even_if_blank(cls, access: object) -> object:
        """Taking out the last entry must not let everyone in."""
        return () if access is None else access

    @property
    def asks_for_sign_in(self) -> bool:
        return bool(self.password or self.trusts_a_proxy or self.access is not None)

    @property
    def trusts_a_proxy(self) -> bool:
        return bool(self.trusted_header or self.trusted_groups_header)

    def reveal_password(self) -> str:
        return revealed(self.password)

    def check_access(self) -> None:
        """Raises for an entry that could never let anyone in."""
        for grant in self.access or ():
            if grant.token and revealed(grant.token) == self.reveal_password():
                raise UsageError(
                    f"The token of {grant.name!r} is the password, which sees everything. Change it."
                )
            if grant.groups and not self.trusted_groups_header:
                raise UsageError(
                    f"The access of {grant.name!r} goes by groups. Name the proxy's header for them as "
                    "'trusted_groups_header', such as X-Forwarded-Groups."
                )

    @property
    def link_to_dashboard(self) -> str:
        host = "localhost" if self.address in ("0.0.0.0", "::") else self.address
        return self.dashboard_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def selects_namespaces(self) -> bool:
        """Whether anything goes by the labels of namespaces."""
        filtered: tuple[Filtered | Grant, ...] = (
            *self.notifications,
            *self.exports,
            *self.reports,
            *self.targets,
            *(self.access or ()),
        )
        return any(section.namespace_selector for section in filtered)
