"""Remembering what was learnt from a file, for as long as the file stays the same."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

_T = TypeVar("_T")


def once_per_file(read: Callable[[Path], _T]) -> Callable[[Path], _T]:
    """Cache a function of a file, because a file of many fields is slow to interpret."""

    @functools.lru_cache(maxsize=32)
    def cached(path: Path, changed: int, size: int) -> _T:
        return read(path)

    @functools.wraps(read)
    def current(path: Path) -> _T:
        status = path.stat()
        return cached(path, status.st_mtime_ns, status.st_size)

    return current
