"""OME-Zarr stores: of a plate, of a well, or of one image."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.assemble import assemble
from napari_cellpheno.plates.discovery.folders import plate_name
from napari_cellpheno.plates.discovery.index import IndexEntry, PlateMetadata
from napari_cellpheno.plates.discovery.infer_wells import entries_with_wells
from napari_cellpheno.plates.discovery.scan import Listing
from napari_cellpheno.plates.formats import ome_zarr
from napari_cellpheno.plates.formats.reading import read_header, reading
from napari_cellpheno.plates.layouts.staining_rounds import join_rounds
from napari_cellpheno.plates.paths import base_name, natural_key
from napari_cellpheno.plates.plate import Plate, Skipped
from napari_cellpheno.plates.wells import as_well, spell_well, wells_by_spelling

OME_ZARR = "OME-Zarr"

_ROUND = re.compile(r"cycle|round|stain|multiplex", re.IGNORECASE)
_DERIVED = re.compile(r"(.*?[0-9])[_.-][a-z].*", re.IGNORECASE)


class _Image(NamedTuple):
    """One image of a well, by the path of the well and its own name within it."""

    folder: str
    name: str
    well: str
    acquisition: int

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}".removeprefix("./")


def open_stores(root: Path, listing: Listing) -> list[Plate]:
    """The plates of a folder's stores. Those of single images join the listing's images."""
    plates = []
    wells = defaultdict(list)
    for store in listing.stores:
        try:
            with reading(root / store):
                attributes = ome_zarr.group_attributes(root / store)
            if "plate" in attributes or not store:
                plates.append(_open_store(root / store, attributes))
            elif "well" in attributes:
                wells[store.rpartition("/")[0]].append(base_name(store))
            elif "." in base_name(store) and ome_zarr.holds_images(attributes):
                listing.images.append(store)
            else:
                plates.append(_open_store(root / store, attributes))
        except CellphenoError as error:
            if not store:
                raise
            listing.skipped.append(Skipped(store, str(error)))
    for folder, names in wells.items():
        plates.append(_plate_of_wells(root / folder, {name: _well_in(name) for name in names}, {}))
    return plates


def _open_store(store: Path, attributes: Mapping[str, Any]) -> Plate:
    """The plate of one store."""
    well = _well_in(store.name)
    if "plate" in attributes:
        with reading(store):
            plate = attributes["plate"]
            paths = [ome_zarr.member_path(each["path"]) for each in plate.get("wells", ())]
            titles = {each["id"]: each.get("name", "") for each in plate.get("acquisitions", ())}
        return _plate_of_wells(store, _wells_at(paths, ome_zarr.COLLECTION in attributes), titles)
    if "well" in attributes:
        return _plate_of_wells(store, {".": well}, {})
    if not ome_zarr.holds_images(attributes):
        raise CellphenoError(f"{store} holds no OME-Zarr image. Choose the plate's top folder.")
    name = plate_name(store)
    entry = entries_with_wells([f"{name}.zarr"])[0] if well else IndexEntry("", field=name)
    return assemble(store, OME_ZARR, [entry._replace(path=".", channel="")], PlateMetadata(name))


def _well_in(name: str) -> str:
    """The well in the name of a store, or ""."""
    entries = entries_with_wells([f"{plate_name(Path(name))}.zarr"])
    return entries[0].well if entries else ""


def _wells_at(paths: Sequence[str], from_zero: bool) -> dict[str, str]:
    """The wells of paths such as B/03 or 2/3. bioformats2raw numbers rows and columns from 0."""
    spellings = {path: spell_well(*path.partition("/")[::2]) for path in paths}
    wells = wells_by_spelling([*spellings.values(), *(["r0c0"] if from_zero else [])])
    return {path: wells[spelling] or as_well(path) for path, spelling in spellings.items()}


def _plate_of_wells(root: Path, wells: Mapping[str, str], titles: Mapping[int, str]) -> Plate:
    """The plate of some wells, by their paths. `titles` names the plate's acquisitions."""
    skipped: list[Skipped] = []
    images: list[_Image] = []
    for folder, well in wells.items():
        try:
            with reading(root / folder):
                listed = ome_zarr.well_images(root / folder)
        except CellphenoError as error:
            skipped.append(Skipped(folder, str(error)))
            continue
        first = min(titles, default=0)
        own = [_Image(folder, name, well, first if i is None else i) for name, i in listed]
        images += _originals(own, skipped)
    if not images:
        why = f" {skipped[0].reason}" if skipped else ""
        raise CellphenoError(f"{root} holds no OME-Zarr image. Choose the plate's top folder.{why}")
    acquisitions = _by_acquisition(images)
    name = plate_name(root)

    def plate_of(entries: Sequence[IndexEntry]) -> Plate:
        return assemble(root, OME_ZARR, entries, PlateMetadata(name, skipped=list(skipped)))

    if _are_rounds(root, acquisitions, titles):
        rounds = enumerate(acquisitions.values(), 1)
        return join_rounds({f"round {i}": plate_of(entries) for i, entries in rounds})
    times = {each: i for i, each in enumerate(sorted({*titles, *acquisitions}), 1)}
    return plate_of(
        [e._replace(time=times[each]) for each, entries in acquisitions.items() for e in entries]
    )


def _originals(images: Sequence[_Image], skipped: list[Skipped]) -> Iterator[_Image]:
    """A well's images without those made from another, as 0_illum_corr is from 0."""
    originals: dict[tuple[str, int], _Image] = {}
    names = {image.name: image for image in images}
    for image in sorted(images, key=lambda image: natural_key(image.name)):
        derived = _DERIVED.fullmatch(image.name)
        stem = derived[1] if derived and (derived[1] in names or derived[1].isdecimal()) else ""
        original = names.get(stem) or originals.setdefault(
            (stem or image.name, image.acquisition), image
        )
        if original is image:
            yield image
        else:
            skipped.append(Skipped(image.path, f"a processed copy of {original.path}"))


def _by_acquisition(images: Sequence[_Image]) -> dict[int, list[IndexEntry]]:
    """The entries of each acquisition, in order.

    Images that are named by numbers are those sites, from 1, unless acquisitions share the numbers.
    """
    wells: dict[tuple[int, str], list[_Image]] = defaultdict(list)
    for image in sorted(images, key=lambda image: image.acquisition):
        wells[image.acquisition, image.folder].append(image)
    numbered = len({image.acquisition for image in images}) == 1 and all(
        image.name.isdecimal() for image in images
    )
    offset = int(numbered and any(int(image.name) == 0 for image in images))
    entries = defaultdict(list)
    for (acquisition, folder), own in wells.items():
        for rank, image in enumerate(own, 1):
            site = int(image.name) + offset if numbered else rank
            field = "" if image.well else folder
            entries[acquisition].append(IndexEntry(image.path, image.well, site, field=field))
    return entries


def _are_rounds(
    root: Path, acquisitions: Mapping[int, Sequence[IndexEntry]], titles: Mapping[int, str]
) -> bool:
    """Whether acquisitions are staining rounds, by their names or channels, and not time points."""
    if len(acquisitions) < 2:
        return False
    if all(_ROUND.search(titles.get(each, "")) for each in acquisitions):
        return True
    return len({_channels(root, entries) for entries in acquisitions.values()} - {None}) > 1


def _channels(root: Path, entries: Sequence[IndexEntry]) -> tuple[str, ...] | None:
    """The sorted channels of the first image that can be read."""
    for entry in entries:
        try:
            return tuple(sorted(read_header(root / entry.path)[0].channels))
        except CellphenoError:
            continue  # reported when its field is read
    return None
