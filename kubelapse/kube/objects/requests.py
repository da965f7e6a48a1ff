"""A template's images, and the CPU and memory that its pod requests, added up as the scheduler does."""

import math
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from msgspec import Raw, Struct, field

from kubelapse.base.json_text import to_json
from kubelapse.kube.api import decode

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
        tuple([bytes(container.resources) for container in main]),
        tuple([(bytes(container.resources), container.restartPolicy == "Always") for container in first]),
    )
    return to_json([container.image for container in (*main, *first)]), requests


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
            if is_sidecar:
                sidecars += of(text)
        return max(while_starting, sidecars + sum(map(of, main))) or of(of_pod)

    return Requests(min(total("cpu", 1000), _LARGEST), min(total("memory", 1), _LARGEST))


def _amount(quantity: str, scale: int) -> int:
    # Commands that only read a store import this module, and must not wait for the library.
    from kubernetes.utils import parse_quantity

    try:
        # Limited before it is rounded: 1e999999 would become an integer of a million digits.
        amount: Decimal | int = min(max(parse_quantity(quantity), 0), _LARGEST)
        return math.ceil(amount * scale)
    except (ValueError, ArithmeticError):
        return 0
