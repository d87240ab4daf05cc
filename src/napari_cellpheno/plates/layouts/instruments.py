"""Recognising an instrument's export by its file names, and indexing it by that layout."""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.assemble import assemble
from napari_cellpheno.plates.discovery.folders import is_image_folder
from napari_cellpheno.plates.discovery.index import IndexEntry, PlateMetadata
from napari_cellpheno.plates.discovery.name_patterns import entry_from
from napari_cellpheno.plates.discovery.name_tokens import choose_well
from napari_cellpheno.plates.discovery.prefixes import plates_of_prefixes
from napari_cellpheno.plates.formats.base import micrometres
from napari_cellpheno.plates.layouts.instrument_patterns import (
    IMAGEXPRESS,
    LAYOUTS,
    InstrumentLayout,
)
from napari_cellpheno.plates.paths import base_name, evenly_spaced, file_stem
from napari_cellpheno.plates.plate import Plate, Skipped
from napari_cellpheno.plates.wells import as_well, well_at, wells_by_spelling

_File: TypeAlias = tuple[str, dict[str, str | None]]
"""A path, and the groups that a layout finds in it."""

_SAMPLED_NAMES = 60
_WAVELENGTH = re.compile(r"_w[0-9]{1,2}$", re.IGNORECASE)
_TIME_FOLDER = re.compile(r"(?:^|/)(?:timepoint|time|t)[_ -]?([0-9]+)(?=/|$)", re.IGNORECASE)
_Z_FOLDER = re.compile(r"(?:^|/)(?:zstep|z)[_ -]?([0-9]+)(?=/|$)", re.IGNORECASE)


def recognise(images: Sequence[str], others: Sequence[str]) -> InstrumentLayout | None:
    """The layout that fits most of the names, if one fits at least half."""
    stems = [file_stem(base_name(path)) for path in evenly_spaced(images, _SAMPLED_NAMES)]

    def fit(layout: InstrumentLayout) -> int:
        if layout.needs_sidecar and not any(sidecars_in(layout, others)):
            return 0
        return sum(layout.regex.fullmatch(stem) is not None for stem in stems)

    best = max(LAYOUTS, key=fit)
    if best.name == IMAGEXPRESS and not sidecars_in(best, others) and _misreads_wells(best, stems):
        return None
    return best if 2 * fit(best) >= len(stems) else None


def above_own_folders(folder: str, stems: Sequence[str]) -> str:
    """A folder without those at its end that the instrument of its images' names made."""
    for layout in LAYOUTS:
        if layout.folders and any(map(layout.regex.fullmatch, stems)):
            return layout.folder_regex.sub("", folder)
    return folder


def _misreads_wells(layout: InstrumentLayout, stems: Sequence[str]) -> bool:
    """Whether a layout takes the tag of B02_f01_w1 for the well, or misses that of B2_s1_w1."""
    locator = choose_well(stems)
    for stem in filter(_WAVELENGTH.search, stems):
        matches = layout.regex.fullmatch(stem), locator and locator.find(stem)
        read, likely = (as_well(match["well"]) if match else "" for match in matches)
        if read != likely and read[:1] in ("", *"FPSTZ"):
            return True
    return False


def sidecars_in(layout: InstrumentLayout, others: Sequence[str]) -> list[str]:
    """The paths that are metadata files of a layout."""
    return [path for path in others if path.lower().endswith(tuple(layout.sidecars))]


def instrument_plates(
    root: Path, layout: InstrumentLayout, images: Sequence[str], others: Sequence[str]
) -> tuple[dict[str, Plate], list[Skipped]]:
    """The plates of one export by the prefix of their files, and the images that fit none."""
    fitting = []
    unmatched = []
    for path, values in _matches(layout, images):
        if values is None:
            unmatched.append(Skipped(path, f"its name does not fit the {layout.name} layout"))
        else:
            fitting.append((path, values))
    if "processed" in layout.regex.groupindex:
        fitting, copies = _least_processed(fitting)
        unmatched += copies
    matched = _by_plate(fitting, [Path(path).stem for path in sidecars_in(layout, others)])
    plates = {}
    for prefix, files in matched.items():
        metadata = read_metadata(root, layout, others, prefix)
        entries = _entries(layout, files, metadata)
        if entries:
            entries += _absent_entries(layout, entries, images, metadata)
            plates[prefix] = assemble(root, layout.name, entries, metadata)
    return plates, unmatched


