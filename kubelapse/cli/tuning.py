"""Fits the interpreter to a program that keeps many small records for a long time."""

import ctypes
import gc
import platform

_M_MMAP_THRESHOLD = -3


def tune() -> None:
    # Rows and records hold no cycles, and looking for some after every 700 objects slows all bulk work.
    gc.set_threshold(50_000, 20)
    if platform.libc_ver()[0] == "glibc":
        # Left to itself glibc raises this, and then never gives back the memory of a large list's pages.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1024 * 1024)
