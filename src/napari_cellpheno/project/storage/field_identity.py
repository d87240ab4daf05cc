"""A field is its images: matching the fields on disk with the project's, by their pixels.

Labels, audit answers and corrections belong to a row of the table of fields, and a row never comes
to stand for other pixels. When its images are renamed, the row takes the new name. When they are
replaced or gone, it is retired with all that it holds, until those pixels turn up again.

Pixels are read only where a file's size or time has changed.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.plates import Field, Plate, Source
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.digests import digest_arrays, digest_file_changes, digest_files
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.records import (
    FileState,
    ImageDigests,
    StoredField,
    masks_digest,
)


@dataclass
class Match:
    """A field on disk, and the row that stands for it; None if it needs a new one."""

    field: Field
    row: StoredField | None = None
    digests: ImageDigests | None = None
    """Of its images, if they had to be read."""
    is_unreadable: bool = False
    may_be_misread: bool = False
    """Whether it was measured with its channels taken by position, which now go by name."""

    @property
    def changes_results(self) -> bool:
        """Whether what is stored for this field no longer describes its images."""
        if self.row is None or self.row.retired:
            return True
        return self.is_unreadable and self.row.record.measured


class _Read(NamedTuple):
    digests: ImageDigests
    as_measured: str
    """The digest of the images as the recipe reads them, which may be as stacks."""


def match_fields(
    plate: Plate, rows: Sequence[StoredField], recipe: Recipe, progress: Progress
) -> list[Match]:
    """Find the row of each field of `plate`. `recipe` is the stored one, calibrated for it."""
    matches = _match_in_place(plate.fields, [row for row in rows if not row.retired])
    matched = {match.row.id for match in matches if match.row}
    doubtful = [
        m for m in matches if m.row and (m.may_be_misread or may_differ(plate, m.row.file_state))
    ]
    free = [row for row in rows if row.id not in matched]
    free += [match.row for match in doubtful if match.row]
    # Renaming keeps a file's size and time. Work is looked for wherever it may have gone.
    lost_files = {row.record.files for row in free}
    has_lost_work = any(row.has_work for row in free)
    doubtful += [
        match
        for match in matches
        if free and not match.row
        if has_lost_work or digest_files(plate.files(match.field)) in lost_files
    ]
    read = _read_all(plate, doubtful, recipe, progress)
    _match_by_pixels(doubtful, read, free, recipe)
    _prefer_work(matches, rows)
    return matches


def _match_in_place(fields: Sequence[Field], rows: Sequence[StoredField]) -> list[Match]:
    """Pair fields with the rows that name the same files. Several fields may share their files."""
    if list(fields) == [row.source for row in rows]:
        return list(map(Match, fields, rows))
    by_name = {(row.source.name, row.source.sources): row for row in rows}
    matches = [Match(field, by_name.pop((field.name, field.sources), None)) for field in fields]
    renamed = {row.source.sources: row for row in by_name.values()}
    for match in matches:
        match.row = match.row or renamed.pop(match.field.sources, None)
    _match_unchecked(matches, renamed.values())
    return matches


def _match_unchecked(matches: Sequence[Match], rows: Iterable[StoredField]) -> None:
    """Pair fields with rows that differ only in what their files are checked for."""

    def unchecked(field: Field) -> tuple[Source, ...]:
        return tuple(replace(each, stated_name="", pixel_size_um=None) for each in field.sources)

    left = {unchecked(row.source): row for row in rows}
    for match in matches:
        if left and not match.row and (row := left.pop(unchecked(match.field), None)):
            match.row = row
            is_named = any(source.stated_name for source in match.field.sources)
            match.may_be_misread = is_named and row.record.measured


def may_differ(plate: Plate, state: FileState) -> bool:
    """Whether a field's files must be read. Archiving them away changes nothing."""
    if not (state.files or state.pixels or state.has_work):
        return False
    # As text, since making a large screen's paths would take longer than looking at its files.
    root = str(plate.root)
    paths = [os.path.join(root, name) for name in state.names]  # noqa: PTH118
    files = digest_files(paths)
    if files is None:
        return False
    return files != state.files or (
        state.has_work and digest_file_changes(map(Path, paths)) != state.file_changes
    )


def _read_all(
    plate: Plate, matches: Sequence[Match], recipe: Recipe, progress: Progress
) -> dict[str, _Read]:
    """The digests of those fields that can be read, by name."""

    def read(match: Match) -> _Read | None:
        paths = plate.files(match.field)
        files, changes = digest_files(paths), digest_file_changes(paths)
        try:
            pixels = as_measured = digest_arrays(plate.read_field(match.field))
            if recipe.stack.whole_stacks:
                as_measured = digest_arrays(plate.read_field(match.field, stack=True))
        except CellphenoError:
            return None
        return _Read(ImageDigests(files, changes, pixels), as_measured)

    found = {}
    if matches:
        with closing(in_parallel(read, matches, None)) as finished:
            for done, (match, result) in enumerate(finished, 1):
                progress("Checking changed files", done, len(matches))
                if result:
                    found[match.field.name] = result
    return found


def _match_by_pixels(
    matches: Sequence[Match], read: dict[str, _Read], free: Iterable[StoredField], recipe: Recipe
) -> None:
    """Give each of the fields that were read a free row with its pixels, or none."""
    unclaimed = {row.id: row for row in free}
    moved = []
    for match in matches:
        images = read.get(match.field.name)
        match.digests = images.digests if images else None
        match.is_unreadable = images is None
        if match.row and (images is None or _is_still(match, images, recipe)):
            del unclaimed[match.row.id]
        elif images:
            match.row = None
            moved.append((match, images))
    by_pixels = defaultdict(list)
    for row in sorted(unclaimed.values(), key=lambda row: not row.has_work):
        by_pixels[row.record.pixels].append(row)
    unknown = [row for row in by_pixels.pop(None, []) if row.has_work]
    for match, images in moved:
        if candidates := by_pixels.get(images.digests.pixels):
            match.row = candidates.pop(0)
        elif found := next((row for row in unknown if _made_from(row, images, recipe)), None):
            unknown.remove(found)
            match.row = found


def _is_still(match: Match, images: _Read, recipe: Recipe) -> bool:
    """Whether the files that a field's row names hold the images that it stands for."""
    assert match.row
    record = match.row.record
    if record.pixels:
        return record.pixels == images.digests.pixels
    is_untouched = record.files in (None, images.digests.files) and not match.may_be_misread
    return is_untouched or _made_from(match.row, images, recipe)


def _made_from(row: StoredField, images: _Read, recipe: Recipe) -> bool:
    """Format 1 kept no digest of a field's pixels, but the name of its masks depends on them."""
    return row.record.masks == masks_digest(row.record, images.as_measured, recipe)


def _prefer_work(matches: Sequence[Match], rows: Sequence[StoredField]) -> None:
    """Of two rows with the same pixels, the one that holds the user's work stands for them."""
    matched = {match.row.id for match in matches if match.row}
    lost = {row.record.pixels: row for row in rows if row.has_work and row.id not in matched}
    lost.pop(None, None)
    for match in matches if lost else ():
        if match.row and not match.row.has_work and match.row.record.pixels in lost:
            record = match.row.record
            match.digests = match.digests or ImageDigests(record.files, None, record.pixels)
            match.row = lost.pop(record.pixels)
