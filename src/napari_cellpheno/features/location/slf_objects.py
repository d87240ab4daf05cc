"""Location features of a pattern's connected objects, in 2D (SLF1, SLF2) and in 3D (SLF9).

In 2D lengths are in reference pixels and spreads are variances; in 3D, µm and deviations.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_cellpheno.features.location.tiles import Pattern, end_to_end
from napari_cellpheno.features.regions.context import REFERENCE_PIXEL
from napari_cellpheno.features.regions.run_length import Floats, Indices

Columns = dict[str, Floats]


@dataclass(frozen=True)
class Pieces:
    """The objects of all tiles, in order. `labels` numbers them from 1, tiles end to end."""

    pattern: Pattern
    labels: NDArray[np.int32]
    tile: Indices
    size: Indices
    light: NDArray[Any]
    centre: Floats

    @classmethod
    def of(cls, pattern: Pattern) -> Self:
        mask = end_to_end(pattern.mask)
        labels, count = ndimage.label(mask, np.ones((3,) * mask.ndim))
        piece, (tiles, coordinates, light) = labels[mask] - 1, pattern.lit
        tile = np.empty(count, np.int64)
        tile[piece] = tiles
        total = np.bincount(piece, light)
        centre = np.array([np.bincount(piece, light * axis) for axis in coordinates]) / total
        return cls(pattern, labels, tile, np.bincount(piece), total, centre)

    @property
    def count(self) -> Indices:
        return np.bincount(self.tile, minlength=len(self.pattern.mask))

    def mean(self, values: NDArray[Any]) -> Floats:
        """For each tile, of a value for each object."""
        return np.divide(np.bincount(self.tile, values, len(self.count)), self.count)


def describe(pieces: Pieces, spacing: Floats) -> Columns:
    pattern, scale = pieces.pattern, _scale(spacing)
    columns = {
        "ObjectCount": pieces.count.astype(float),
        "EulerNumber": pieces.count - _holes(pattern),
        **_triple("ObjectSize", pieces, pieces.size * scale.prod()),
        **_distances("Distance", pieces, pattern.centre, scale),
    }
    return _prefixed(columns, spacing)


def compare_with_dna(pieces: Pieces, dna: Pattern, spacing: Floats) -> Columns:
    pattern, scale = pieces.pattern, _scale(spacing)
    offset = (pattern.centre - dna.centre) * scale
    columns = _distances("DnaDistance", pieces, np.nan_to_num(dna.centre), scale)
    columns["DnaOffset"] = np.linalg.norm(offset, axis=0)
    columns["DnaOverlap"] = pattern.total(dna.mask[pattern.mask]) / pattern.total()
    if len(spacing) == 2:
        columns["DnaAreaRatio"] = dna.total() / pattern.total()
    else:
        columns["DnaVolumeRatio"] = pattern.total() / dna.total()
        columns["DnaOffsetXY"], columns["DnaOffsetZ"] = np.hypot(*offset[1:]), offset[0]
    return _prefixed(columns, spacing)


def _scale(spacing: Floats) -> Floats:
    return spacing[:, None] / (REFERENCE_PIXEL if len(spacing) == 2 else 1)


def _prefixed(columns: Columns, spacing: Floats) -> Columns:
    family = "SLF" if len(spacing) == 2 else "SLF9"
    return {f"{family}_{name}": values for name, values in columns.items()}


def _holes(pattern: Pattern) -> Floats:
    """The margins join the outsides of all tiles into gap 1. Any other gap is enclosed."""
    gaps = ndimage.label(~end_to_end(pattern.mask))[0].ravel()
    enclosed = np.flatnonzero(gaps > 1)
    first = enclosed[np.unique(gaps[enclosed], return_index=True)[1]]
    return np.bincount(first // pattern.mask[0].size, minlength=len(pattern.mask)).astype(float)


def _distances(name: str, pieces: Pieces, origin: Floats, scale: Floats) -> Columns:
    offset = pieces.centre - origin[:, pieces.tile]
    # An object that sits on the centre is at 0, and no ratio is taken to a rounding error.
    offset = np.where(np.abs(offset) < 1e-6, 0, offset) * scale
    columns = _triple(name, pieces, np.linalg.norm(offset, axis=0))
    if len(scale) == 3:
        columns |= _triple(f"{name}XY", pieces, np.hypot(*offset[1:]))
        columns |= _triple(f"{name}Z", pieces, np.abs(offset[0]))
    return columns


def _triple(name: str, pieces: Pieces, values: Floats) -> Columns:
    """Mean, spread (0 for one object) and largest over smallest (0 if the smallest is)."""
    count, mean = pieces.count, pieces.mean(values)
    variance = pieces.mean((values - mean[pieces.tile]) ** 2) * count / np.maximum(count - 1, 1)
    least, most = np.full(len(count), np.inf), np.zeros(len(count))
    np.minimum.at(least, pieces.tile, values)
    np.maximum.at(most, pieces.tile, values)
    flat = len(pieces.centre) == 2
    return {
        f"{name}Mean": mean,
        f"{name}{'Variance' if flat else 'Std'}": variance if flat else np.sqrt(variance),
        f"{name}Ratio": np.where(least > 0, most / least, 0),
    }
