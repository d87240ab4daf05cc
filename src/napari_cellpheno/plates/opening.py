"""Opening plates: from a folder, store, image or table to its `Plate` objects."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.axes import with_axes
from napari_cellpheno.plates.containers.building import container_plates
from napari_cellpheno.plates.containers.finding import containers_among, without_originals
from napari_cellpheno.plates.discovery.assemble import assemble
from napari_cellpheno.plates.discovery.copies import processed_copies
from napari_cellpheno.plates.discovery.folders import export_folder, group_by_plate, plate_name
from napari_cellpheno.plates.discovery.index import IndexEntry, PlateMetadata
from napari_cellpheno.plates.discovery.infer_channels import entries_without_wells
from napari_cellpheno.plates.discovery.infer_wells import entries_with_wells
from napari_cellpheno.plates.discovery.name_patterns import (
    compile_pattern,
    pattern_values,
    user_entries,
)
from napari_cellpheno.plates.discovery.scan import Listing, scan
from napari_cellpheno.plates.formats.reading import read_header
from napari_cellpheno.plates.formats.registry import file_format_names
from napari_cellpheno.plates.layouts.columbus import open_columbus
from napari_cellpheno.plates.layouts.instrument_patterns import LAYOUTS
from napari_cellpheno.plates.layouts.instruments import (
    above_own_folders,
    instrument_plates,
    read_metadata,
    recognise,
    sidecars_in,
)
from napari_cellpheno.plates.layouts.staining_rounds import open_rounds
from napari_cellpheno.plates.layouts.stores import open_stores
from napari_cellpheno.plates.paths import base_name, file_stem, natural_key
from napari_cellpheno.plates.plate import Plate, Skipped
from napari_cellpheno.wording import first_few

_PLAIN = "Plain images"
_BELOW_PLATE = re.compile(r"(?:timepoint.?[0-9]+/)?[^/]+$", re.IGNORECASE)
_NO_WELL = "no well in its name"


def open_plate(
    path: str | PathLike[str], *, pattern: str | None = None, axes: str | None = None
) -> Plate:
    """Index the one plate at a path, leaving the pixels on disk.

    Parameters
    ----------
    path : str or path-like
        A plate's folder, an OME-Zarr store, one image file, or a CellProfiler
        load_data table.
    pattern : str, optional
        How the files are named, if they are not recognised: placeholders, as in
        ``{well}_s{site}_{channel}``, or a regular expression with groups of those names.
    axes : str, optional
        What the pages of TIFF files are, if the files do not say: "c" for channels, "z" for
        planes or "t" for time points. Several are given slowest first, with the lengths of all
        but one, as in "zc2". Without it they are guessed, and the plate's `notes` say how.

    Returns
    -------
    Plate

    Raises
    ------
    CellphenoError
        If the path holds no images, or several plates.

    See Also
    --------
    open_plates : The same for a folder of several plates.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("B02_s1_DNA", "B02_s1_Actin", "B03_s1_DNA", "B03_s1_Actin"):
    ...         tifffile.imwrite(f"{folder}/{name}.tif", np.zeros((6, 8), np.uint16))
    ...     plate = open_plate(folder)
    >>> plate.wells, plate.channels
    (('B02', 'B03'), ('Actin', 'DNA'))
    """
    plates = open_plates(path, pattern=pattern, axes=axes)
    if len(plates) > 1:
        names = first_few([plate.name for plate in plates])
        raise CellphenoError(
            f"{path} holds {len(plates)} plates ({names}). Open one of them, or use open_plates."
        )
    return plates[0]


def open_plates(
    path: str | PathLike[str], *, pattern: str | None = None, axes: str | None = None
) -> list[Plate]:
    """Index every plate at a path, leaving the pixels on disk.

    Parameters
    ----------
    path : str or path-like
        A folder of one or more plates, an OME-Zarr store, one image file, or a CellProfiler
        load_data table.
    pattern : str, optional
        How the files are named, if they are not recognised: placeholders, as in
        ``{well}_s{site}_{channel}``, or a regular expression with groups of those names.
    axes : str, optional
        What the pages of TIFF files are, if the files do not say: "c" for channels, "z" for
        planes or "t" for time points. Several are given slowest first, with the lengths of all
        but one, as in "zc2". Without it they are guessed, and the plate's `notes` say how.

    Returns
    -------
    list of Plate
        One or more, sorted by their names, of which no two are alike.

    Raises
    ------
    CellphenoError
        If the path holds no images, or two files belong to the same well, site and channel.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("day1-B02", "day2-B02"):
    ...         tifffile.imwrite(f"{folder}/{name}.tif", np.zeros((6, 8), np.uint16))
    ...     plates = open_plates(folder, pattern="{plate}-{well}")
    >>> [plate.name for plate in plates]
    ['day1', 'day2']
    """
    given = Path(path).expanduser().resolve()
    if not given.exists():
        raise CellphenoError(f"{path} does not exist. Check the path, and that its drive is there.")
    plates = _open(given, pattern)
    return [with_axes(plate, axes) for plate in plates] if axes else plates


def _open(given: Path, pattern: str | None) -> list[Plate]:
    if given.is_dir():
        return _with_unique_names(_open_folder(given, pattern), given)
    if given.suffix.lower() in (".csv", ".tsv", ".txt"):
        from napari_cellpheno.plates.discovery.load_data import open_load_data

        return _with_unique_names(open_load_data(given), given.parent)
    is_companion = given.name.lower().endswith((".companion.ome", "ndtiff.index"))
    if is_companion or any(sidecars_in(layout, [given.name]) for layout in LAYOUTS):
        return _open(given.parent, pattern)
    return _with_unique_names(_open_file(given, pattern), given.parent)


def _open_file(path: Path, pattern: str | None) -> list[Plate]:
    """The plates of one image file, which may hold many fields or belong to a set."""
    listing = Listing()
    listing.add(path.name, path.name)
    if not listing.images:
        reason = listing.skipped[0].reason if listing.skipped else "it is not an image"
        raise CellphenoError(f"Cannot open {path}: {reason}. Choose a plate's folder or a TIFF.")
    read_header(path)
    if pattern and pattern.strip():
        # A pattern may describe the file's folders too.
        [entry] = user_entries([pattern_values(compile_pattern(pattern), path.as_posix())])
        if entry is None:
            raise CellphenoError(f"The pattern {pattern} does not fit {path}. Compare the two.")
        root, layout, given = path.parents[entry.path.count("/")], "Pattern", [entry]
        name = entry.plate or file_stem(path.name)
    else:
        [entry] = entries_with_wells([path.name]) or [IndexEntry(path.name, field=path.name)]
        root, layout, given, name = path.parent, _PLAIN, [], file_stem(path.name)
    if not containers_among(root, [entry.path], names_are_known=bool(given)):
        return [assemble(root, layout, [entry], PlateMetadata(name))]
    found, skipped = container_plates(root, [entry.path], given)
    if not found:
        raise CellphenoError(f"{path} holds no images to open.{_commonest_reasons(skipped)}")
    named = [dataclasses.replace(each, name=each.name or name) for each in found.values()]
    return _assign_skipped(named, root, skipped)


def _open_folder(root: Path, pattern: str | None) -> list[Plate]:
    listing = scan(root)
    listing.set_aside_derived_images()
    if pattern and pattern.strip():
        plates = _by_pattern(root, listing, pattern)
    else:
        plates = _by_layout(root, listing)
    listing.skipped += _orphan_indexes(root, listing, plates)
    if not plates:
        raise CellphenoError(
            f"{root} holds no images to open.{_commonest_reasons(listing.skipped)} "
            f"Choose a folder of {file_format_names()} files, or an OME-Zarr plate."
        )
    return _assign_skipped(plates, root, listing.skipped)


def _commonest_reasons(skipped: Sequence[Skipped]) -> str:
    """A sentence for each of the three commonest reasons for skipping, with its first file."""
    counts = Counter(each.reason for each in skipped)
    first_file = {each.reason: each.path for each in reversed(skipped)}
    return "".join(
        f" Skipped {first_file[reason]}: {reason.rstrip('.')}."
        for reason, _ in counts.most_common(3)
    )


def _by_layout(root: Path, listing: Listing) -> list[Plate]:
    """The plates of a folder, with each acquisition once and staining rounds joined."""
    copies = processed_copies(root, [*listing.images, *listing.stores])
    listing.skipped += copies
    listing.leave_out({copy.path for copy in copies})
    return open_rounds(root, listing, _plates_in) or _plates_in(root, listing)


def _plates_in(root: Path, listing: Listing) -> list[Plate]:
    """The plates of a listing: stores, exports and wells in names, or else plain images."""
    plates = [*open_stores(root, listing), *open_columbus(root, listing)]
    without_wells = {}
    in_containers = []
    others_by_folder = defaultdict(list)
    for path in listing.others:
        folder = _BELOW_PLATE.sub("", path, count=1)
        others_by_folder[folder].append(path[len(folder) :])
    for folder, images in group_by_plate(listing.images, above_own_folders).items():
        others = others_by_folder[folder]
        images, originals = without_originals(images)
        listing.skipped += _in_folder(folder, originals)
        layout = recognise(images, others)
        if containers := containers_among(root / folder, images, names_are_known=bool(layout)):
            found, unmatched = container_plates(root / folder, containers)
            in_containers += _with_names(found)
            listing.skipped += _in_folder(folder, [*unmatched, *_beside(images, containers)])
            continue
        if layout:
            found, unmatched = instrument_plates(root / folder, layout, images, others)
        elif entries := entries_with_wells(images):
            found = _assemble_each(root / folder, "Wells in names", entries)
            unmatched = _unmatched(images, entries, _NO_WELL)
        else:
            without_wells[folder] = images
            continue
        plates += _with_names(found)
        listing.skipped += _in_folder(folder, unmatched)
    if not plates:
        return [*in_containers, *_plain_plates(root, without_wells, listing)]
    for folder, images in without_wells.items():
        listing.skipped += [Skipped(folder + path, _NO_WELL) for path in images]
    return [*plates, *in_containers]


def _beside(images: Sequence[str], containers: Sequence[str]) -> list[Skipped]:
    """The other images in a folder of containers, such as snapshots."""
    others = sorted(set(images).difference(containers))
    return [Skipped(path, "a picture beside the microscope's own files") for path in others]


def _plain_plates(root: Path, folders: dict[str, list[str]], listing: Listing) -> list[Plate]:
    """The plates of images with no wells: one if the folders' channels agree, else one each."""
    entries = {folder: entries_without_wells(images) for folder, images in folders.items()}
    for folder, each in entries.items():
        unmatched = _unmatched(folders[folder], each, "no channel in its name")
        listing.skipped += _in_folder(folder, unmatched)
    plates = [
        assemble(root / folder, _PLAIN, each, PlateMetadata()) for folder, each in entries.items()
    ]
    if any(folders) and len({plate.channels for plate in plates}) == 1:
        merged = [
            entry._replace(path=folder + entry.path, field=folder + entry.field)
            for folder, each in entries.items()
            for entry in each
        ]
        plates = [assemble(root, _PLAIN, merged, PlateMetadata())]
    return [named for plate in plates for named in _with_names({"": plate})]