def _least_processed(files: Sequence[_File]) -> tuple[list[_File], list[Skipped]]:
    """The least processed files of each well, and the instrument's copies of them."""

    def steps(file: _File) -> int:
        processed = file[1]["processed"] or ""
        return processed.count("[") or len(processed)  # Stitched[ZProj[ or, from EVOS, TD

    originals = {file[1]["well"]: file for file in sorted(files, key=steps, reverse=True)}
    kept, copies = [], []
    for file in files:
        path, values = file
        original = originals[values["well"]]
        if steps(file) == steps(original):
            kept.append(file)
        else:
            copies.append(Skipped(path, f"a processed copy of images such as {original[0]}"))
    return kept, copies


def _by_plate(files: Sequence[_File], described: Sequence[str]) -> dict[str, list[_File]]:
    """The files by plate. A prefix that has a metadata file of its name is a plate's."""
    prefixes = [values.get("plate") or "" for _, values in files]
    plates = {prefix: prefix for prefix in set(prefixes)}
    if len(plates) == 1:
        return {prefixes[0]: list(files)}
    if plates.keys().isdisjoint(described):
        plates = plates_of_prefixes(
            (prefix, values["well"] or "", values.get("channel") or "")
            for prefix, (_, values) in zip(prefixes, files, strict=True)
        )
    by_plate = defaultdict(list)
    for prefix, file in zip(prefixes, files, strict=True):
        by_plate[plates[prefix]].append(file)
    return by_plate


def read_metadata(
    root: Path, layout: InstrumentLayout, others: Sequence[str], prefix: str = ""
) -> PlateMetadata:
    """What a layout's metadata files say. A damaged one is reported, and the rest are used."""
    paths = [root / path for path in sidecars_in(layout, others)]
    if is_image_folder(root.name):
        with contextlib.suppress(OSError):
            paths += sorted(root.parent.glob("*.*")) + sorted(root.parent.glob("[Ii]ndex/*.*"))
    metadata = PlateMetadata()
    for ending, reader in layout.sidecars.items():
        fitting = [path for path in paths if path.name.lower().endswith(ending)]
        fitting = [path for path in fitting if not path.name.startswith(".")]
        if not fitting:
            continue
        path = next((path for path in fitting if path.stem == prefix), fitting[0])
        try:
            reader(path, metadata)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            is_explained = isinstance(error, CellphenoError)
            problem = (
                str(error)
                if is_explained
                else f"{path.name} is damaged ({error}). Export it again."
            )
            metadata.skipped.append(Skipped(path.name, problem))
            metadata.notes.append(f"{path.name} is unreadable, so names or scale may be missing")
    return metadata


def _matches(
    layout: InstrumentLayout, paths: Sequence[str]
) -> Iterator[tuple[str, dict[str, str | None] | None]]:
    """Each path with the groups that the layout finds in it, or None if it does not fit."""
    fullmatch = layout.regex.fullmatch
    for path in paths:
        folder, _, name = path.rpartition("/")
        match = fullmatch(file_stem(name))
        values = match.groupdict() if match else None
        if values and layout.from_zero:
            values |= {role: str(int(values[role]) + 1) for role in layout.from_zero}
        if values and "row" in values:
            values["well"] = f"r{values['row']}c{values['column']}"
        if values and folder:
            for role, text in _folder_values(folder):
                values[role] = values.get(role) or text
            if layout.folders and (own := layout.folder_regex.search(folder)):
                values |= own.groupdict()
        yield path, values


@functools.lru_cache(maxsize=1024)
def _folder_values(folder: str) -> tuple[tuple[str, str], ...]:
    """Time and z where only folders give them. ImageXpress keeps its projections in ZStep_0."""
    time, z = _TIME_FOLDER.search(folder), _Z_FOLDER.search(folder)
    values = [("time", time[1])] if time else []
    if z and not z[0].lower().endswith("zstep_0"):
        values.append(("z", z[1]))
    return tuple(values)


