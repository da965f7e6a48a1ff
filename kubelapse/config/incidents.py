"""The `incidents:` section of the settings."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, create_model, model_validator

from kubelapse.base.errors import UsageError
from kubelapse.base.patterns import is_named
from kubelapse.base.times import DAY, MINUTE, SECOND
from kubelapse.config.values import Duration, Labels, Names, NodeNames, OneOrMany, Section, members, parsed
from kubelapse.incidents.rules import RULES, RULES_BY_TYPE
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.pipeline.policy import IncidentPolicy, RequiredDaemonSet, RequiredWorkload

# A section with one duration for each rule.
_HOLD_FIELDS: dict[str, Any] = {rule.type: (Duration, rule.hold) for rule in RULES}
HoldTimes = create_model("HoldTimes", __base__=Section, **_HOLD_FIELDS)


def known_types(names: tuple[str, ...]) -> tuple[str, ...]:
    return members((name.lower().replace("-", "_") for name in names), RULES_BY_TYPE, "type of incident")


class Ignore(Section):
    clusters: Names = ()
    types: Annotated[Names, AfterValidator(known_types)] = ()
    namespaces: Names = ()
    workloads: Names = ()
    nodes: NodeNames = ()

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


def parse_path(text: str) -> tuple[str, str]:
    namespace, _, name = text.strip().partition("/")
    if not (namespace and name) or "/" in name:
        raise UsageError(f"{text!r} does not name a workload. Write NAMESPACE/NAME.")
    return namespace, name


class Require(Section):
    daemonset: Annotated[tuple[str, str] | None, parsed(parse_path)] = None
    node_selector: Labels = ()
    workload: Annotated[tuple[str, str] | None, parsed(parse_path)] = None
    kind: str = ""
    clusters: Names = ()

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if bool(self.daemonset) == bool(self.workload):
            raise ValueError("Give either 'workload' or 'daemonset', as NAMESPACE/NAME.")
        if self.workload and self.node_selector:
            raise ValueError("'node_selector' goes with 'daemonset', and not with 'workload'.")
        if self.daemonset and self.kind:
            raise ValueError("'kind' goes with 'workload', and not with 'daemonset'.")
        return self


class IncidentSettings(Section):
    hold: HoldTimes = HoldTimes()  # type: ignore[valid-type]
    down_after: Duration = 2 * MINUTE
    clear_after: Duration = 2 * MINUTE
    stale_after: Duration = 30 * SECOND
    accept_after: Duration = DAY
    reversals: int = Field(default=3, ge=1)
    ignore: Annotated[tuple[Ignore, ...], OneOrMany] = ()
    require: Annotated[tuple[Require, ...], OneOrMany] = ()

    def policy(self, cluster: str) -> IncidentPolicy:
        required = [rule for rule in self.require if is_named(cluster, rule.clusters)]
        return IncidentPolicy(
            hold=dict(self.hold),
            down_after=self.down_after,
            clear_after=self.clear_after,
            stale_after=self.stale_after,
            accept_after=self.accept_after,
            reversals=self.reversals,
            ignore=tuple(rule.pattern for rule in self.ignore),
            require=tuple(
                RequiredDaemonSet(*rule.daemonset, rule.node_selector) for rule in required if rule.daemonset
            ),
            required_workloads=tuple(
                RequiredWorkload(*rule.workload, rule.kind.strip()) for rule in required if rule.workload
            ),
        )
