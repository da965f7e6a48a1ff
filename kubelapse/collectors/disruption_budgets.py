"""PodDisruptionBudgets."""

from typing import NamedTuple

from msgspec import Raw, Struct, field

from kubelapse.base.labels import Selector
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import LabelSelector, Metadata
from kubelapse.model.records import Record, Resource


class Budget(NamedTuple):
    selector: Selector
    # Whether it allows no disruption at present.
    is_spent: bool


BUDGETS: Resource[Budget] = Resource("budgets", "policy", "PodDisruptionBudget", "poddisruptionbudgets")


class _Spec(Struct):
    # None selects no pod, and an empty one selects all.
    selector: LabelSelector | None = None


class _Status(Struct):
    disruptionsAllowed: int = 0


class _Budget(Struct):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def decode_budget(raw: Raw) -> Record[Budget] | None:
    budget = decode(raw, _Budget)
    if budget.spec.selector is None:
        return None
    return budget.metadata.record(
        Budget(budget.spec.selector.requirements, budget.status.disruptionsAllowed <= 0)
    )


COLLECTOR = Collector(BUDGETS, "v1", decode_budget)
