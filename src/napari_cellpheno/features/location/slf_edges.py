"""Location features of a pattern's edges (SLF1.9 to 1.13)."""

import cv2
import numpy as np

from napari_cellpheno.features.location.tiles import ProteinPattern, end_to_end
from napari_cellpheno.features.regions.run_length import Floats, Indices, Values

_SIGMA = np.sqrt(2)
# Canny's strong edges, as a fraction of the steepest. The usual automatic rule, the 70th percentile
# in 64 bins, gives the first bin for any cell in a mostly dark frame.
_STRONG = 1 / 64
_WEAK = 0.4 * _STRONG
_STEEPEST = 20_000  # as OpenCV takes gradients as 16-bit integers
_DIFFERENCE, _SUM = np.array([-1.0, 0, 1]), np.ones(3)


def describe(pattern: ProteinPattern) -> dict[str, Floats]:
    """The five edge features of each tile."""
    count = len(pattern.mask)
    across, down = _gradients(end_to_end(pattern.image), _SUM)
    magnitude = np.sqrt(across * across + down * down).ravel()
    sloping = np.flatnonzero(magnitude > 1e-3)  # of 255: anything less is rounding
    tile = sloping // pattern.mask[0].size
    angle = np.arctan2(down.take(sloping), across.take(sloping), dtype=float)
    angle[angle < 1e-6 - np.pi] = np.pi
    steepness = _histograms(tile, magnitude[sloping].astype(float), 4, count)
    directions = _histograms(tile, angle, 8, count)
    least, *_, second, most = np.sort(directions, axis=1).T
    one_way, opposite = directions[:, :4], directions[:, 4:]
    imbalance = np.abs(one_way - opposite) / np.maximum(one_way + opposite, 1)
    return {
        "EdgeFraction": _canny_pixels(pattern) / pattern.total(),
        "EdgeHomogeneity": steepness[:, 0] / steepness.sum(axis=1),
        "EdgeDirectionRange": np.where(least > 0, most / least, 0),
        "EdgeDirectionLead": np.where(second > 0, most / second, 0),
        "EdgeDirectionDifference": imbalance.sum(axis=1),
    }


def _gradients(image: Values, along_edge: Floats) -> list[Values]:
    """The gradients along x and y, each smoothed across its direction by `along_edge`."""
    kernels = [(_DIFFERENCE, along_edge), (along_edge, _DIFFERENCE)]
    return [np.asarray(cv2.sepFilter2D(image, -1, *pair), np.float32) for pair in kernels]


def _canny_pixels(pattern: ProteinPattern) -> Indices:
    """The number of Canny edge pixels in each tile."""
    border = cv2.BORDER_CONSTANT
    smooth = cv2.GaussianBlur(end_to_end(pattern.image), (9, 9), _SIGMA, borderType=border)
    gradients = np.array(_gradients(np.asarray(smooth), np.ones(1)))
    tiles = gradients.reshape(2, len(pattern.mask), -1)
    steepest = np.sqrt((tiles[0] ** 2 + tiles[1] ** 2).max(axis=1, keepdims=True))
    tiles *= _STEEPEST / np.where(steepest > 0, steepest, 1)
    across, down = gradients.astype(np.int16)
    edges = cv2.Canny(across, down, _WEAK * _STEEPEST, _STRONG * _STEEPEST, L2gradient=True)
    return np.asarray(np.count_nonzero(edges.reshape(len(pattern.mask), -1), axis=1))


def _histograms(tile: Indices, values: Floats, bins: int, count: int) -> Indices:
    """(tile, bin), each from that tile's least value to its greatest."""
    least, most = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(least, tile, values)
    np.maximum.at(most, tile, values)
    gain = bins / np.maximum(most - least, 1e-9)
    place = np.minimum((values - least[tile]) * gain[tile], bins - 1).astype(np.int64)
    return np.bincount(tile * bins + place, minlength=count * bins).reshape(count, bins)
