"""Bringing the staining rounds of one field into register, by the stain that they share."""

import functools
import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import Source
from napari_cellpheno.plates.formats.planes import PixelArray
from napari_cellpheno.plates.formats.reading import read_source, reading

_CENTRE = 1536
_CORNER = 384
_MIN_CORRELATION = 0.5
_MAX_RESIDUAL_PX = 3
# Filtering leaves about 0.14 of the standard deviation of pure noise.
_MIN_STRUCTURE = 0.2
_BACKGROUND_PERCENTILE = 10


class _Match(NamedTuple):
    """How far an image must move to lie on another, and their correlation once it does."""

    shift: tuple[int, int]
    correlation: float


def show_same_cells(root: Path, first: Source, second: Source) -> bool | None:
    """Whether two images match after a shift; None if either is empty, unequal or unreadable."""
    try:
        one, other = (_centre(read_source(root, source)) for source in (first, second))
    except CellphenoError:
        return None
    if one.shape != other.shape or _structure(one) is None or _structure(other) is None:
        return None
    return _best_match(one, other).correlation >= _MIN_CORRELATION


def aligned(image: PixelArray, root: Path, stain: Source, rounds: tuple[Source, ...]) -> PixelArray:
    """A channel moved by the whole pixels that lay its round's `stain` on the first of `rounds`.

    The margin that any round did not image is background in every channel, so that no cell is
    measured without one of its stains.
    """
    rounds = tuple(dict.fromkeys(rounds))
    with reading(root):
        changed = tuple((root / each.files[0]).stat().st_mtime_ns for each in rounds)
    shifts = _shifts(root, rounds, changed)
    if not any(map(any, shifts)):
        return image
    own = shifts[rounds.index(stain)]
    spans = [
        (max(along), size + min(along))
        for along, size in zip(zip(*shifts, strict=True), image.shape[-2:], strict=True)
    ]
    rows, columns = (slice(*span) for span in spans)
    result = np.full_like(image, np.percentile(image[..., ::4, ::4], _BACKGROUND_PERCENTILE))
    result[..., rows, columns] = np.roll(image, own, (-2, -1))[..., rows, columns]
    return result


@functools.lru_cache(maxsize=256)
def _shifts(
    root: Path, rounds: tuple[Source, ...], changed: tuple[int, ...]
) -> list[tuple[int, int]]:
    """The shift of each round. `changed` serves only to tell the cache that files are new."""
    reference = read_source(root, rounds[0])
    shifts = [(0, 0)]
    for later in rounds[1:]:
        shift = _shift(reference, read_source(root, later))
        if shift is None:
            raise CellphenoError(
                f"The staining rounds {root / rounds[0].files[0]} and {later.files[0]} are out of "
                f"register, and no shift lays the second's {later.channel} on the first's "
                f"{rounds[0].channel}. Register them in another program, or open each round alone."
            )
        shifts.append(shift)
    return shifts


def _shift(reference: PixelArray, moving: PixelArray) -> tuple[int, int] | None:
    """The shift that fits the centres of two images, if it fits their corners too."""
    if reference.shape != moving.shape:
        return None
    match = _best_match(_centre(reference), _centre(moving))
    if match.correlation < _MIN_CORRELATION:
        return None
    reference, moving = _overlap(reference, moving, match.shift)
    side = min(_CORNER, min(reference.shape) // 2)
    for corner in itertools.product((slice(side), slice(-side, None)), repeat=2):
        residual = _best_match(reference[corner], moving[corner])
        is_off = max(map(abs, residual.shift)) > _MAX_RESIDUAL_PX
        if is_off and residual.correlation >= _MIN_CORRELATION:
            return None  # turned, scaled or stitched otherwise
    return match.shift


def _centre(image: PixelArray) -> PixelArray:
    return image[tuple(slice(max(n - _CENTRE, 0) // 2, (n + _CENTRE) // 2) for n in image.shape)]


def _best_match(reference: PixelArray, moving: PixelArray) -> _Match:
    """The peak of the cross-correlation, within a third of the images' size.

    Two images with nothing in them match as they lie.
    """
    first, second = _structure(reference), _structure(moving)
    if first is None or second is None:
        return _Match((0, 0), float(first is second))
    products = signal.correlate(first, second, method="fft")
    y, x = (slice(n - 1 - n // 3, n + n // 3) for n in first.shape)
    row, column = np.unravel_index(products[y, x].argmax(), products[y, x].shape)
    shift = int(row) - first.shape[0] // 3, int(column) - first.shape[1] // 3
    first, second = _overlap(first, second, shift)
    norms = float(np.linalg.norm(first) * np.linalg.norm(second))
    return _Match(shift, float(np.vdot(first, second)) / norms if norms else 0)


def _structure(image: PixelArray) -> PixelArray | None:
    """An image without its noise and uneven lighting; None if that leaves nothing."""
    pixels = np.nan_to_num(image.astype(np.float32))
    if min(pixels.shape) < 16 or pixels.min() == pixels.max():
        return None
    pixels -= ndimage.uniform_filter(pixels, 65)
    smooth: PixelArray = ndimage.gaussian_filter(pixels, 2)
    return smooth if smooth.std() > _MIN_STRUCTURE * pixels.std() else None


def _overlap(
    reference: PixelArray, moving: PixelArray, shift: tuple[int, int]
) -> tuple[PixelArray, PixelArray]:
    """The parts of two images that coincide once the second has moved."""
    sizes = list(zip(shift, reference.shape, strict=True))
    return (
        reference[tuple(slice(max(d, 0), n + min(d, 0)) for d, n in sizes)],
        moving[tuple(slice(max(-d, 0), n + min(-d, 0)) for d, n in sizes)],
    )
