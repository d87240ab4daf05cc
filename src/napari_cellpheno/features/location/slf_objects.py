"""Location features of a pattern's connected objects, in 2D (SLF1, SLF2) and in 3D (SLF9).

In 2D lengths are in reference pixels and spreads are variances; in 3D, µm and deviations.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_cellpheno.features.context import REFERENCE_PIXEL
from napari_cellpheno.features.location.tiles import ProteinPattern, end_to_end
from napari_cellpheno.features.regions.run_length import Floats, Indices


@dataclass(frozen=True)
class Components:
    """The connected components of the fluorescence in all tiles, which the papers call objects.

    `labels` numbers them from 1, with the tiles laid end to end.
    """

    pattern: ProteinPattern
    labels: NDArray[np.int32]
    tile: Indices
    size: Indices
    intensity: NDArray[Any]
    centre: Floats

    @classmethod
    def of(cls, pattern: ProteinPattern) -> Self:
        mask = end_to_end(pattern.mask)
        labels, count = ndimage.label(mask, np.ones((3,) * mask.ndim))
        component, (tiles, coordinates, intensity) = labels[mask] - 1, pattern.foreground
        tile = np.empty(count, np.int64)
        tile[component] = tiles
        total = np.bincount(component, intensity)
        centre = (
            np.array([np.bincount(component, intensity * axis) for axis in coordinates]) / total
        )
        return cls(pattern, labels, tile, np.bincount(component), total, centre)

    @property
    def count(self) -> Indices:
        return np.bincount(self.tile, minlength=len(self.pattern.mask))

    def mean(self, values: NDArray[Any]) -> Floats:
        """The mean in each tile of a value that is given for each component."""
        return np.divide(np.bincount(self.tile, values, len(self.count)), self.count)


def describe(components: Components, spacing: Floats) -> dict[str, Floats]:
    """The number, sizes and spread of the components in each tile."""
    pattern, scale = components.pattern, _scale(spacing)
    columns = {
        "ObjectCount": components.count.astype(float),
        "EulerNumber": components.count - _holes(pattern),
        **_triple("ObjectSize", components, components.size * scale.prod()),
        **_distances("Distance", components, pattern.centre, scale),
    }
    return _prefixed(columns, spacing)


def compare_with_dna(
    components: Components, dna: ProteinPattern, spacing: Floats
) -> dict[str, Floats]:
    """The position and size of each tile's fluorescence relative to its DNA."""
    pattern, scale = components.pattern, _scale(spacing)
    offset = (pattern.centre - dna.centre) * scale
    columns = _distances("DnaDistance", components, np.nan_to_num(dna.centre), scale)
    columns["DnaOffset"] = np.linalg.norm(offset, axis=0)
    columns["DnaOverlap"] = pattern.total(dna.mask[pattern.mask]) / pattern.total()
    if len(spacing) == 2:
        columns["DnaAreaRatio"] = dna.total() / pattern.total()
    else:
        columns["DnaVolumeRatio"] = pattern.total() / dna.total()
        columns["DnaOffsetXY"], columns["DnaOffsetZ"] = np.hypot(*offset[1:]), offset[0]
    return _prefixed(columns, spacing)


def _scale(spacing: Floats) -> Floats:
    """(axis, 1): the size of a pixel in the features' unit of length."""
    return spacing[:, None] / (REFERENCE_PIXEL if len(spacing) == 2 else 1)


def _prefixed(columns: dict[str, Floats], spacing: Floats) -> dict[str, Floats]:
    family = "SLF" if len(spacing) == 2 else "SLF9"
    return {f"{family}_{name}": values for name, values in columns.items()}


def _holes(pattern: ProteinPattern) -> Floats:
    """The number of holes in each tile's fluorescence.

    The margins join the outsides of all tiles into gap 1. Any other gap is enclosed.
    """
    gaps = ndimage.label(~end_to_end(pattern.mask))[0].ravel()
    enclosed = np.flatnonzero(gaps > 1)
    first = enclosed[np.unique(gaps[enclosed], return_index=True)[1]]
    return np.bincount(first // pattern.mask[0].size, minlength=len(pattern.mask)).astype(float)


def _distances(
    name: str, components: Components, origin: Floats, scale: Floats
) -> dict[str, Floats]:
    """Statistics of the components' distances from each tile's `origin`."""
    offset = components.centre - origin[:, components.tile]
    # An object that sits on the centre is at 0, and no ratio is taken to a rounding error.
    offset = np.where(np.abs(offset) < 1e-6, 0, offset) * scale
    columns = _triple(name, components, np.linalg.norm(offset, axis=0))
    if len(scale) == 3:
        columns |= _triple(f"{name}XY", components, np.hypot(*offset[1:]))
        columns |= _triple(f"{name}Z", components, np.abs(offset[0]))
    return columns


def _triple(name: str, components: Components, values: Floats) -> dict[str, Floats]:
    """Mean, spread (0 for one object) and largest over smallest (0 if the smallest is)."""
    count, mean = components.count, components.mean(values)
    variance = (
        components.mean((values - mean[components.tile]) ** 2) * count / np.maximum(count - 1, 1)
    )
    least, most = np.full(len(count), np.inf), np.zeros(len(count))
    np.minimum.at(least, components.tile, values)
    np.maximum.at(most, components.tile, values)
    flat = len(components.centre) == 2
    return {
        f"{name}Mean": mean,
        f"{name}{'Variance' if flat else 'Std'}": variance if flat else np.sqrt(variance),
        f"{name}Ratio": np.where(least > 0, most / least, 0),
    }
