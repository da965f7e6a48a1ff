"""DaemonSet status."""

from typing import Any

from msgspec import Raw, Struct, defstruct, field

from kubelapse.collectors.api import decode
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.shapes import Condition, Metadata, Template, to_json
from kubelapse.model.daemonset import DAEMONSETS, DaemonSetValues
from kubelapse.model.observations import Record

_COUNTERS = [name for name, one in DAEMONSETS.fields.items() if one.is_number and name != "generation"]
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


class _Spec(Struct):
    template: Template = field(default_factory=Template)
    updateStrategy: _Strategy = field(default_factory=_Strategy)


class _DaemonSet(Struct):
    metadata: Metadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


class DaemonSets(Collector):
    dataset = DAEMONSETS.name

    def read(self, raw: Raw) -> Record:
        daemonset = decode(raw, _DaemonSet)
        metadata, status, strategy = daemonset.metadata, daemonset.status, daemonset.spec.updateStrategy
        return metadata.record(
            DaemonSetValues(
                **{name: getattr(status, name) for name in _COUNTERS},
                generation=metadata.generation,
                conditions=to_json(status.conditions or []),
                updateStrategy=strategy.type,
                maxUnavailable=_text(strategy.rollingUpdate.maxUnavailable),
                maxSurge=_text(strategy.rollingUpdate.maxSurge),
                images=daemonset.spec.template.spec.images_text,
                owner=metadata.owner_text,
                labels=metadata.labels_text,
            )
        )


def _text(amount: int | str | None) -> str | None:
    return None if amount is None else str(amount)
