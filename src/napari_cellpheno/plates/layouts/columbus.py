"""Columbus exports, whose index says which page of which file each image is."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.assemble import assemble
from napari_cellpheno.plates.discovery.folders import plate_name
from napari_cellpheno.plates.discovery.index import IndexEntry
from napari_cellpheno.plates.discovery.scan import Listing
from napari_cellpheno.plates.formats.base import Source
from napari_cellpheno.plates.formats.reading import reading
from napari_cellpheno.plates.formats.xml import elements, text_of
from napari_cellpheno.plates.layouts.instrument_patterns import COLUMBUS, COLUMBUS_INDEX
from napari_cellpheno.plates.layouts.instruments import read_metadata
from napari_cellpheno.plates.paths import base_name, natural_key, path_key
from napari_cellpheno.plates.plate import Plate, Skipped
from napari_cellpheno.plates.wells import well_at

_MEASUREMENT_INDEX = "measurementindex.columbusidx.xml"


def open_columbus(root: Path, listing: Listing) -> list[Plate]:
    """The plates that a folder's indexes describe. Their images are taken from the listing."""
    indexes = defaultdict(list)
    measurements = {
        posixpath.dirname(path): path
        for path in listing.others
        if path.lower().endswith(_MEASUREMENT_INDEX)
    }
    for path in listing.others:
        if path.lower().endswith(COLUMBUS_INDEX):
            folder = posixpath.dirname(path)
            above = posixpath.dirname(folder)  # a time series has a folder for each time point
            is_part = folder not in measurements and above in measurements
            indexes[above if is_part else folder].append(path)
    present = {path_key(path): path for path in listing.images} if indexes else {}
    plates = []
    for folder, paths in indexes.items():
        start = len(folder) + 1 if folder else 0
        entries = _entries(root, sorted(paths, key=natural_key), present)
        found = {entry.path for entry in entries if path_key(entry.path) in present}
        if not found:
            continue  # reported as an index with no images
        listing.leave_out(found)
        metadata = read_metadata(root, COLUMBUS, paths)
        metadata.name = _plate_name(root, measurements.get(folder)) or metadata.name
        metadata.name = metadata.name or plate_name(root / folder)
        absent = sorted({entry.path for entry in entries} - found)
        metadata.skipped += [
            Skipped(path[start:], "listed by the instrument, but absent") for path in absent
        ]
        imaged = {entry.field_key for entry in entries if entry.path in found}
        kept = [e._replace(path=e.path[start:]) for e in entries if e.field_key in imaged]
        plates.append(assemble(root / folder, COLUMBUS.name, kept, metadata))
    return plates


def _entries(root: Path, indexes: Sequence[str], present: dict[str, str]) -> list[IndexEntry]:
    """The entries of a plate's indexes. Where each starts its time points again, they follow on."""
    entries: list[IndexEntry] = []
    for index in indexes:
        with reading(root / index):
            own = list(_listed(root, index, present))
        earlier, times = {entry.time for entry in entries}, {entry.time for entry in own}
        offset = max(earlier) + 1 - min(times) if earlier & times else 0
        entries += [entry._replace(time=entry.time + offset) for entry in own]
    if any(entry.time == 0 for entry in entries):
        return [e._replace(time_name=f"t{e.time + 1}" if e.time else "") for e in entries]
    return entries


def _listed(root: Path, index: str, present: dict[str, str]) -> Iterator[IndexEntry]:
    """An entry for each image that one index lists."""
    for image in elements(root / index, "Image"):
        url = image.find("{*}URL")
        if url is None or not url.text:
            continue
        path = posixpath.join(posixpath.dirname(index), base_name(url.text.strip()))
        if not (well := well_at(text_of(image, "Row"), text_of(image, "Col"))):
            raise CellphenoError(f"it gives {path} no well")
        site, time, channel, z = (
            int(text_of(image, name) or 1)
            for name in ("FieldID", "TimepointID", "ChannelID", "PlaneID")
        )
        part = Source("", (), pages=(int(url.get("BufferNo", 0)),))
        path = present.get(path_key(path), path)
        yield IndexEntry(path, well, site, time, f"ch{channel}", z, part=part)


def _plate_name(root: Path, measurement: str | None) -> str:
    """The plate's name in the index of its measurement, or ""."""
    names = elements(root / measurement, "PlateName") if measurement else ()
    return next(((name.text or "").strip() for name in names), "")
