"""A template's images, and what its pod requests, added up as the scheduler does."""

import math
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, Self

from msgspec import Raw, Struct, field

from kubelapse.base.json_text import to_json
from kubelapse.base.sharing import intern
from kubelapse.kube.api import decode
from kubelapse.kube.objects.api_types import Container

_LARGEST = 2**62
_UNITS = ((2**40, "Ti"), (2**30, "Gi"), (2**20, "Mi"))


class Requests(NamedTuple):
    millicores: int
    bytes: int


class _Resources(Struct):
    requests: dict[str, str] | None = None
    limits: dict[str, str] | None = None


def _no_resources() -> Raw:
    return Raw(b"{}")


class _Container(Container):
    resources: Raw = field(default_factory=_no_resources)
    restartPolicy: str = ""


class _Spec(Struct):
    containers: list[_Container] | None = None
    initContainers: list[_Container] | None = None
    resources: Raw = field(default_factory=_no_resources)


class _Template(Struct):
    spec: _Spec = field(default_factory=_Spec)


class _Asked(NamedTuple):
    """Each is the JSON of some `resources`. An init container comes with whether it is a sidecar."""

    of_pod: bytes
    main: tuple[bytes, ...]
    first: tuple[tuple[bytes, bool], ...]

    @classmethod
    def by(cls, spec: _Spec) -> Self:
        return cls(
            bytes(spec.resources),
            tuple([bytes(container.resources) for container in spec.containers or ()]),
            tuple(
                [
                    (bytes(init.resources), init.restartPolicy == "Always")
                    for init in spec.initContainers or ()
                ]
            ),
        )

    def total(self, name: str, scale: int) -> int:
        def of(text: bytes) -> int:
            resources = decode(text, _Resources)
            # When the pod is created, a limit stands in for a missing request.
            return _amount(
                (resources.requests or {}).get(name) or (resources.limits or {}).get(name, "0"), scale
            )

        if name in (decode(self.of_pod, _Resources).requests or ()):
            return of(self.of_pod)
        sidecars = while_starting = 0
        for text, is_sidecar in self.first:
            while_starting = max(while_starting, sidecars + of(text))
            if is_sidecar:
                sidecars += of(text)
        return max(while_starting, sidecars + sum(map(of, self.main))) or of(self.of_pod)


def images_and_requests(template: Raw) -> tuple[str, Requests]:
    """The images are JSON. One pass over the template gives both."""
    spec = decode(template, _Template).spec
    containers = (*(spec.containers or ()), *(spec.initContainers or ()))
    return intern(to_json([container.image for container in containers])), _requests(_Asked.by(spec))


@lru_cache(maxsize=1024)
def _requests(asked: _Asked) -> Requests:
    return Requests(min(asked.total("cpu", 1000), _LARGEST), min(asked.total("memory", 1), _LARGEST))


def all_requests(pod: Raw) -> tuple[tuple[str, int], ...]:
    """Every resource that it requests, in thousandths."""
    return _all_requests(_Asked.by(decode(pod, _Template).spec))


@lru_cache(maxsize=1024)
def _all_requests(asked: _Asked) -> tuple[tuple[str, int], ...]:
    texts = (asked.of_pod, *asked.main, *(text for text, _ in asked.first))
    names = {name for text in texts for name in decode(text, _Resources).requests or ()}
    return tuple((name, asked.total(name, 1000)) for name in sorted(names))


@lru_cache(maxsize=8192)
def amounts(resources: bytes) -> Mapping[str, int]:
    """In thousandths, from a JSON object such as a node's `allocatable`."""
    return {name: thousandths(quantity) for name, quantity in decode(resources, dict[str, str]).items()}


def thousandths(quantity: str) -> int:
    return _amount(quantity, 1000)


def in_units(resource: str, amount: int) -> str:
    """Thousandths as people write them: `0.5` of cpu, `15.6Gi` of memory."""
    is_bytes = resource.startswith(("memory", "ephemeral-storage", "hugepages"))
    size, unit = next((unit for unit in _UNITS if is_bytes and amount >= 1000 * unit[0]), (1, ""))
    return f"{round(amount / 1000 / size, 1 if unit else 3):g}{unit}"


def _amount(quantity: str, scale: int) -> int:
    # Commands that only read a store import this module, and must not wait for the library.
    from kubernetes.utils import parse_quantity

    try:
        # Limited before it is rounded: 1e999999 would become an integer of a million digits.
        amount: Decimal | int = min(max(parse_quantity(quantity), 0), _LARGEST)
        return math.ceil(amount * scale)
    except (ValueError, ArithmeticError):
        return 0
