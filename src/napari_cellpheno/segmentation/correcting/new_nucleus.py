"""Finding the nucleus that the user points at, or the planes of one that they drew round."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation.correcting.regions import Path, box_around, parts
from napari_cellpheno.segmentation.filters2d import Mask

# Lengths are in nucleus diameters.
_REACH = 1.3
_BLUR = 0.05
_LEVELS = (0.4, 0.55, 0.7)  # of the way up from the surroundings; a glow needs the higher ones
_LEAST_CONTRAST = 6  # deviations of the noise that the blur leaves
_LEAST_WIDTH = 0.15


def nucleus_at(
    dna: NDArray[Any], taken: Mask, point: Path, diameters: NDArray[Any], *, dark: bool
) -> Mask:
    """The object that stands out at a point, short of what is `taken`; or a refusal.

    `diameters` is the size of a typical nucleus along each axis.
    """
    centre = point[::-1]
    reach = np.ceil(_REACH * diameters).astype(int) + 1
    box = tuple(slice(max(0, c - r), c + r + 1) for c, r in zip(centre, reach, strict=True))
    here = tuple(c - side.start for c, side in zip(centre, box, strict=True))
    raw = np.nan_to_num(dna[box].astype(np.float32)) * (-1 if dark else 1)
    sigma = np.maximum(_BLUR * diameters, diameters / diameters[-1])
    smooth = scipy.ndimage.gaussian_filter(raw, sigma)
    noise = np.median(np.abs(raw - smooth)) / (2.4 * sigma[-1])
    floor = np.quantile(smooth, 0.2)
    contrast = smooth[here] - floor
    offsets = np.ogrid[tuple(slice(-h, n - h) for h, n in zip(here, raw.shape, strict=True))]
    far = sum((offset / size) ** 2 for offset, size in zip(offsets, diameters, strict=True))
    for level in _LEVELS if contrast > _LEAST_CONTRAST * noise else ():
        found = parts((smooth > floor + level * contrast) & ~taken[box])
        own = scipy.ndimage.binary_fill_holes(found == found[here]) & ~taken[box]
        if not (own & (far > _REACH**2)).any() and own.sum() > np.prod(_LEAST_WIDTH * diameters):
            region = np.zeros(dna.shape, bool)
            region[box] = own
            return region
    raise CellphenoError("Nothing stands out there, so nothing was added. Draw round it instead.")


def through_planes(dna: NDArray[Any], area: Mask, plane: int) -> Mask:
    """An area of one plane, continued up and down a stack while it is half as bright or more."""
    box = box_around(area)
    profile = dna[:, *box][:, area[box]].mean(axis=1)
    runs = parts(profile >= (profile[plane] + profile.min()) / 2)
    region: Mask = (runs == runs[plane])[:, None, None] & area
    return region
