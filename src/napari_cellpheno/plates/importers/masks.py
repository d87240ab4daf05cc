"""Masks made by other programs, matched to the fields of a plate."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno import stains
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.infer_wells import entries_with_wells
from napari_cellpheno.plates.discovery.name_tokens import is_stain
from napari_cellpheno.plates.discovery.scan import scan
from napari_cellpheno.plates.formats import ome_zarr
from napari_cellpheno.plates.formats.base import COLOURS, Source
from napari_cellpheno.plates.formats.planes import PixelArray
from napari_cellpheno.plates.formats.png_jpeg import palette_indices
from napari_cellpheno.plates.formats.reading import read_header, read_source, reading
from napari_cellpheno.plates.formats.registry import format_of
from napari_cellpheno.plates.paths import base_name, file_stem
from napari_cellpheno.plates.plate import Field, Plate
from napari_cellpheno.plates.times import in_unit

_NOT_A_MASK = re.compile(r"(?i)outline|overlay|flows|cp_output|cellprob|_dP\b|thumb|cytoplasm")
_MASK = re.compile(r"(?i)mask|label|seg|object|truth|nuc|cell")
_CELLS = re.compile(r"(?i)cell(?!pose|profiler)|cyto|membrane")
_WORD_STARTS = re.compile(r"(?:^|(?<=[\W_]))[^\W_]")


@dataclass(frozen=True)
class MaskSource:
    """Where one label image is stored: a file, or a label group of an OME-Zarr store.

    Attributes
    ----------
    path : Path
        The file or the group.
    frame : int
        The time point within it, from 0.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import numpy as np
    >>> import tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = Path(folder, "mask.tif")
    ...     tifffile.imwrite(file, np.array([[255, 0, 255], [255, 0, 0]], np.uint8))
    ...     MaskSource(file).read().tolist()
    [[1, 0, 2], [1, 0, 0]]
    """

    path: Path
    frame: int = 0

    def read(self, shape: tuple[int, ...] | None = None) -> NDArray[np.int32]:
        """The label image.

        Masks that are black and white, or in colour, are numbered by their connected regions.

        Parameters
        ----------
        shape : tuple of int, optional
            The field's (y, x) size, which the mask must have. OME-Zarr labels from a coarser
            level of the pyramid are enlarged to it.

        Returns
        -------
        ndarray of int32, shape (y, x)
            Object numbers, with 0 for the background.

        Raises
        ------
        CellphenoError
            If the file is a stack, a JPEG or no mask, or is of another size.
        """
        with reading(self.path):
            image_format = format_of(self.path)
        if image_format.lossy:
            raise CellphenoError(
                f"{self.path}: {image_format.name} blurs masks. Save them as PNG or TIFF."
            )
        series = read_header(self.path)[0]
        if series.planes > 1 or len(series.channels) > 1:
            raise CellphenoError(f"{self.path} is a stack. Save one 2D mask for each field.")
        if image_format.name in ("PNG", "BMP"):
            with reading(self.path):
                indices = palette_indices(self.path)
            if indices is not None:
                return self._fitted(self._numbered([indices]), shape)
        samples = [
            read_source(
                self.path.parent, Source(colour, (self.path.name,), index, frame=self.frame)
            )
            for index, colour in enumerate(COLOURS if series.colour else COLOURS[:1])
        ]
        return self._fitted(self._numbered(samples), shape)

    def _fitted(
        self, labels: NDArray[np.int32], shape: tuple[int, ...] | None
    ) -> NDArray[np.int32]:
        return labels if shape is None or shape == labels.shape else self._enlarged(labels, shape)

    def _numbered(self, samples: Sequence[PixelArray]) -> NDArray[np.int32]:
        """Object numbers from a mask's one grey plane, or its red, green and blue ones."""
        from skimage.measure import label

        values = samples[0]
        coloured = any(not np.array_equal(values, other) for other in samples[1:])
        if coloured:
            values = np.stack(samples, -1).astype(np.int64) @ (1 << 32, 1 << 16, 1)
        elif not (values.min() >= 0 and float(values.max()) < 2**31 and _has_only_integers(values)):
            raise CellphenoError(f"{self.path} is not a mask. Save object numbers, from 1 upwards.")
        top = values.max()
        binary = top in (1, 255, 65535) and not np.any((values != 0) & (values != top))
        return np.asarray(label(values) if coloured or binary else values, np.int32)

    def _enlarged(self, labels: NDArray[np.int32], shape: tuple[int, ...]) -> NDArray[np.int32]:
        """OME-Zarr labels of a coarser pyramid level at the field's size. Others are refused."""
        factor = round(shape[0] / labels.shape[0])
        sizes = list(zip(shape, labels.shape, strict=True))
        if (
            not self.path.is_dir()
            or factor < 2
            or any(abs(n - factor * m) >= factor for n, m in sizes)
        ):
            raise CellphenoError(
                f"{self.path} is {labels.shape[1]} × {labels.shape[0]} pixels, but its field is "
                f"{shape[1]} × {shape[0]}. Save the masks at the size of the images."
            )
        return labels[np.ix_(*(np.minimum(np.arange(n) // factor, m - 1) for n, m in sizes))]


def _has_only_integers(values: PixelArray) -> bool:
    return values.dtype.kind != "f" or np.array_equal(values, np.floor(values))


class _MaskMatch(NamedTuple):
    """A mask, and the field to which it belongs."""

    field: Field
    source: MaskSource
    extra: str
    """What its path says besides the field's name, such as "nuclei/_cp_masks"."""
    channel: str = ""
    """The channel whose file it is named after."""


def find_masks(
    plate: Plate, folder: str | PathLike[str], *, of: str | None = None
) -> dict[str, dict[str, MaskSource]]:
    """Match the masks that another program saved to the fields of a plate.

    Parameters
    ----------
    plate : Plate
        A plate from `open_plate`.
    folder : str or path-like
        A folder of 2D PNG or TIFF masks, or an OME-Zarr store with labels. A mask is named after
        its field or one of its images, with any prefix or suffix.
    of : str, optional
        What the masks outline, if not nuclei or cells. Where a field has several masks, those
        whose paths hold this word are taken.

    Returns
    -------
    dict of str to dict of str to MaskSource
        The masks by field name, in plate order, and then by "Nuclei", "Cells" or `of`. Fields
        with no mask are left out.

    Raises
    ------
    CellphenoError
        If the folder has no mask of the plate, or two of the same objects in one field.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import tifffile
    >>> from napari_cellpheno.plates import open_plate
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("B02_s1_DNA", "B02_s1_DNA_cp_masks"):
    ...         tifffile.imwrite(f"{folder}/{name}.tif", np.zeros((6, 8), np.uint16))
    ...     masks = find_masks(open_plate(folder), folder)
    >>> masks["B02_s1"]["Nuclei"].path.name
    'B02_s1_DNA_cp_masks.tif'
    """
    root = Path(folder).expanduser().resolve()
    listing = scan(root)
    stores = [root / store for store in listing.stores]
    stores = [store for store in stores if store.name == plate.root.name or len(stores) == 1]
    if listing.stores and root.is_relative_to(plate.root):  # the plate may be a folder of stores
        stores = [plate.root]
    found = [mask for store in stores for mask in _in_store(plate, store, of)]
    named = [path for path in listing.images if of and of.casefold() in path.casefold()]
    found = found or _in_files(plate, root, named or listing.images)
    if not found:
        caution = ""
        if any(name.endswith("_seg.npy") for name in listing.others):
            caution = "Its _seg.npy files could run code, and are never opened. "
        example = file_stem(base_name(plate.fields[0].sources[0].files[0]))
        raise CellphenoError(
            f"{root} holds no mask of {plate.name}. {caution}"
            f"Save PNG or TIFF masks named after the images, such as {example}_masks.tif."
        )
    masks: dict[str, dict[str, MaskSource]] = defaultdict(dict)
    for mask, name in zip(found, [of] * len(found) if of else _object_names(found), strict=True):
        duplicate = masks[mask.field.name].setdefault(name, mask.source)
        if duplicate != mask.source:
            raise CellphenoError(
                f"{duplicate.path} and {mask.source.path} both mask the {name.lower()} of "
                f"{mask.field.name}. Remove one, or put {of or 'nuclei or cells'} in their names."
            )
    return {field.name: masks[field.name] for field in plate.fields if field.name in masks}


def _in_store(plate: Plate, store: Path, of: str | None) -> Iterator[_MaskMatch]:
    """The label groups that an OME-Zarr store has for the plate's fields."""
    for field in plate.fields:
        group = store / field.sources[0].files[0] / "labels"
        if group.is_dir():
            with reading(group):
                names = [
                    ome_zarr.member_path(name)
                    for name in ome_zarr.group_attributes(group)["labels"]
                ]
            wanted = (lambda name: of.casefold() in name.casefold()) if of else _named_object
            names = [name for name in names if wanted(name)] or ([] if of else names)
            for name in names:
                if not _NOT_A_MASK.search(name):
                    yield _MaskMatch(field, MaskSource(group / name, field.sources[0].frame), name)


def _in_files(plate: Plate, root: Path, paths: Sequence[str]) -> list[_MaskMatch]:
    """The image files that are masks of the plate, matched by name or else by well and site."""
    own = {file for field in plate.fields for file in plate.files(field)}
    paths = [path for path in paths if root / path not in own]
    # Plates share the names of their fields, so a folder or prefix of this plate's name decides.
    named = re.compile(rf"(?:^|/){re.escape(plate.name)}[/_]")
    paths = [path for path in paths if named.search(path)] or paths
    found = _without_pictures(_by_name(plate, root, path) for path in paths)
    found = found or _without_pictures(_by_well(plate, root, paths))
    # Copies of the images, or pictures of them, may lie among the masks.
    return [mask for mask in found if _MASK.search(mask.extra)] or found


def _without_pictures(found: Iterable[_MaskMatch | None]) -> list[_MaskMatch]:
    """The matches that are not outlines, overlays, flow fields or the like."""
    return [mask for mask in found if mask and not _NOT_A_MASK.search(mask.extra)]


def _by_name(plate: Plate, root: Path, path: str) -> _MaskMatch | None:
    """Match the longest stretch of a path that names one field or one field's image."""
    stem = file_stem(path)
    name_start = stem.rfind("/") + 1
    starts = [match.start() for match in _WORD_STARTS.finditer(stem)]
    # Folders are tried last, as they more often name the object than the field.
    starts.sort(key=lambda start: (start < name_start, abs(start - name_start)))
    for end in range(len(stem), max(name_start - 2, 0), -1):
        if stem[end - 1 : end + 1].isdecimal() and end < len(stem):
            continue  # s1 is no part of s12
        for start in starts:
            fields = plate.find_fields(stem[start:end]) if start < end else []
            if len(fields) == 1:
                named = base_name(stem[start:end]).casefold()
                channels = [
                    source.channel
                    for source in fields[0].sources
                    if file_stem(base_name(source.files[0])).casefold() == named
                ]
                channel = channels[0] if len(channels) == 1 else ""
                return _MaskMatch(
                    fields[0], MaskSource(root / path), stem[:start] + stem[end:], channel
                )
    return None


def _by_well(plate: Plate, root: Path, paths: Sequence[str]) -> Iterator[_MaskMatch]:
    """The masks whose names give the well, site and time of a field."""
    fields = {(field.well, field.site, field.time): field for field in plate.fields}
    times = Counter((field.well, field.site) for field in plate.fields)
    imaged_once = {(f.well, f.site): f for f in plate.fields if times[f.well, f.site] == 1}
    for entry in entries_with_wells(paths):
        time = in_unit(entry.time, entry.time_unit, plate.time_unit)
        field = fields.get((entry.well, entry.site, time))
        if not entry.time_unit and entry.time == 1:  # its name may give no time
            field = field or imaged_once.get((entry.well, entry.site))
        if field:
            yield _MaskMatch(field, MaskSource(root / entry.path), file_stem(entry.path))


def _named_object(text: str) -> str:
    """The object that a mask's name speaks of: "Nuclei", "Cells" or "".

    The last such word counts, so that a suffix outranks a folder.
    """
    *before, after_cells = _CELLS.split(text)
    # The words for a mask are set aside, as they may be glued to the stain: DNAMask.
    nuclear_stain = stains.names_stain(stains.NUCLEAR, _MASK.sub(" ", after_cells))
    if nuclear_stain or "nuc" in after_cells.lower():
        return "Nuclei"
    return "Cells" if before else ""


def _channel_object(channel: str) -> str:
    """The object that a mask made from this channel outlines, if the channel's name tells."""
    if stains.names_stain(stains.NUCLEAR, channel):
        return "Nuclei"
    return "Cells" if _CELLS.search(channel) else ""


def _object_names(found: Sequence[_MaskMatch]) -> list[str]:
    """What each mask outlines, by the words in its name or else by the channel it was made from."""
    names = [_named_object(mask.extra) or _channel_object(mask.channel) for mask in found]
    unnamed = {mask.channel: mask for mask, name in zip(found, names, strict=True) if not name}
    if len(unnamed) == 2:  # of two channels called w1 and w2, the nuclei cover less
        cover = {key: np.count_nonzero(mask.source.read()) for key, mask in unnamed.items()}
        guesses = dict(zip(sorted(cover, key=cover.__getitem__), ("Nuclei", "Cells"), strict=True))
    else:
        cells = [
            key for key in unnamed if "Cells" not in names and ("Nuclei" in names or is_stain(key))
        ]
        guesses = dict.fromkeys(cells, "Cells")
    return [
        name or guesses.get(mask.channel, "Nuclei") for mask, name in zip(found, names, strict=True)
    ]
