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
from napari_cellpheno.plates.discovery.listed_planes import with_planes
from napari_cellpheno.plates.discovery.name_patterns import entry_from, number_in
from napari_cellpheno.plates.discovery.name_tokens import tokens
from napari_cellpheno.plates.discovery.scan import scan
from napari_cellpheno.plates.formats.base import Source, micrometres
from napari_cellpheno.plates.formats.registry import BY_EXTENSION
from napari_cellpheno.plates.paths import base_name, file_stem, relocate
from napari_cellpheno.plates.plate import Plate, Skipped
from napari_cellpheno.plates.tables.columns import TextTable, find_table, integer_text
from napari_cellpheno.plates.tables.rows import Row, read_sheets
from napari_cellpheno.plates.wells import spell_well, wells_by_spelling

FILE_COLUMN = re.compile(r"(?:Image_)?(?:FileName|URL)_(.+)", re.IGNORECASE)


def open_load_data(path: Path) -> list[Plate]:
    """The plates of a table, whose images are looked for in its own folder and below."""
    table = find_table(
        path, read_sheets(path)[""], lambda cells: any(map(FILE_COLUMN.match, cells))
    )
    if table is None:
        raise CellphenoError(
            f"{path} is not an image, and not a load_data table: it has no FileName_ column. "
            "Open the plate's folder."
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
    """An entry for each image of each row."""
    entries = []
    for row, of_row in zip(rows, _places(table, rows, channels), strict=True):
        values = _values(table, row)
        for rank, name in enumerate(channels):
            if is_image(path := stored_path(values, name)):
                part = _part(values, name)
                entries.append(of_row._replace(path=path, channel=name, rank=rank, part=part))
    return entries


def _places(table: TextTable, rows: Sequence[Row], channels: Sequence[str]) -> list[IndexEntry]:
    """The plate, well, site, time and plane of each row.

    With no column of sites, they are those in the files' names, or else numbered within each well.
    """
    wells = _wells(table, rows)
    places = []
    for row, well in zip(rows, wells, strict=True):
        values = _values(table, row)
        path = next(filter(is_image, (stored_path(values, name) for name in channels)), "")
        z = integer_text(table.cell(row, "z"))
        stated = {
            "plate": table.cell(row, "plate"),
            "site": table.cell(row, "site") or table.cell(row, "field"),
            "time": integer_text(table.cell(row, "time")).replace(" ", ""),
            "z": z if z.isdecimal() else "",
        }
        field = "" if well else base_name(path)
        places.append(entry_from(stated, path, well)._replace(field=field))
    if any(table.cell(row, "site") or table.cell(row, "field") for row in rows):
        return places
    named = [place._replace(site=_site_in(place.path)) for place in places]
    if len({(place.plate, place.field_key, place.z) for place in named}) == len(named):
        return named
    counts: Counter[tuple[object, ...]] = Counter()
    for i, place in enumerate(places):
        key = place.plate, place.field_key, place.z
        counts[key] += 1
        places[i] = place._replace(site=counts[key])
    return places


def _wells(table: TextTable, rows: Sequence[Row]) -> list[str]:
    """The well of each row. Numbered rows and columns may count from 0."""
    spellings = [
        table.cell(row, "well")
        or spell_well(integer_text(table.cell(row, "row")), integer_text(table.cell(row, "column")))
        for row in rows
    ]
    wells = wells_by_spelling(set(spellings))
    return [wells[text] or table.well(row) for row, text in zip(rows, spellings, strict=True)]


def _site_in(path: str) -> int:
    """The site that a file's name gives by a tag such as s3, or 1."""
    sites = (token.text for token in tokens(file_stem(base_name(path))) if token.kind == "site")
    return number_in(next(sites, ""))


def _part(values: Mapping[str, str], channel: str) -> Source | None:
    """The series, frame and channel within its file that a row gives for an image, if any."""
    texts = (values.get(f"{key}_{channel.lower()}", "") for key in ("series", "frame", "channel"))
    series, frame, index = (int(n) if n.isdecimal() else None for n in map(integer_text, texts))
    if series is frame is index is None:
        return None
    return Source(channel, (), index, series or 0, frame or 0)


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
    return assemble(
        table.parent, "CellProfiler load_data", with_planes(table.parent, kept), metadata
    )