def _by_pattern(root: Path, listing: Listing, pattern: str) -> list[Plate]:
    """The plates of a folder, by a user's pattern."""
    regex = compile_pattern(pattern)
    folders = defaultdict(list)  # those above what the pattern describes are plates
    listing.images += [store for store in listing.stores if "." in base_name(store)]
    entries = user_entries([pattern_values(regex, path) for path in listing.images])
    for path, entry in zip(listing.images, entries, strict=True):
        if entry:
            folders[path.removesuffix(entry.path)].append(entry)
        else:
            listing.skipped.append(Skipped(path, "its name does not fit the pattern"))
    if listing.images and not folders:
        raise CellphenoError(
            f"The pattern {pattern} matches no image in {root}. "
            f"Compare it with a name such as {listing.images[0]}."
        )
    plates = []
    for folder, each in folders.items():
        images, left_out = without_originals([entry.path for entry in each])
        if containers := containers_among(root / folder, images, names_are_known=True):
            found, unmatched = container_plates(root / folder, containers, each)
            left_out += [*unmatched, *_beside(images, containers)]
        else:
            kept = set(images)
            found = _assemble_each(root / folder, "Pattern", (e for e in each if e.path in kept))
        listing.skipped += _in_folder(folder, left_out)
        plates += _with_names(found, "plate" in regex.groupindex)
    return plates


