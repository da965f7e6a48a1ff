"""The CPU and memory that a pod of a template requests, added up as the scheduler does."""

import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from msgspec import Raw, Struct, field

from kubelapse.kube.api import decode

# The `kubernetes` package can read quantities, but importing it would add half a second to every command.
_QUANTITY = re.compile(r"(\+?[\d.]+(?:[eE][+-]?\d{1,2})?)([a-zA-Z]*)")
_SUFFIXES = {
    **{name: Decimal(1000) ** power for power, name in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{name}i": Decimal(1024) ** power for power, name in enumerate("KMGTPE", 1)},
}
_LARGEST = 2**62


class Requests(NamedTuple):
    millicores: int
    bytes: int


class _Resources(Struct):
    requests: dict[str, str] | None = None
    limits: dict[str, str] | None = None


class _Container(Struct):
    resources: _Resources = field(default_factory=_Resources)
    restartPolicy: str = ""


class _Spec(Struct):
    containers: list[_Container] | None = None
    initContainers: list[_Container] | None = None
    resources: _Resources = field(default_factory=_Resources)


class _Template(Struct):
    spec: _Spec = field(default_factory=_Spec)


def requests_of(template: Raw) -> Requests:
    spec = decode(template, _Template).spec
    return Requests(min(_of_pod(spec, "cpu", 1000), _LARGEST), min(_of_pod(spec, "memory", 1), _LARGEST))


def _of_pod(spec: _Spec, name: str, scale: int) -> int:
    def of(resources: _Resources) -> int:
        # When the pod is created, a limit stands in for a missing request.
        return _amount((resources.requests or {}).get(name) or (resources.limits or {}).get(name, "0"), scale)

    if name in (spec.resources.requests or ()):
        return of(spec.resources)
    sidecars = while_starting = 0
    for container in spec.initContainers or ():
        while_starting = max(while_starting, sidecars + of(container.resources))
        sidecars += of(container.resources) * (container.restartPolicy == "Always")
    running = sidecars + sum(of(container.resources) for container in spec.containers or ())
    return max(while_starting, running) or of(spec.resources)


@lru_cache(maxsize=1024)
def _amount(quantity: str, scale: int) -> int:
    found = _QUANTITY.fullmatch(quantity)
    return math.ceil(Decimal(found[1]) * _SUFFIXES[found[2]] * scale) if found else 0
