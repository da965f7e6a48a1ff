"""ConfigMaps. Of each value only a digest is kept, and only in memory."""

from hashlib import blake2b
from typing import NamedTuple

from msgspec import Raw, Struct, field, msgpack

from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.managed_fields import ManagedMetadata
from kubelapse.kube.objects.release_marks import Annotations, Marks, marks_of
from kubelapse.model.datasets.scale import UNKNOWN_WRITER
from kubelapse.model.records import Record, Resource

# With more keys than this, all its contents count as one value, under the key that follows.
_MOST_KEYS, ALL_KEYS = 256, ""
# One can hold a megabyte, and as much again in an annotation.
_PAGE_SIZE = 10


class Entry(NamedTuple):
    digest: bytes
    writers: str


class ConfigMap(Struct, frozen=True, gc=False):
    packed: bytes
    marks: Marks | None

    @property
    def entries(self) -> dict[str, Entry]:
        return msgpack.decode(self.packed, type=dict[str, Entry])


CONFIG_MAPS: Resource[ConfigMap] = Resource("configmap objects", "", "ConfigMap", "configmaps")


class _Metadata(ManagedMetadata):
    annotations: Annotations = field(default_factory=Annotations)


class _ConfigMap(Struct):
    metadata: _Metadata
    data: dict[str, Raw] | None = None
    binaryData: dict[str, Raw] | None = None


def decode_config_map(raw: Raw) -> Record[ConfigMap]:
    found = decode(raw, _ConfigMap)
    metadata, values = found.metadata, (found.data or {}) | (found.binaryData or {})
    writers = metadata.writers_below("data") | metadata.writers_below("binaryData")
    entries = {key: Entry(_digest(value), writers.get(key, UNKNOWN_WRITER)) for key, value in values.items()}
    if len(entries) > _MOST_KEYS:
        digests = msgpack.encode(sorted((key, entry.digest) for key, entry in entries.items()))
        entries = {ALL_KEYS: Entry(_digest(Raw(digests)), UNKNOWN_WRITER)}
    return metadata.record(ConfigMap(msgpack.encode(entries), marks_of(metadata, metadata.annotations)))


def _digest(value: Raw) -> bytes:
    return blake2b(value, digest_size=8).digest()


COLLECTOR = Collector(CONFIG_MAPS, "v1", decode_config_map, page_size=_PAGE_SIZE)
