"""Which files of a folder say for themselves what they hold, and the images in them."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import ImageFormat, SeriesHeader
from napari_cellpheno.plates.formats.reading import read_header, reading
from napari_cellpheno.plates.formats.registry import BY_EXTENSION, FORMATS
from napari_cellpheno.plates.paths import evenly_spaced, natural_key
from napari_cellpheno.plates.plate import Skipped

_SAMPLED_TIFFS = 3
_VENDOR_ENDINGS = tuple(f".{end}" for each in FORMATS if each.library for end in each.extensions)
_LONGEST_ENDING = max(map(len, _VENDOR_ENDINGS))
_TIFF_ENDINGS = tuple(f".{end}" for end in BY_EXTENSION["tif"].extensions)


class Container(NamedTuple):
    """A file, or a set of files, and the images that it holds."""

    path: str
    """The file, or the first of the set."""
    kind: str
    images: list[SeriesHeader]


def without_originals(images: list[str]) -> tuple[list[str], list[Skipped]]:
    """The images without any CZI, ND2 or LIF files that lie among their exports as TIFF."""
    originals = _originals(images)
    if not originals or len(originals) > len(_tiffs(images)):
        return images, []
    reason = "the TIFF files beside it are taken for its export; to read it, move them away"
    kept = [path for path in images if not path.lower().endswith(_VENDOR_ENDINGS)]
    return kept, [Skipped(path, reason) for path in originals]


def containers_among(root: Path, images: Sequence[str], *, names_are_known: bool) -> list[str]:
    """The files whose headers say which wells and fields they hold.

    With `names_are_known`, from an instrument or a pattern, files of one plane need no more.
    """
    if originals := _originals(images):
        return originals
    for path in _tiffs(evenly_spaced(images, _SAMPLED_TIFFS)):
        try:
            first, *others = read_header(root / path)
        except CellphenoError:
            continue  # reported when its field is read
        is_plane = not others and len(first.channels) * first.planes * first.frames == 1
        if (first.linked or first.well) and not (names_are_known and is_plane):
            return _tiffs(images)
    return []


def read_containers(
    root: Path, paths: Sequence[str], skipped: list[Skipped]
) -> Iterator[Container]:
    """Each file or set once. Those that cannot be read are added to `skipped`."""
    seen: set[str] = set()
    absent: set[str] = set()
    for path in sorted(paths, key=natural_key):
        if path in seen:
            continue
        try:
            container, files = _read(root, path)
        except CellphenoError as error:
            skipped.append(Skipped(path, str(error).replace(str(root / path), "it", 1)))
            continue
        present = {file for file in files if (root / file).exists()}
        absent |= files - present
        if seen.isdisjoint(present):
            yield container
        else:
            skipped.append(Skipped(path, "it adds nothing to the acquisition that it belongs to"))
        seen |= present
    skipped += [Skipped(path, "listed in the metadata, but absent") for path in sorted(absent)]


def _read(root: Path, path: str) -> tuple[Container, set[str]]:
    """The container to which a file belongs, and all of its files."""
    header = read_header(root / path)
    if not any(series.linked for series in header):
        found = _format(path)
        return Container(path, found.name if found.library else "OME-TIFF", header), {path}
    from napari_cellpheno.plates.formats.tiffs.sets import read_set  # loads tifffile

    with reading(root / path):
        kind, images, names = read_set(root / path)
    return Container(path, kind, images), {beside(path, name) for name in names}


def beside(path: str, name: str) -> str:
    """The path of the file of that name in the folder of another."""
    return posixpath.join(posixpath.dirname(path), name)


def _format(path: str) -> ImageFormat:
    return BY_EXTENSION[path.rpartition(".")[2].lower()]


def _originals(paths: Sequence[str]) -> list[str]:
    endings = {path[-_LONGEST_ENDING:] for path in paths}  # far fewer than the files
    if not any(ending.lower().endswith(_VENDOR_ENDINGS) for ending in endings):
        return []
    return [path for path in paths if path.lower().endswith(_VENDOR_ENDINGS)]


def _tiffs(paths: Sequence[str]) -> list[str]:
    return [path for path in paths if path.lower().endswith(_TIFF_ENDINGS)]
