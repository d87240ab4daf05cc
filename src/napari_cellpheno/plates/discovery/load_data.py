"""Plates from CellProfiler's load_data tables, which list the images of each field."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.assemble import assemble
from napari_cellpheno.plates.discovery.folders import plate_name
from napari_cellpheno.plates.discovery.index import IndexEntry, PlateMetadata
from napari_cellpheno.plates.discovery.name_patterns import number_in
from napari_cellpheno.plates.discovery.scan import scan
from napari_cellpheno.plates.formats.base import Source, micrometres
from napari_cellpheno.plates.formats.registry import BY_EXTENSION
from napari_cellpheno.plates.paths import base_name, relocate
from napari_cellpheno.plates.plate import Plate, Skipped
from napari_cellpheno.plates.tables.columns import TextTable, find_table, integer_text
from napari_cellpheno.plates.tables.rows import Row, read_sheets

FILE_COLUMN = re.compile(r"(?:Image_)?(?:FileName|URL)_(.+)", re.IGNORECASE)


def open_load_data(path: Path) -> list[Plate]:
    """The plates of a table, whose images are looked for in its own folder and below."""
    table = find_table(
        path, read_sheets(path)[""], lambda cells: any(map(FILE_COLUMN.match, cells))
    )
    if table is None:
        raise CellphenoError(
            f"{path} is not a load_data table: it has no FileName_ column. Open the plate's folder."
        )
    file_columns = filter(None, map(FILE_COLUMN.match, table.header))
    channels = list(dict.fromkeys(match[1] for match in file_columns))
    rows = list(table.rows)
    entries = _entries(table, rows, channels)
    local_paths = relocate((entry.path for entry in entries), scan(path.parent).images)
    if not local_paths:
        example = f", such as {base_name(entries[0].path)}," if entries else ""
        raise CellphenoError(
            f"The images that {path} lists{example} are absent from its folder. "
            "Put the table in the folder of the images, or in one above it."
        )
    by_plate = defaultdict(list)
    for entry in entries:
        by_plate[entry.plate].append(entry)
    sizes = {table.cell(row, "plate"): _pixel_size(_values(table, row)) for row in rows}
    present = {
        name: each
        for name, each in by_plate.items()
        if any(entry.path in local_paths for entry in each)
    }
    notes = [f"no image of plate {name} is present" for name in by_plate if name not in present]
    return [
        _plate(
            path,
            each,
            local_paths,
            PlateMetadata(name, pixel_size_um=sizes[name], notes=list(notes)),
        )
        for name, each in present.items()
    ]


def stored_path(values: Mapping[str, str], channel: str) -> str:
    """A channel's path as a row of CellProfiler's gives it. Keys are in lower case."""
    channel = channel.lower()
    name, folder = values.get(f"filename_{channel}", ""), values.get(f"pathname_{channel}", "")
    if not name:
        return unquote(values.get(f"url_{channel}", ""))
    return f"{folder}/{name}" if folder else name


def is_image(path: str) -> bool:
    """Whether a path has the extension of a format that can be read."""
    return path.rpartition(".")[2].lower() in BY_EXTENSION


def _values(table: TextTable, row: Row) -> dict[str, str]:
    """A row's cells by their headings, in lower case and without "Image_"."""
    names = (name.lower().removeprefix("image_") for name in table.header)
    return dict(zip(names, row.cells, strict=False))


def _pixel_size(values: Mapping[str, str]) -> float | None:
    return micrometres(values.get("metadata_imageresolutionx"), "m")


def _entries(table: TextTable, rows: Sequence[Row], channels: Sequence[str]) -> list[IndexEntry]:
    """An entry for each image of each row. Rows with no site are numbered within their well."""
    entries = []
    counts: Counter[tuple[str, ...]] = Counter()
    for row in rows:
        values = _values(table, row)
        plate = table.cell(row, "plate")
        well = table.well(row)
        site = table.cell(row, "site") or table.cell(row, "field")
        time, z = integer_text(table.cell(row, "time")), integer_text(table.cell(row, "z"))
        counts[plate, well, time, z] += 1
        paths = {name: path for name in channels if is_image(path := stored_path(values, name))}
        of_row = IndexEntry(
            "",
            well,
            number_in(site) if site else counts[plate, well, time, z],
            int(time) if time.isdecimal() else 1,
            z=int(z) if z.isdecimal() else None,
            plate=plate,
        )
        for name, path in paths.items():
            part = _part(values, name, shared=list(paths.values()).count(path) > 1)
            field = "" if well else base_name(next(iter(paths.values())))
            rank = channels.index(name)
            entries.append(
                of_row._replace(path=path, channel=name, field=field, rank=rank, part=part)
            )
    return entries


def _part(values: Mapping[str, str], channel: str, shared: bool) -> Source | None:
    """Which image of its file a channel is. CellProfiler calls a channel of a stack its frame."""
    frame, series = (
        integer_text(values.get(f"{key}_{channel.lower()}", "")) for key in ("frame", "series")
    )
    index = int(frame) if shared and frame.isdecimal() else None
    number = int(series) if series.isdecimal() else 0
    return Source(channel, (), index, number) if index is not None or number else None


def _plate(
    table: Path,
    entries: Sequence[IndexEntry],
    local_paths: Mapping[str, str],
    metadata: PlateMetadata,
) -> Plate:
    """One plate of a table.

    Fields and channels with no image at all are left out; other absences fail when read.
    """
    present = [entry for entry in entries if entry.path in local_paths]
    field_keys = {entry.field_key for entry in present}
    metadata.name = metadata.name or plate_name(table.parent)
    metadata.channels = {
        entry.channel: entry.channel for entry in sorted(present, key=lambda entry: entry.rank)
    }
    absent = [base_name(entry.path) for entry in entries if entry.path not in local_paths]
    metadata.skipped = [Skipped(name, f"listed in {table.name}, but absent") for name in absent]
    kept = [
        entry._replace(path=local_paths.get(entry.path, f"(absent)/{base_name(entry.path)}"))
        for entry in entries
        if entry.field_key in field_keys and entry.channel in metadata.channels
    ]
    return assemble(table.parent, "CellProfiler load_data", kept, metadata)
