"""OME-Zarr stores: of a plate, of a well, or of one image."""

import posixpath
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
from napari_cellpheno.plates.paths import natural_key
from napari_cellpheno.plates.plate import Plate, Skipped
from napari_cellpheno.plates.wells import as_well, spell_well, well_at, wells_by_spelling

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


class _Wells(NamedTuple):
    """The wells of a plate by their paths, and the names of its acquisitions by their numbers."""

    by_path: dict[str, str]
    titles: dict[int, str]


def open_stores(root: Path, listing: Listing) -> list[Plate]:
    """The plates of a folder's stores. Those of single images join the listing's images."""
    plates = []
    of_wells: dict[str, dict[str, _Wells]] = defaultdict(dict)
    for store in listing.stores:
        folder, _, name = store.rpartition("/")
        try:
            with reading(root / store):
                attributes = ome_zarr.group_attributes(root / store)
                held = _wells_of(root / store, attributes)
            if store and "image-label" in attributes:
                listing.skipped.append(Skipped(store, "mask"))
            elif store and held and list(held.by_path.values()) == [_well_in(root / store)]:
                of_wells[folder][name] = held
            elif "." in name and not held and ome_zarr.holds_images(attributes):
                listing.images.append(store)
            else:
                plates.append(_open_store(root / store, attributes, held))
        except CellphenoError as error:
            if not store:
                raise
            listing.skipped.append(Skipped(store, str(error)))
    for folder, stores in of_wells.items():
        plates += _plates_of_stores(root / folder, stores)
    return plates


def _plates_of_stores(root: Path, stores: Mapping[str, _Wells]) -> Iterator[Plate]:
    """The plates of a folder that has a store for each well."""
    prefixes = {entry.path: entry.plate for entry in entries_with_wells(list(stores))}
    plates: dict[str, _Wells] = defaultdict(lambda: _Wells({}, {}))
    for name, held in stores.items():
        [(path, well)] = held.by_path.items()
        plate = plates[prefixes.get(name, "")]
        plate.by_path[posixpath.normpath(f"{name}/{path}")] = well
        plate.titles.update(held.titles)
    for prefix, wells in plates.items():
        yield _plate_of_wells(root, wells, prefix if len(plates) > 1 else "")


def _open_store(store: Path, attributes: Mapping[str, Any], wells: _Wells | None) -> Plate:
    """The plate of one store."""
    if wells:
        return _plate_of_wells(store, wells)
    if not ome_zarr.holds_images(attributes):
        raise CellphenoError(f"{store} holds no OME-Zarr image. Choose the plate's top folder.")
    name = plate_name(store)
    [entry] = entries_with_wells([f"{name}.zarr"]) or [IndexEntry("", field=name)]
    return assemble(store, OME_ZARR, [entry._replace(path=".", channel="")], PlateMetadata(name))


def _wells_of(store: Path, attributes: Mapping[str, Any]) -> _Wells | None:
    """What the store of a plate or of a well lists; None for any other."""
    if "plate" in attributes:
        plate = attributes["plate"]
        titles = {each["id"]: each.get("name", "") for each in plate.get("acquisitions", ())}
        return _Wells(_listed_wells(plate, ome_zarr.COLLECTION in attributes), titles)
    return _Wells({".": _well_in(store)}, {}) if "well" in attributes else None


def _well_in(store: Path) -> str:
    """The well in the name of a store, or in a path such as B/03; "" if there is none."""
    entries = entries_with_wells([f"{plate_name(store)}.zarr"])
    return entries[0].well if entries else as_well(f"{store.parent.name}/{store.stem}")


def _listed_wells(plate: Mapping[str, Any], is_converted: bool) -> dict[str, str]:
    """The wells of a plate by their paths, such as B/03 or 2/3, or else by their indices.

    Numbers count from 0 if any row or column is so named. bioformats2raw, which `is_converted`
    tells of, once wrote the indices themselves as the path.
    """
    listed = {ome_zarr.member_path(each["path"]): each for each in plate.get("wells", ())}
    indices = {
        path: (each["rowIndex"], each["columnIndex"])
        for path, each in listed.items()
        if "rowIndex" in each
    }
    names = [str(each["name"]) for side in ("rows", "columns") for each in plate.get(side, ())]
    are_indices = all(path == f"{row}/{column}" for path, (row, column) in indices.items())
    from_zero = any(not name.strip("0") for name in names) or (is_converted and are_indices)
    spellings = {path: spell_well(*path.partition("/")[::2]) for path in listed}
    wells = wells_by_spelling([*spellings.values(), *(["r0c0"] if from_zero else [])])
    placed = {path: well_at(str(row + 1), str(col + 1)) for path, (row, col) in indices.items()}
    return {
        path: wells[spellings[path]] or as_well(path) or placed.get(path, "") for path in listed
    }


def _plate_of_wells(root: Path, wells: _Wells, name: str = "") -> Plate:
    """The plate of some wells, which is named after its folder unless `name` is given."""
    titles = wells.titles
    skipped: list[Skipped] = []
    images: list[_Image] = []
    for folder, well in wells.by_path.items():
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
    name = name or plate_name(root)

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
