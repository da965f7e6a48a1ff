"""One thing that is wrong right now. If it lasts, it opens an incident or joins one."""

from typing import NamedTuple, Self

from kubelapse.model.causes import Cause
from kubelapse.model.workload import Workload


class Signal(NamedTuple):
    cause: Cause
    # None if it is only about a node.
    workload: Workload | None
    # The workload's labels as JSON, for selectors.
    labels: str = "{}"
    node: str = ""
    # Signals of one type with the same group are one incident. By default each workload is its own group.
    group: str | None = None
    is_critical: bool = False
    # A new highest value starts the hold again: something that is getting better is not stuck.
    progress: int = 0
    # The evaluator fills in the rest, where the rule leaves it out.
    # The dataset that must be observed for this to be known. By default, the one that the check reads.
    basis: str = ""
    type: str = ""
    # When it began. By default, when the record last changed.
    since: int | None = None

    @property
    def key(self) -> str:
        """Names the signal's incident. Open incidents are stored under it, so its form must not change."""
        return f"{self.type} {self.basis} {self.workload if self.group is None else self.group}"


class Dependency(NamedTuple):
    """What must be observed for a signal to be known: a dataset, for one kind and namespace."""

    dataset: str
    group: str = ""
    kind: str = ""
    namespace: str = ""

    @classmethod
    def of(cls, basis: str, workload: Workload | None) -> Self:
        return cls(basis, workload.apiGroup, workload.kind, workload.namespace) if workload else cls(basis)
