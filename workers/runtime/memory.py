"""Handing freed memory back to the system."""

import ctypes
import sys


def release_freed_memory() -> None:
    """glibc keeps up to 64 MB a thread of what a model's loading has freed."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
