"""Short digests that say what a stored result was made from."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LENGTH = 16
_as_json = json.JSONEncoder(sort_keys=True).encode


def digest(*parts: object) -> str:
    """The digest of values that JSON can hold."""
    return hashlib.sha256(_as_json(parts).encode()).hexdigest()[:_LENGTH]


def digest_arrays(arrays: Mapping[str, NDArray[Any]]) -> str:
    """The digest of named arrays: their names, types, shapes and values."""
    hasher = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        hasher.update(f"{name}{array.dtype}{array.shape}".encode())
        hasher.update(np.ascontiguousarray(array).data)
    return hasher.hexdigest()[:_LENGTH]


def digest_files(paths: Iterable[str | Path]) -> str | None:
    """The digest of files' sizes and times, which reads none; None if one is out of reach."""
    try:
        return digest([(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)])
    except OSError:
        return None


def digest_file_changes(paths: Iterable[Path]) -> str | None:
    """A stricter `digest_files`, which also changes when files are swapped, or within a folder.

    It changes for harmless reasons too, such as new permissions.
    """
    try:
        files = [
            each
            for path in paths
            for each in (sorted(path.rglob("*")) if path.is_dir() else [path])
        ]
        # Renaming changes no time on Windows, but a file takes its number along.
        statuses = map(Path.stat, files)
        return digest([(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in statuses])
    except OSError:
        return None
