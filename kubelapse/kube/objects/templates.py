"""Compares pod templates field by field, and gives away only the values that cannot hold a secret."""

import zlib
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import msgspec
from msgspec import Raw, Struct

from kubelapse.base.json_text import to_json
from kubelapse.base.words import shortened
from kubelapse.kube.objects.api_types import LONGEST_VALUE, Container
from kubelapse.kube.objects.managed_fields import FieldOwners
from kubelapse.model.datasets.rollout import TemplateChange

# A field's keys from the template down. A list's member is named by its `name`, in a tuple.
Path = tuple[str | tuple[str], ...]

_MOST_CHANGES = 50
_MOST_LOOKED_UP = 200
_ABSENT = object()
_LARGEST_UNCOMPRESSED = 1500
# Setting up a larger window takes as long as compressing a template.
_WINDOW_BITS = 12
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(tuple[bytes, FieldOwners]).decode


class TemplateFacts(Struct, frozen=True, gc=False):
    """A template and the owners of its fields. They are held in memory only, and seldom read."""

    packed: bytes
    is_compressed: bool

    @classmethod
    def of(cls, template: Raw, owners: FieldOwners) -> "TemplateFacts":
        packed = _pack((bytes(template), owners))
        if len(packed) <= _LARGEST_UNCOMPRESSED:
            return cls(packed, is_compressed=False)
        return cls(_compressed(packed), is_compressed=True)

    def unpacked(self) -> tuple[bytes, FieldOwners]:
        return _unpack(zlib.decompress(self.packed) if self.is_compressed else self.packed)

    @property
    def json(self) -> bytes:
        return self.unpacked()[0]

    @property
    def owners(self) -> FieldOwners:
        return self.unpacked()[1]


@lru_cache(maxsize=64)
def _compressed(packed: bytes) -> bytes:
    """A workload's status changes in bursts, which leave its template as it is."""
    return zlib.compress(packed, 1, _WINDOW_BITS)


# These structs are the list of the fields whose values may be stored.
class _Public(Struct, omit_defaults=True):
    pass


class _Named(_Public):
    name: str = ""


class _Reference(_Public):
    name: str = ""
    key: str = ""
    secretName: str = ""
    claimName: str = ""


class _Source(_Named):
    configMap: _Reference | None = None
    secret: _Reference | None = None
    persistentVolumeClaim: _Reference | None = None


class _Probe(_Public):
    initialDelaySeconds: int | None = None
    periodSeconds: int | None = None
    timeoutSeconds: int | None = None
    failureThreshold: int | None = None


class _Container(Container):
    imagePullPolicy: str = ""
    resources: object = None
    ports: object = None
    securityContext: object = None
    env: list[_Named] | None = None
    livenessProbe: _Probe | None = None
    readinessProbe: _Probe | None = None
    startupProbe: _Probe | None = None


class _Spec(_Public):
    containers: list[_Container] | None = None
    initContainers: list[_Container] | None = None
    volumes: list[_Source] | None = None
    imagePullSecrets: list[_Named] | None = None
    nodeSelector: object = None
    affinity: object = None
    tolerations: object = None
    topologySpreadConstraints: object = None
    securityContext: object = None
    serviceAccountName: str = ""
    priorityClassName: str = ""
    hostNetwork: bool = False
    terminationGracePeriodSeconds: int | None = None


class _Metadata(_Public):
    labels: object = None


class _Template(_Public):
    metadata: _Metadata | None = None
    spec: _Spec | None = None


_decode_public = msgspec.json.Decoder(_Template).decode


def public_part(template: bytes) -> bytes:
    return msgspec.json.encode(_decode_public(template))


def compare(before: bytes, after: TemplateFacts, is_whole: bool) -> tuple[list[TemplateChange], str]:
    """The changes, and who made them. `is_whole` is false if `before` is only a `public_part`."""
    shown = [dict(_fields(msgspec.json.decode(public_part(text)))) for text in (before, after.json)]
    old, new = (
        [dict(_fields(msgspec.json.decode(text))) for text in (before, after.json)] if is_whole else shown
    )
    paths = [path for path in old | new if old.get(path, _ABSENT) != new.get(path, _ABSENT)]
    changed_in = Counter(path[:-1] for path in paths)
    changes = [
        TemplateChange(_spelled(path), *(_text(values.get(path)) for values in shown))
        for path in paths
        # A member that comes or goes shows in its other fields, if it has any.
        if path[-1] != "name" or not isinstance(path[-2], tuple) or changed_in[path[:-1]] == 1
    ]
    # Finding a field's writer can go through all the members of its list.
    written = [("spec", "template", *path) for path in paths if path in new][:_MOST_LOOKED_UP]
    writers = after.owners.writers_of(written)
    return changes[:_MOST_CHANGES], writers


def _fields(value: object, path: Path = ()) -> Iterator[tuple[Path, object]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _fields(member, (*path, key))
    elif isinstance(value, list) and _has_distinct_names(value):
        for member in value:
            yield from _fields(member, (*path, (member["name"],)))
    elif value is not None:
        yield path, value


def _has_distinct_names(members: list[object]) -> bool:
    names = {member.get("name") for member in members if isinstance(member, dict)} - {None}
    return len(names) == len(members)


def _spelled(path: Path) -> str:
    """`spec.containers[main].image`."""
    parts = (f"[{key[0]}]" if isinstance(key, tuple) else f".{key}" for key in path)
    return shortened("".join(parts).removeprefix("."), LONGEST_VALUE)


def _text(value: object) -> str | None:
    if value is None:
        return None
    return shortened(value if isinstance(value, str) else to_json(value), LONGEST_VALUE)
