"""The `notifications:` section of the settings."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, Field

from kubelapse.config.values import Labels, Names, Namespaces, Section, members, parsed, with_variables
from kubelapse.model.incident import Severity, is_named
from kubelapse.model.locations import Url


def _severities(names: tuple[str, ...]) -> tuple[str, ...]:
    return members(map(str.lower, names), Severity, "severity")


class Route(Section):
    name: str
    url_template: Annotated[Url, parsed(Url)] = Field(alias="url")
    severities: Annotated[Names, AfterValidator(_severities)] = ()
    clusters: Names = ()
    namespaces: Namespaces = ()
    selector: Labels = ()

    @property
    def url(self) -> Url:
        """The URL with its variables filled in.

        That is put off until now so that `status` needs no secret.
        """
        return Url(with_variables(self.url_template.reveal()))

    def among(self, clusters: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in clusters if is_named(name, self.clusters))

    def __repr__(self) -> str:
        # All of such a URL is secret, not only a password in it.
        return f"Route({self.name!r})"
