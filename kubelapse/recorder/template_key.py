"""The key of `derive/changes/template_ids.py`. It stays on the collector's machine."""

import os
import secrets
from contextlib import suppress
from functools import cache, partial

from platformdirs import user_data_path

from kubelapse.derive.changes.template_ids import keyed
from kubelapse.derive.changes.templates import Templates
from kubelapse.store import properties
from kubelapse.store.checksums import replace_checksums
from kubelapse.store.database import Store
from kubelapse.store.lease import Lease

_LENGTH = 32


@cache
def template_key() -> bytes:
    """Where it cannot be kept, as in a container with no writable home, it lasts as long as the process."""
    path, new = user_data_path("kubelapse") / "template.key", secrets.token_bytes(_LENGTH)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(new)
    with suppress(OSError):
        if len(key := path.read_bytes()) == _LENGTH:
            return key
    return new


def hide_checksums(store: Store, lease: Lease, key: bytes) -> None:
    """Puts the bare checksums that an earlier release stored under the key, once for each cluster."""
    with store.reading() as connection:
        if properties.template_ids(connection, lease.cluster) is not None:
            return
    with store.pausing_recorders() as connection:
        replace_checksums(connection, lease.cluster_id, lease.cluster, by=partial(keyed, key))
        if saved := properties.templates(connection, lease.cluster):
            properties.put_templates(connection, lease.cluster, Templates(saved).renamed(partial(keyed, key)))
        properties.put_template_ids(connection, lease.cluster, "{}")
