"""A template's images, and the CPU and memory that its pod requests, added up as the scheduler does."""

import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from msgspec import Raw, Struct, field

from kubelapse.base.json_text import to_json
from kubelapse.kube.api import decode

# The `kubernetes` package can read quantities, but importing it would slow every command.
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


def _no_resources() -> Raw:
    return Raw(b"{}")


class _Container(Struct):
    image: str = ""
    resources: Raw = field(default_factory=_no_resources)
    restartPolicy: str = ""


class _Spec(Struct):
    containers: list[_Container] | None = None
    initContainers: list[_Container] | None = None
    resources: Raw = field(default_factory=_no_resources)


class _Template(Struct):
    spec: _Spec = field(default_factory=_Spec)


def images_and_requests(template: Raw) -> tuple[str, Requests]:
    """The images are JSON. One pass over the template gives both."""
    spec = decode(template, _Template).spec
    main, first = spec.containers or (), spec.initContainers or ()
    requests = _requests(
        bytes(spec.resources),
        tuple([bytes(one.resources) for one in main]),
        tuple([(bytes(one.resources), one.restartPolicy == "Always") for one in first]),
    )
    return to_json([one.image for one in (*main, *first)]), requests


@lru_cache(maxsize=1024)
def _requests(of_pod: bytes, main: tuple[bytes, ...], first: tuple[tuple[bytes, bool], ...]) -> Requests:
    """Each is the JSON of some `resources`. An init container comes with whether it is a sidecar."""

    def total(name: str, scale: int) -> int:
        def of(text: bytes) -> int:
            resources = decode(text, _Resources)
            # When the pod is created, a limit stands in for a missing request.
            return _amount(
                (resources.requests or {}).get(name) or (resources.limits or {}).get(name, "0"), scale
            )

        if name in (decode(of_pod, _Resources).requests or ()):
            return of(of_pod)
        sidecars = while_starting = 0
        for text, is_sidecar in first:
            while_starting = max(while_starting, sidecars + of(text))
            sidecars += of(text) * is_sidecar
        return max(while_starting, sidecars + sum(map(of, main))) or of(of_pod)

    return Requests(min(total("cpu", 1000), _LARGEST), min(total("memory", 1), _LARGEST))


def _amount(quantity: str, scale: int) -> int:
    found = _QUANTITY.fullmatch(quantity)
    return math.ceil(Decimal(found[1]) * _SUFFIXES[found[2]] * scale) if found else 0
