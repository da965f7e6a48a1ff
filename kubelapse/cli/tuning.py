"""Fits the process to a program that keeps many small records and many connections for a long time."""

import atexit
import ctypes
import gc
import platform
from contextlib import suppress

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def tune() -> None:
    # Rows and records hold no cycles, and looking for some after every 700 objects slows all bulk work.
    gc.set_threshold(200_000, 20)
    # Otherwise they are freed one by one at the exit, which takes a sixth of a single pass's time.
    atexit.register(gc.freeze)
    # Each watch is a connection, and fewer than a hundred namespaces can use up the usual 1,024 files.
    with suppress(ImportError, ValueError, OSError):
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        # Left to itself glibc raises this, and then never gives back the memory of a large list's pages.
        libc.mallopt(_M_MMAP_THRESHOLD, 128 * 1024)
        # Each thread would otherwise keep what it has freed to itself.
        libc.mallopt(_M_ARENA_MAX, 1)