def _entries(
    layout: InstrumentLayout,
    files: Sequence[_File],
    metadata: PlateMetadata,
) -> list[IndexEntry]:
    """The entries of the files that fit a layout. Those with impossible wells are skipped."""
    numbers = [int(values.get("number") or 0) for _, values in files if not values.get("well")]
    if numbers and not metadata.columns:
        metadata.columns = _assumed_columns(max(numbers))
        metadata.notes.append(
            f"wells are numbered and no file gives the plate's size: {metadata.columns} columns "
            "are assumed"
        )
    if "frame" in layout.regex.groupindex:
        _count_frames(files, layout.first_time)
    if files and (pixel := files[0][1].get("pixel")):
        metadata.pixel_size_um = micrometres(int(pixel) / 10_000)
    wells = wells_by_spelling({values.get("well") or "" for _, values in files})
    entries = []
    for path, values in files:
        name = values.get("well")
        if well := wells[name] if name else _numbered_well(values.get("number"), metadata.columns):
            entries.append(entry_from(values, path, well, layout.first_time))
        else:
            metadata.skipped.append(Skipped(path, "no plate has the well in its name"))
    return entries


def _count_frames(files: Sequence[_File], first: int) -> None:
    """Make one series of time points of two counters: `time`, and `frame` within it."""
    pairs = {(values["time"], values["frame"]) for _, values in files}
    counters = {pair: (int(pair[0] or first), int(pair[1] or first)) for pair in pairs}
    frames = {frame for _, frame in counters.values()}
    if frames <= {first}:
        return
    # Frames that never start again are the series.
    per_time = 0 if len(frames) == len(counters) else max(frames) + 1 - first
    for _, values in files:
        time, frame = counters[values["time"], values["frame"]]
        values["time"] = str((time - first) * per_time + frame)


def _assumed_columns(last_well: int) -> int:
    """The columns of the smallest plate of 96, 384 or 1536 wells that has a well's number."""
    if last_well <= 96:
        return 12
    return 24 if last_well <= 384 else 48


@functools.lru_cache(maxsize=4096)
def _numbered_well(number: str | None, columns: int) -> str:
    """A well from its number counted along the rows; "" if there is none."""
    if not number or columns < 1:
        return ""
    row, column = divmod(int(number) - 1, columns)
    return well_at(str(row + 1), str(column + 1))


def _absent_entries(
    layout: InstrumentLayout,
    entries: Sequence[IndexEntry],
    images: Sequence[str],
    metadata: PlateMetadata,
) -> list[IndexEntry]:
    """Report images that are listed but absent, and index those that leave a hole in a field.

    A channel or plane that is absent from the whole plate was left out on purpose.
    """
    names = dict.fromkeys(metadata.listed)
    unseen = names.keys() - images
    # Images may have been moved into folders, or converted to another format.
    present = {file_stem(base_name(path)).lower() for path in images} if unseen else set()
    absent = sorted(
        name for name in map(base_name, unseen) if file_stem(name).lower() not in present
    )
    if not absent:
        return []
    metadata.skipped += [Skipped(name, "listed by the instrument, but absent") for name in absent]
    metadata.notes.append(f"{len(absent)} of the {len(names)} listed images are absent")
    folders = {
        (entry.plate, entry.well, entry.site, entry.time): entry.path.rpartition("/")[0]
        for entry in entries
    }
    planes = {(entry.channel, entry.z) for entry in entries}
    listed = [(name, values) for name, values in _matches(layout, absent) if values]
    holes = []
    for entry in _entries(layout, listed, PlateMetadata(columns=metadata.columns)):
        folder = folders.get((entry.plate, entry.well, entry.site, entry.time))
        if folder is not None and (entry.channel, entry.z) in planes:
            holes.append(entry._replace(path=f"{folder}/{entry.path}".lstrip("/")))
    return holes
