"""Paths handled as text.

Those written in a file come from another machine, and are matched to local files, never opened.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from napari_cellpheno.errors import CellphenoError

_T = TypeVar("_T")
_DIGITS = re.compile(r"([0-9]{1,30})")


def natural_key(text: str) -> tuple[list[str | int], str]:
    """A sort key that puts img2 before img10, whatever the case."""
    parts = _DIGITS.split(text.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def evenly_spaced(items: Sequence[_T], count: int) -> Sequence[_T]:
    """At most `count` items, evenly spaced."""
    if len(items) <= count:
        return items
    return [items[i * (len(items) - 1) // (count - 1)] for i in range(count)]


def path_key(path: str) -> str:
    """One spelling for a path that was written on any operating system."""
    return unicodedata.normalize("NFC", path.strip().replace("\\", "/").casefold())


def path_endings(path: str) -> list[str]:
    """The keys "a/b/c", "b/c" and "c" of the path a/b/c."""
    parts = [part for part in path_key(path).split("/") if part not in ("", ".")]
    return ["/".join(parts[i:]) for i in range(len(parts))]


def base_name(path: str) -> str:
    """The last part of a path written with slashes of either kind."""
    return path.replace("\\", "/").rpartition("/")[2]


def file_stem(path: str) -> str:
    """The path without its extension, of which ".ome.tif" is one."""
    stem = path.rpartition(".")[0]
    return stem[:-4] if stem[-4:].lower() == ".ome" else stem


def relocate(stored: Iterable[str], present: Iterable[str]) -> dict[str, str]:
    """Match paths from another machine to the files here that share their longest ending.

    A file goes to the path that fits it best, so that a plate whose images are absent never
    borrows another plate's images of the same names.
    """
    by_key = {path_key(file): file for file in present}
    by_ending = defaultdict(list)
    for file in by_key.values():
        for ending in path_endings(file):
            by_ending[ending].append(file)
    candidates: dict[str, list[tuple[int, str]]] = defaultdict(list)
    ambiguous = {}
    for path in dict.fromkeys(stored):
        ending = next((end for end in path_endings(path) if end in by_ending), "")
        if not ending:
            continue
        if len(by_ending[ending]) == 1 or ending in by_key:
            file = by_key.get(ending, by_ending[ending][0])
            candidates[file].append((len(ending), path))
        else:
            ambiguous[ending] = path
    for ending, path in ambiguous.items():
        free = [file for file in by_ending[ending] if file not in candidates]
        if len(free) > 1:
            raise CellphenoError(
                f"{path} could be {free[0]} or {free[1]}. Give a folder that holds only one."
            )
    return {_best_candidate(file, paths): file for file, paths in candidates.items()}


def _best_candidate(file: str, candidates: list[tuple[int, str]]) -> str:
    """The stored path that has the longest ending in common with a file. A tie is an error."""
    (length, path), *others = sorted(candidates, reverse=True)
    if others and others[0][0] == length:
        raise CellphenoError(
            f"{file} could be {others[0][1]} or {path}. Keep the images in folders of those names."
        )
    return path
