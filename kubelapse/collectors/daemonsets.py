"""DaemonSet status."""

from typing import Any

from msgspec import Raw, Struct, defstruct, field

from kubelapse.collectors.api import decode
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.scheduling_rules import SchedulingSpec
from kubelapse.collectors.shapes import Condition, Metadata, digest, no_template
from kubelapse.model.daemonset import DAEMONSETS, DaemonSetValues
from kubelapse.model.facts import DaemonSetFacts
from kubelapse.model.fields import Kind, to_json
from kubelapse.model.observations import Record
from kubelapse.model.times import SECOND

_COUNTERS = [
    name for name, one in DAEMONSETS.fields.items() if one.kind is Kind.NUMBER and name != "generation"
]
# The API omits most counters when they are zero.
_Status: Any = defstruct(
    "_Status", [*((name, int, 0) for name in _COUNTERS), ("conditions", list[Condition] | None, None)]
)


class _RollingUpdate(Struct):
    maxUnavailable: int | str | None = None
    maxSurge: int | str | None = None


class _Strategy(Struct):
    type: str = "RollingUpdate"
    rollingUpdate: _RollingUpdate = field(default_factory=_RollingUpdate)


class _Template(Struct):
    spec: SchedulingSpec = field(default_factory=SchedulingSpec)


class _Annotations(Struct):
    template_generation: str = field(name="deprecated.daemonset.template.generation", default="")


class _Metadata(Metadata):
    annotations: _Annotations = field(default_factory=_Annotations)


class _Spec(Struct):
    template: Raw = field(default_factory=no_template)
    minReadySeconds: int = 0
    updateStrategy: _Strategy = field(default_factory=_Strategy)


class _DaemonSet(Struct):
    metadata: _Metadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


class DaemonSets(Collector):
    dataset = DAEMONSETS.name

    def read(self, raw: Raw) -> Record:
        daemonset = decode(raw, _DaemonSet)
        metadata, status, strategy = daemonset.metadata, daemonset.status, daemonset.spec.updateStrategy
        pod = decode(daemonset.spec.template, _Template).spec
        return metadata.record(
            DaemonSetValues(
                **{name: getattr(status, name) for name in _COUNTERS},
                generation=metadata.generation,
                conditions=to_json(status.conditions or []),
                updateStrategy=strategy.type,
                maxUnavailable=_text(strategy.rollingUpdate.maxUnavailable),
                maxSurge=_text(strategy.rollingUpdate.maxSurge),
                images=pod.images_text,
                template=digest(daemonset.spec.template),
                owner=metadata.owner_text,
                labels=metadata.labels_text,
            ),
            DaemonSetFacts(
                pod.rules,
                daemonset.spec.minReadySeconds * SECOND,
                metadata.annotations.template_generation,
                is_deleting=metadata.deletionTimestamp is not None,
            ),
        )


def _text(amount: int | str | None) -> str | None:
    return None if amount is None else str(amount)
