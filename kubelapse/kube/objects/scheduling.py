"""The parts of a pod spec that decide which nodes it may run on."""

from msgspec import Struct, field

from kubelapse.base.labels import equalities
from kubelapse.kube.objects.api_types import Expression
from kubelapse.model.scheduling import AffinityTerm, SchedulingRules, Toleration


class _Term(Struct):
    matchExpressions: list[Expression] | None = None
    matchFields: list[Expression] | None = None


class NodeSelector(Struct):
    nodeSelectorTerms: list[_Term] | None = None

    @property
    def terms(self) -> tuple[AffinityTerm, ...]:
        return tuple(
            AffinityTerm(
                tuple(expression.requirement for expression in term.matchExpressions or ()),
                tuple(expression.requirement for expression in term.matchFields or ()),
            )
            for term in self.nodeSelectorTerms or ()
        )


class _NodeAffinity(Struct):
    required: NodeSelector | None = field(name="requiredDuringSchedulingIgnoredDuringExecution", default=None)


class Affinity(Struct):
    nodeAffinity: _NodeAffinity | None = None

    @property
    def terms(self) -> tuple[AffinityTerm, ...] | None:
        return self.nodeAffinity.required.terms if self.nodeAffinity and self.nodeAffinity.required else None


class _Toleration(Struct):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class SchedulingSpec(Struct):
    nodeName: str = ""
    nodeSelector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: list[_Toleration] | None = None
    hostNetwork: bool = False

    @property
    def rules(self) -> SchedulingRules:
        return SchedulingRules(
            self.nodeName,
            equalities(self.nodeSelector or {}),
            self.affinity.terms if self.affinity else None,
            tuple(
                Toleration(given.key, given.operator, given.value, given.effect)
                for given in self.tolerations or ()
            ),
            self.hostNetwork,
        )
