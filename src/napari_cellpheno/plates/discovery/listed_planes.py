"""Which part of a file a load_data table means by its Series, Frame and Channel columns."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.index import IndexEntry
from napari_cellpheno.plates.formats.base import SeriesHeader, Source
from napari_cellpheno.plates.formats.reading import read_header
from napari_cellpheno.plates.formats.registry import format_of


def with_planes(root: Path, entries: Sequence[IndexEntry]) -> list[IndexEntry]:
    """The entries with each `part` made readable, whose `frame` is as yet CellProfiler's.

    That counts all the planes of a series, whatever their channel, z and time. CellProfiler also
    writes frame 0 for a file that is one image or one z-stack, which is taken whole.
    """

    @functools.cache
    def header(path: str) -> list[SeriesHeader]:
        try:
            return read_header(root / path)
        except CellphenoError:
            return []  # reported when its field is read

    by_channel = defaultdict(list)
    for entry in entries:
        by_channel[entry.channel].append(entry)
    picked_from = {entry.path for entry in entries if entry.part and entry.part.frame}
    resolved = []
    for each in by_channel.values():
        parts = [entry.part for entry in each if entry.part]
        first = next(filter(None, (header(entry.path) for entry in each)), []) if parts else []
        if any(entry.path in picked_from for entry in each) or any(map(_holds_several, first)):
            resolved += [e._replace(part=_plane(root, e, header(e.path))) for e in each]
        elif len(first) > 1 or any(part.series or part.index is not None for part in parts):
            resolved += each
        else:
            resolved += [entry._replace(part=None) for entry in each]
    return resolved


def _holds_several(series: SeriesHeader) -> bool:
    return series.frames > 1 or (len(series.channels) > 1 and not series.guessed)


def _plane(root: Path, entry: IndexEntry, header: Sequence[SeriesHeader]) -> Source | None:
    """The one plane that an entry's part means."""
    part = entry.part
    series = next((each for each in header if part and each.number == part.series), None)
    if part is None or series is None:
        return part
    channels = 3 if series.colour and part.frame and series.frames == 1 else len(series.channels)
    if part.index is not None and series.planes == 1:
        return part
    has_one_axis = series.planes == 1 and 1 in (channels, series.frames) and entry.z is None
    if not has_one_axis and part.series == 0 and format_of(root / entry.path).name == "TIFF":
        return Source(part.channel, (), pages=(part.frame,))
    if series.planes > 1:
        raise CellphenoError(
            f"The table picks single planes from a z-stack within {root / entry.path}, which "
            "cannot be read so. Open the file or its folder instead of the table."
        )
    frame, index = divmod(part.frame, channels)
    return dataclasses.replace(part, frame=frame, index=index if channels > 1 else None)
