"""Reading a plate's unnamed TIFF pages as the user says: as channels, planes or time points."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.assemble import GUESS_NOTE, plate_notes
from napari_cellpheno.plates.discovery.index import time_suffix
from napari_cellpheno.plates.formats.base import SeriesHeader, Source
from napari_cellpheno.plates.formats.reading import read_header, reading
from napari_cellpheno.plates.formats.registry import BY_EXTENSION
from napari_cellpheno.plates.formats.tiffs.notation import parse_axes
from napari_cellpheno.plates.plate import Field, Plate

_CHANNEL_NUMBER = re.compile(r"(^| )ch[0-9]+$")
_GIVEN_NOTE = "pages are read as the axes"
_STACK_NOTE = "z-stacks of"
_OUTDATED_NOTES = (GUESS_NOTE, _GIVEN_NOTE, _STACK_NOTE, "fields that lack")


def with_axes(plate: Plate, axes: str) -> Plate:
    """The plate with its unnamed pages read as `axes`; the same plate if it has no such pages."""
    axes = "".join(f"{axis.lower()}{size or ''}" for axis, size in parse_axes(axes).items())
    firsts = [field for field in plate.fields if not field.sources[0].frame]
    headers = {field.name: list(_headers(plate.root, field, axes)) for field in firsts}
    found = [header for each in headers.values() for _, header in each if header]
    if not found:
        return plate
    if any(header.frames > 1 for header in found) and len({field.time for field in firsts}) > 1:
        raise CellphenoError(
            f"The names in {plate.root} already give time points, so the pages cannot be time "
            "points too. Set the axes to c or z."
        )
    unnamed = {old[0].files for each in headers.values() for old, header in each if header}
    fields = []
    for field in plate.fields:
        if not any(source.files in unnamed for source in field.sources):
            fields.append(field)
        elif field.name in headers:
            fields += _fields(field, headers[field.name], axes)
    channels = tuple(source.channel for source in max(fields, key=lambda f: len(f.sources)).sources)
    depth = max(header.planes for header in found)
    notes = [note for note in plate.notes if not note.startswith(_OUTDATED_NOTES)]
    notes.append(f"{_GIVEN_NOTE} {axes}")
    return dataclasses.replace(
        plate,
        channels=channels,
        fields=tuple(fields),
        notes=(*notes, *plate_notes(fields, len(channels), depth, has_projections=False)),
        axes=axes,
    )


def axes_note(plate: Plate) -> str:
    """The note on how a plate's pages are read; "" if its files have none that could be unnamed."""
    starts = GUESS_NOTE, _GIVEN_NOTE, _STACK_NOTE  # ImageJ takes any pages for a z-stack
    return next((note for note in plate.notes if note.startswith(starts)), "")


def _headers(
    root: Path, field: Field, axes: str
) -> Iterator[tuple[list[Source], SeriesHeader | None]]:
    """The sources in each of a field's files, with its header if it has unnamed pages."""
    from napari_cellpheno.plates.formats.tiffs.reader import header_with_axes  # loads tifffile

    by_file: dict[tuple[str, ...], list[Source]] = {}
    for source in field.sources:
        by_file.setdefault(source.files, []).append(source)
    for files, sources in by_file.items():
        path, header = root / files[0], None
        if not sources[0].pages and _is_intact_tiff(path):
            with reading(path):
                header = header_with_axes(path, sources[0].series, axes)
        yield sources, header


def _is_intact_tiff(path: Path) -> bool:
    try:
        return BY_EXTENSION.get(path.suffix[1:].lower()) is BY_EXTENSION["tif"] and bool(
            read_header(path)
        )
    except CellphenoError:
        return False  # reported when its field is read


def _fields(
    field: Field, files: Sequence[tuple[list[Source], SeriesHeader | None]], axes: str
) -> Iterator[Field]:
    """A field at each of the time points that its pages make."""
    sources = []
    for old, header in files:
        if header is None:
            sources += old
        elif header.colour or (len(old) == len(header.channels) > 1):  # the channels stay
            sources += [dataclasses.replace(source, axes=axes) for source in old]
        else:
            sources += _sources(old[0], header, axes)
    for frame in range(max(header.frames if header else 1 for _, header in files)):
        yield dataclasses.replace(
            field,
            name=field.name + time_suffix(frame + 1, {}),
            time=field.time + frame,
            sources=tuple(dataclasses.replace(source, frame=frame) for source in sources),
        )


def _sources(first: Source, header: SeriesHeader, axes: str) -> list[Source]:
    """The channels of one file, named after the channel that its name gives, if it gives one."""
    source = dataclasses.replace(first, axes=axes, stated_name="", index=None)
    label = first.channel if first.index is None else _CHANNEL_NUMBER.sub("", first.channel)
    label = "" if label == "Image" else label
    if len(header.channels) == 1:
        return [dataclasses.replace(source, channel=label or "Image")]
    return [
        dataclasses.replace(source, channel=f"{label} ch{index + 1}".strip(), index=index)
        for index in range(len(header.channels))
    ]
