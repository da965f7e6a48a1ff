"""The timers and templates that a run has left become compressed lines, which take less memory to read.

Rollups hold their numbers in another order, so a collector makes them again.
"""

import base64
import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.execute("DELETE FROM rollups")
    properties = sa.table("properties", sa.column("name"), sa.column("value"))
    for start, convert in (("timers of ", _timers), ("templates of ", _templates)):
        left = sa.select(properties).where(properties.c.name.startswith(start))
        for name, value in op.get_bind().execute(left).all():
            op.execute(properties.update().where(properties.c.name == name).values(value=convert(value)))


def _timers(text: str) -> str:
    by_dataset = defaultdict(list)
    for timer in json.loads(text):
        by_dataset[timer["source"][0]].append(json.dumps(timer).encode())
    return json.dumps({dataset: _packed(lines) for dataset, lines in by_dataset.items()})


def _templates(text: str) -> str:
    # Templates are compared as bytes, so they must not be encoded again.
    by_id = msgspec.json.decode(zlib.decompress(base64.b64decode(text)), type=dict[str, msgspec.Raw])
    return _packed(f"{name} ".encode() + bytes(template) for name, template in by_id.items())


def _packed(lines: Iterable[bytes]) -> str:
    return base64.b64encode(gzip.compress(b"".join(line + b"\n" for line in lines), 1)).decode()
