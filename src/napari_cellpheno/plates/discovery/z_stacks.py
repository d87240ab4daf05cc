"""Z-stacks that have a file for each plane."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.index import FieldKey, IndexEntry, PlateMetadata, field_keys
from napari_cellpheno.plates.discovery.name_patterns import number_in
from napari_cellpheno.plates.formats.reading import read_header

StackFiles: TypeAlias = tuple[tuple[str, ...], tuple[str, ...]]
"""The `files` and the `planes` of a `Source`."""


def stacks(entries: Sequence[IndexEntry]) -> Iterator[tuple[IndexEntry | None, list[IndexEntry]]]:
    """For each field of one channel, its image that is no plane, and its planes in order."""
    if len(field_keys(entries)) == len(entries):  # most plates, which may have millions of fields
        yield from ((entry, []) for entry in entries)
        return
    by_field: dict[FieldKey, dict[int | None, IndexEntry]] = defaultdict(dict)
    for entry in entries:
        duplicate = by_field[entry.field_key].setdefault(entry.z, entry)
        if duplicate is not entry:
            raise duplicate_error(duplicate.path, entry.path)
    for planes in by_field.values():
        if len(planes) == 1:
            yield planes.popitem()[1], []
        else:
            yield planes.pop(None, None), sorted(planes.values(), key=lambda plane: plane.z or 0)


def stack_files(single: IndexEntry | None, planes: Sequence[IndexEntry]) -> StackFiles:
    """The files to project and, where they are others, the files to stack."""
    if single and not planes:
        return (single.path,), ()
    files = tuple([plane.path for plane in planes])
    gap = _first_gap(planes) if len(planes) > 2 else 0
    stack = (*files[:gap], "", *files[gap:]) if gap else files
    if single:
        return (single.path,), stack
    return files, stack if gap else ()


def as_one_entry(planes: Sequence[IndexEntry]) -> IndexEntry:
    """The entry of a stack's first plane, with the pages of all where an index lists those."""
    first = planes[0]
    if not (first.part and first.part.pages):
        return first
    pages = tuple(page for plane in planes if plane.part for page in plane.part.pages)
    return first._replace(part=dataclasses.replace(first.part, pages=pages))


def z_step(root: Path, planes: Sequence[IndexEntry], metadata: PlateMetadata) -> float | None:
    """The mean distance between the planes of a stack, from the heights of its ends."""
    if len(planes) < 2:
        return None
    low, high = (_height(root, plane, metadata) for plane in (planes[0], planes[-1]))
    if low is None or high is None:
        return None
    strides = _strides(planes)
    return round(abs(high - low) * min(strides) / sum(strides), 6) or None


def duplicate_error(first: str, second: str) -> CellphenoError:
    """The error for two files of one well, site and channel."""
    return CellphenoError(
        f"{first} and {second} claim the same well, site and channel. "
        "Move one of them away, or give a name pattern that tells them apart."
    )


def _strides(planes: Sequence[IndexEntry]) -> list[int]:
    """The differences between the numbers of successive planes."""
    return [(after.z or 0) - (plane.z or 0) for plane, after in itertools.pairwise(planes)]


def _first_gap(planes: Sequence[IndexEntry]) -> int:
    """How many planes lie below a gap in the numbering, as in 1, 2, 4, 5; 0 if there is none."""
    strides = _strides(planes)
    least = min(strides)
    return next((i for i, stride in enumerate(strides, 1) if stride >= 2 * least), 0)


def _height(root: Path, plane: IndexEntry, metadata: PlateMetadata) -> float | None:
    """The height of a plane in µm, from the instrument's index or else the file's header."""
    listed = metadata.heights.get((number_in(plane.channel), plane.z or 0))
    try:
        return read_header(root / plane.path)[0].z_um if listed is None else listed
    except CellphenoError:
        return None  # reported when its field is read