def _assemble_each(root: Path, layout: str, entries: Iterable[IndexEntry]) -> dict[str, Plate]:
    """A plate for each plate name among the entries, by that name."""
    by_plate = defaultdict(list)
    for entry in entries:
        by_plate[entry.plate].append(entry)
    return {name: assemble(root, layout, each, PlateMetadata()) for name, each in by_plate.items()}


def _unmatched(paths: Sequence[str], entries: Iterable[IndexEntry], reason: str) -> list[Skipped]:
    """The paths that have no entry, as skipped files."""
    matched = {entry.path for entry in entries}
    return [Skipped(path, reason) for path in paths if path not in matched]


def _in_folder(folder: str, skipped: Iterable[Skipped]) -> list[Skipped]:
    return [Skipped(folder + each.path, each.reason) for each in skipped]


def _with_names(by_prefix: dict[str, Plate], prefer_prefix: bool = False) -> list[Plate]:
    """The plates of one folder, each with a name.

    That is the prefix of its files if it shares the folder, else the instrument's or the folder's.
    """
    use_prefix = prefer_prefix or len(by_prefix) > 1
    named = []
    for prefix, plate in by_prefix.items():
        name = prefix if use_prefix else plate.name
        named.append(dataclasses.replace(plate, name=name or plate_name(plate.root)))
    return named


