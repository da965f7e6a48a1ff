"""The `notifications:` section of the settings."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from kubelapse.base.locations import Url
from kubelapse.base.patterns import is_named
from kubelapse.config.incidents import known_types
from kubelapse.config.values import (
    Filtered,
    Names,
    members,
    parsed,
    with_variables,
)
from kubelapse.model.datasets.incident import Severity


def _severities(names: tuple[str, ...]) -> tuple[str, ...]:
    return members(map(str.lower, names), Severity, "severity")


class Route(Filtered):
    name: str
    url_template: Annotated[Url | None, parsed(Url)] = Field(default=None, alias="url")
    alertmanager: Annotated[Url | None, parsed(Url)] = None
    severities: Annotated[Names, AfterValidator(_severities)] = ()
    types: Annotated[Names, AfterValidator(known_types)] = ()
    fallback: bool = False

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if (self.url_template is None) == (self.alertmanager is None):
            raise ValueError(f"The route {self.name!r} needs either 'url' or 'alertmanager', and not both.")
        return self

    @property
    def url(self) -> Url:
        """Its URL of either kind, with variables filled in.

        That is put off until now so that `status` needs no secret.
        """
        template = self.alertmanager or self.url_template
        assert template
        return Url(with_variables(template.reveal()))

    @property
    def wishes(self) -> tuple[object, ...]:
        """Equal for routes that take the same incidents."""
        lists = (self.clusters, self.namespaces, self.namespace_selector, self.selector)
        return (*map(frozenset[object], (*lists, self.severities, self.types)), self.fallback)

    def takes(self, severity: str) -> bool:
        return not self.severities or severity in self.severities

    def clusters_of(self, clusters: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in clusters if is_named(name, self.clusters))

    def __repr__(self) -> str:
        # All of such a URL is secret, not only a password in it.
        return f"Route({self.name!r})"
