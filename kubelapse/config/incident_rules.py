"""The `incidents:` section of the settings."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from kubelapse.config.values import Duration, Labels, Names, OneOrMany, Section, members, parsed
from kubelapse.model.errors import UsageError
from kubelapse.model.incident import Pattern, Subject, Type
from kubelapse.model.times import DAY, MINUTE, SECOND


class Holds(Section):
    """One for each type of incident."""

    coverage_dropped: Duration = 2 * MINUTE
    nodes_lacking: Duration = 10 * MINUTE
    replicas_short: Duration = 10 * MINUTE
    stuck_rollout: Duration = 15 * MINUTE
    autoscaler_held: Duration = 15 * MINUTE
    autoscaler_unable: Duration = 15 * MINUTE
    stuck_drain: Duration = 30 * MINUTE
    # The window in which reversals are counted.
    writers_fighting: Duration = 10 * MINUTE
    misscheduled: Duration = 15 * MINUTE
    stale_status: Duration = 15 * MINUTE
    collection_down: Duration = 2 * MINUTE


def known_types(names: tuple[str, ...]) -> tuple[str, ...]:
    return members((name.lower().replace("-", "_") for name in names), Type, "type of incident")


class Ignore(Section):
    clusters: Names = ()
    types: Annotated[Names, AfterValidator(known_types)] = ()
    namespaces: Names = ()
    workloads: Names = ()
    nodes: Names = ()

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not any(self.pattern):
            raise ValueError(
                "This rule would ignore everything. Give it types, namespaces, workloads or nodes."
            )
        return self

    @property
    def pattern(self) -> Pattern:
        return Pattern(self.clusters, self.types, self.namespaces, self.workloads, self.nodes)


def parse_daemonset(text: str) -> Subject:
    namespace, _, name = text.strip().partition("/")
    if not (namespace and name) or "/" in name:
        raise UsageError(f"{text!r} does not name a DaemonSet. Write NAMESPACE/NAME.")
    return Subject("DaemonSet", namespace, name)


class Require(Section):
    daemonset: Annotated[Subject, parsed(parse_daemonset)]
    node_selector: Labels = ()
    clusters: Names = ()

    def names(self, namespace: str, name: str) -> bool:
        return (self.daemonset.namespace, self.daemonset.name) == (namespace, name)

    def selects(self, node_labels: Mapping[str, str]) -> bool:
        return all(term.matches(node_labels) for term in self.node_selector)


class IncidentRules(Section):
    hold: Holds = Holds()
    clear_after: Duration = 2 * MINUTE
    stale_after: Duration = 30 * SECOND
    accept_after: Duration = DAY
    reversals: int = Field(default=3, ge=1)
    ignore: Annotated[tuple[Ignore, ...], OneOrMany] = ()
    require: Annotated[tuple[Require, ...], OneOrMany] = ()
