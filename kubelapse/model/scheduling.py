"""The parts of nodes and pod templates that decide where a pod may run."""

from typing import NamedTuple

from kubelapse.base.labels import Selector


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(NamedTuple):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def __str__(self) -> str:
        sign = {"Gt": ">", "Lt": "<"}.get(self.operator, "=")
        value = "" if self.operator == "Exists" else f"{sign}{self.value}"
        return f"{self.key or '*'}{value}" + (f":{self.effect}" if self.effect else "")


class AffinityTerm(NamedTuple):
    """One alternative of a required node affinity."""

    labels: Selector = ()
    fields: Selector = ()


class SchedulingRules(NamedTuple):
    """Where a DaemonSet's pod should run. `affinity` is None if it requires none."""

    node_name: str = ""
    node_selector: Selector = ()
    affinity: tuple[AffinityTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()
    host_network: bool = False
