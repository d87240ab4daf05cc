"""Short digests that say what a stored result was made from."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LENGTH = 16


def stamp(*parts: object) -> str:
    """Digest values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:_LENGTH]


def stamp_arrays(arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:_LENGTH]


def stamp_files(paths: Iterable[Path]) -> str | None:
    """Digest sizes and times without reading the files; None if one is out of reach."""
    try:
        return stamp([(status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)])
    except OSError:
        return None
