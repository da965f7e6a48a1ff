"""The parts of Kubernetes objects that several resources share. Undeclared fields are never decoded."""

import zlib
from datetime import datetime
from functools import lru_cache
from typing import TypeVar

from msgspec import Raw, Struct

from kubelapse.base.json_text import to_json
from kubelapse.base.labels import Requirement, Selector, equalities
from kubelapse.base.sharing import intern
from kubelapse.base.words import shortened
from kubelapse.model.records import Record

T = TypeVar("T")
U = TypeVar("U")

REVISION_LABEL = "controller-revision-hash"
# The API server puts no limit on these. An image's name that can be pulled has about 500 characters at most.
LONGEST_VALUE = 1000
_LONGEST_MESSAGE = 4000


@lru_cache(maxsize=4096)
def moment(time: datetime | None) -> int | None:
    """The cluster's times are whole seconds, and pods start in bursts, so many share one number."""
    return None if time is None else int(time.timestamp() * 1000)


def digest(template: Raw) -> str:
    """Changes when the template does. It must not be stored: see `derive/changes/template_ids.py`."""
    return f"{zlib.crc32(template):08x}"


class Owner(Struct):
    apiVersion: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Struct):
    uid: str
    name: str
    namespace: str = ""
    resourceVersion: str = ""
    generation: int = 0
    creationTimestamp: datetime | None = None
    deletionTimestamp: datetime | None = None
    labels: dict[str, str] | None = None
    finalizers: list[str] | None = None
    ownerReferences: list[Owner] | None = None

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.ownerReferences or () if owner.controller), None)

    @property
    def owner_text(self) -> str | None:
        return f"{owner.kind}/{owner.name}" if (owner := self.controller) else None

    @property
    def labels_text(self) -> str:
        return to_json(self.labels or {})

    def record(self, values: T) -> Record[T]:
        return Record(self.uid, intern(self.namespace), self.name, values)

    def record_with_facts(self, values: T, facts: U) -> Record[T, U]:
        """For a workload or a node. Pods name those, so their texts are held once."""
        return Record(intern(self.uid), intern(self.namespace), intern(self.name), values, facts)


class Object(Struct):
    metadata: Metadata


class Condition(Struct, omit_defaults=True):
    type: str = ""
    status: str | None = None
    reason: str | None = None
    message: str | None = None

    def __post_init__(self) -> None:
        if self.message:
            self.message = shortened(self.message, _LONGEST_MESSAGE)


class Container(Struct, omit_defaults=True):
    name: str = ""
    image: str = ""

    def __post_init__(self) -> None:
        self.image = shortened(self.image, LONGEST_VALUE)


def condition(conditions: list[Condition] | None, wanted: str) -> Condition:
    for found in conditions or ():
        if found.type == wanted:
            return found
    return Condition()


class Expression(Struct):
    key: str
    operator: str
    values: list[str] | None = None

    @property
    def requirement(self) -> Requirement:
        return Requirement(self.key, self.operator, tuple(self.values or ()))


class LabelSelector(Struct):
    matchLabels: dict[str, str] | None = None
    matchExpressions: list[Expression] | None = None

    @property
    def requirements(self) -> Selector:
        return equalities(self.matchLabels or {}) + tuple(
            expression.requirement for expression in self.matchExpressions or ()
        )


def no_template() -> Raw:
    return Raw(b"{}")