def _with_unique_names(plates: Sequence[Plate], root: Path) -> list[Plate]:
    """The plates in order of name, with their folders added to any names that clash."""
    counts = Counter(plate.name.casefold() for plate in plates)
    named: dict[str, Plate] = {}
    for plate in plates:
        name = plate.name
        if counts[name.casefold()] > 1:
            parts = plate.root.relative_to(root).parts
            name = "_".join(parts if any(name in part for part in parts) else (*parts, name))
        while name.casefold() in named:
            name += "_"
        named[name.casefold()] = dataclasses.replace(plate, name=name)
    return sorted(named.values(), key=lambda plate: natural_key(plate.name))


def _orphan_indexes(root: Path, listing: Listing, plates: Sequence[Plate]) -> list[Skipped]:
    """Instruments' indexes that belong to no plate, because none of their images is there."""
    orphans = {}
    export_folders = {export_folder(plate.root) for plate in plates}
    above = {parent for home in export_folders for parent in home.parents}
    for layout in LAYOUTS:
        for path in sidecars_in(layout, listing.others):
            folder = (root / path).parent
            if folder in above or not export_folders.isdisjoint((folder, *folder.parents)):
                continue
            found = read_metadata(folder, layout, [base_name(path)])
            if found.listed:
                first = base_name(found.listed[0])
                reason = f"it lists {len(found.listed)} images, such as {first}, but all are absent"
                orphans[path] = Skipped(path, reason)
            elif found.skipped:
                orphans[path] = Skipped(path, found.skipped[0].reason)
    return list(orphans.values())


def _assign_skipped(plates: Sequence[Plate], root: Path, skipped: Iterable[Skipped]) -> list[Plate]:
    """Report each skipped file with the plate whose folder holds it, or else with the first."""
    owners: dict[str, int] = {}
    for i, plate in enumerate(plates):
        owners.setdefault(plate.root.relative_to(root).as_posix(), i)
    assigned = defaultdict(list)
    for each in skipped:
        folder = each.path
        while folder and folder not in owners:
            folder = folder.rpartition("/")[0]
        path = each.path.removeprefix(f"{folder}/")
        assigned[owners.get(folder or ".", 0)].append(Skipped(path, each.reason))
    return [
        dataclasses.replace(plate, skipped=(*plate.skipped, *assigned[i]))
        for i, plate in enumerate(plates)
    ]
