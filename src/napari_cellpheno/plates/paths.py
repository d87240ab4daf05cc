"""Paths as text. Those written in a file come from another machine and are never opened."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from napari_cellpheno.errors import CellphenoError

_DIGITS = re.compile(r"([0-9]{1,30})")


def natural_key(text: str) -> tuple[list[str | int], str]:
    """Sorts img2 before img10, whatever the case."""
    parts = _DIGITS.split(text.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def path_key(path: str) -> str:
    """One spelling for a path that was written on any operating system."""
    return unicodedata.normalize("NFC", path.strip().replace("\\", "/").casefold())


def path_endings(path: str) -> list[str]:
    """The keys "a/b/c", "b/c" and "c" of the path a/b/c."""
    parts = [part for part in path_key(path).split("/") if part not in ("", ".")]
    return ["/".join(parts[i:]) for i in range(len(parts))]


def base_name(path: str) -> str:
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
    by_ending = defaultdict(list)
    for file in present:
        for ending in path_endings(file):
            by_ending[ending].append(file)
    suitors: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for path in dict.fromkeys(stored):
        ending = next((end for end in path_endings(path) if end in by_ending), "")
        if not ending:
            continue
        files = by_ending[ending]
        whole = [file for file in files if path_key(file) == ending] if len(files) > 1 else files
        if len(whole) != 1:
            raise CellphenoError(
                f"{path} could be {files[0]} or {files[1]}. Give a folder that holds only one."
            )
        suitors[whole[0]].append((len(ending), path))
    return {_best_suitor(file, paths): file for file, paths in suitors.items()}


def _best_suitor(file: str, suitors: list[tuple[int, str]]) -> str:
    (length, path), *others = sorted(suitors, reverse=True)
    if others and others[0][0] == length:
        raise CellphenoError(
            f"{file} could be {others[0][1]} or {path}. Keep the images in folders of those names."
        )
    return path
