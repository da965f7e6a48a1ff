"""Many lines as one short text. Neither direction holds them all at once."""

import base64
import gzip
from collections.abc import Iterable, Iterator
from io import BytesIO


def pack_lines(lines: Iterable[bytes]) -> str:
    """Equal lines give an equal text."""
    packed = BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as file:
        file.writelines(line + b"\n" for line in lines)
    return base64.b64encode(packed.getvalue()).decode()


def unpack_lines(text: str) -> Iterator[bytes]:
    with gzip.open(BytesIO(base64.b64decode(text))) as file:
        yield from (line[:-1] for line in file)


def pack_named(lines: Iterable[tuple[str, bytes]]) -> str:
    """Each line comes with a name, which has no space."""
    return pack_lines(b"%s %s" % (name.encode(), line) for name, line in lines)


def unpack_named(text: str) -> Iterator[tuple[str, bytes]]:
    for line in unpack_lines(text):
        name, _, rest = line.partition(b" ")
        yield name.decode(), rest
