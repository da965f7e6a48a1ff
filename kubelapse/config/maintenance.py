"""The `maintenance:` section of the settings: mutes on a schedule."""

from datetime import UTC, tzinfo
from hashlib import blake2b
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from kubelapse.base.times import parse_zone
from kubelapse.config.cadence import Cron, parse_cron
from kubelapse.config.incidents import known_types
from kubelapse.config.values import Duration, Labels, Names, NodeNames, Section, parsed
from kubelapse.model.datasets.incident import Mute, Pattern


class Maintenance(Section):
    name: str = Field(min_length=1)
    cron: Annotated[str, parsed(parse_cron)]
    timezone: Annotated[tzinfo, parsed(parse_zone)] = UTC
    length: Duration = Field(alias="for")
    node_selector: Labels = ()
    nodes: NodeNames = ()
    clusters: Names = ()
    namespaces: Names = ()
    workloads: Names = ()
    types: Annotated[Names, AfterValidator(known_types)] = ()

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.node_selector or any(self._pattern)):
            raise ValueError(
                f"The maintenance {self.name!r} would mute everything. Give it node_selector, nodes, "
                "namespaces, workloads, types or clusters."
            )
        return self

    @property
    def cadence(self) -> Cron:
        return Cron(self.cron, self.timezone)

    @property
    def digest(self) -> str:
        """The same in every process that has this entry, until it is edited."""
        return blake2b(f"{self.cadence} {self.window(0)}".encode(), digest_size=8).hexdigest()

    def window(self, start: int) -> Mute:
        reason = f"maintenance {self.name}"
        return Mute(0, start, start + self.length, "", self._pattern, reason, self.node_selector)

    @property
    def _pattern(self) -> Pattern:
        return Pattern(self.clusters, self.types, self.namespaces, self.workloads, self.nodes)
