"""The split classifier's inputs, none of which depends on gain, offset or orientation."""

from typing import cast

import numpy as np

from napari_cellpheno.segmentation.filters2d import LabelImage
from napari_cellpheno.segmentation.nuclei.fragments import (
    AREA,
    BOUNDARY_DEPTH,
    BOUNDARY_LENGTH,
    BOUNDARY_SIGNAL,
    BOUNDARY_SLOPE,
    BOUNDARY_X,
    BOUNDARY_Y,
    CUT,
    DEPTH,
    EDGE,
    LEVEL,
    RIM,
    SIGNAL,
    SLOPE,
    SQUARES,
    UPHILL,
    Fragments,
    SumTable,
    centres,
    ellipse_residual,
    joined,
    spreads,
)
from napari_cellpheno.segmentation.nuclei.split_classifier import BoundaryFeatures
from napari_cellpheno.segmentation.nuclei.split_patches import sample_patches
from napari_cellpheno.segmentation.nuclei.threshold import Foreground

_WIDEST_RATIO = 50


def boundary_features(
    found: Foreground,
    diameter: float,
    fragments: Fragments,
    pairs: LabelImage,
    boundaries: SumTable,
) -> BoundaryFeatures:
    """A row of features for each boundary between two fragments."""
    pairs = np.where(np.greater(*fragments.table[pairs, AREA]), pairs, pairs[::-1])
    larger, smaller = fragments.table[pairs]
    union = joined(larger, smaller)
    looks = _fragment_features(np.concatenate([larger, smaller, union]), found, diameter)
    length, brightness = boundaries[:, BOUNDARY_LENGTH], _brightness(union, found)
    widths = np.sqrt(larger[:, AREA]) + np.sqrt(smaller[:, AREA])
    apart = centres(smaller) - centres(larger)
    boundary = _logs(
        length / widths,
        np.abs(apart) / widths,
        boundaries[:, BOUNDARY_DEPTH] / larger[:, DEPTH],
        boundaries[:, BOUNDARY_DEPTH] / smaller[:, DEPTH],
        boundaries[:, BOUNDARY_SIGNAL] / length / _brightness(larger, found),
        boundaries[:, BOUNDARY_SIGNAL] / length / _brightness(smaller, found),
        boundaries[:, BOUNDARY_SLOPE] / length / _edge(union, found),
        _brightness(larger, found) / _brightness(smaller, found),
    )
    middle = np.asarray(
        (boundaries[:, BOUNDARY_X] + 1j * boundaries[:, BOUNDARY_Y]) / length, np.complex128
    )
    axes = 0.6 * widths * np.exp(1j * np.angle(apart))
    seen = sample_patches(
        found.signal, fragments.labels, fragments.owner, pairs, middle, axes, brightness
    )
    return np.hstack([*np.split(looks, 3), boundary, seen])


def _fragment_features(table: SumTable, found: Foreground, diameter: float) -> BoundaryFeatures:
    area, rim, width = table[:, AREA], table[:, RIM] + 1, np.sqrt(table[:, AREA])
    brightness, edge = _brightness(table, found), _edge(table, found)
    total, difference = spreads(table)
    return _logs(
        width / diameter,
        width / 16,
        table[:, DEPTH] / width,
        rim / width,
        1 - difference / total,
        10 * ellipse_residual(table) + 0.02,
        table[:, CUT] / width + 0.2,
        table[:, UPHILL] / rim + 0.05,
        brightness / found.typical,
        table[:, SIGNAL] / table[:, LEVEL],
        table[:, SQUARES] / area / brightness**2 - 0.98,
        table[:, SLOPE] / area / edge,
        edge * width / brightness,
        edge / found.noise,
    )


def _brightness(table: SumTable, found: Foreground) -> SumTable:
    return np.maximum(table[:, SIGNAL] / table[:, AREA], found.noise)


def _edge(table: SumTable, found: Foreground) -> SumTable:
    return (table[:, EDGE] + found.noise) / (table[:, RIM] + 1)


def _logs(*ratios: SumTable) -> BoundaryFeatures:
    """The logarithms of ratios, held within the range that the network was trained on."""
    held = np.array(ratios, np.float32).T.clip(1 / _WIDEST_RATIO, _WIDEST_RATIO)
    return cast(BoundaryFeatures, np.log(held))
