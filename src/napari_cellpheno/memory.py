"""Having the C library reuse freed memory, which on Linux makes a run faster and smaller."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_REUSED_BLOCK_BYTES = 31 << 20


def reuse_memory() -> None:
    """Stop asking the system anew for each large array. That saves a sixth of a field's time."""
    # Once it has freed a block this large, glibc reuses memory for arrays up to that size.
    bytes(_REUSED_BLOCK_BYTES)


def share_memory() -> None:
    """`reuse_memory`, and let each step of a run use what the last freed, on whichever thread.

    It is for a process of our own, before that starts a thread or loads Arrow.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, _REUSED_BLOCK_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 8 * _REUSED_BLOCK_BYTES)
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own keeps 20 MB apart
