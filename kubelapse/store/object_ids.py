"""The ids of one cluster's live objects. A dictionary of 170,000 would take five times the memory."""

from collections import defaultdict
from hashlib import blake2b

_DIGEST, _ID = 10, 6
_BUCKETS = 4096


class ObjectIds:
    """Each bucket holds digests of a resource's id and a uid, each followed by the object's id."""

    def __init__(self) -> None:
        self._buckets: dict[int, bytearray] = defaultdict(bytearray)

    def add(self, resource_id: int, uid: str, object_id: int) -> None:
        bucket, digest = self._place(resource_id, uid)
        bucket += digest + object_id.to_bytes(_ID)

    def get(self, resource_id: int, uid: str, is_last_time: bool) -> int:
        bucket, digest = self._place(resource_id, uid)
        start = bucket.rindex(digest)
        end = start + _DIGEST + _ID
        object_id = int.from_bytes(bucket[end - _ID : end])
        if is_last_time:
            del bucket[start:end]
        return object_id

    def _place(self, resource_id: int, uid: str) -> tuple[bytearray, bytes]:
        digest = blake2b(f"{resource_id} {uid}".encode(), digest_size=_DIGEST).digest()
        return self._buckets[int.from_bytes(digest) % _BUCKETS], digest
