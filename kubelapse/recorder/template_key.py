"""The key of `derive/template_ids.py`. It stays on the collector's machine."""

import os
import secrets
from contextlib import suppress
from functools import cache

from platformdirs import user_data_path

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
