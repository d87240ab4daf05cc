"""What the network is told of a seam. Nothing depends on gain, offset or orientation."""

from typing import cast

import numpy as np

from napari_cellpheno.segmentation.filters2d import Labels
from napari_cellpheno.segmentation.nuclei import fragments as p
from napari_cellpheno.segmentation.nuclei.fragments import Pieces, Table
from napari_cellpheno.segmentation.nuclei.split_classifier import Evidence
from napari_cellpheno.segmentation.nuclei.split_patches import glimpses
from napari_cellpheno.segmentation.nuclei.threshold import Foreground

_WIDEST_RATIO = 50


def seam_evidence(
    found: Foreground, diameter: float, pieces: Pieces, pairs: Labels, seams: Table
) -> Evidence:
    pairs = np.where(np.greater(*pieces.table[pairs, p.AREA]), pairs, pairs[::-1])
    larger, smaller = pieces.table[pairs]
    union = p.joined(larger, smaller)
    looks = _looks(np.concatenate([larger, smaller, union]), found, diameter)
    length, brightness = seams[:, p.SEAM_LENGTH], _brightness(union, found)
    widths = np.sqrt(larger[:, p.AREA]) + np.sqrt(smaller[:, p.AREA])
    apart = p.centres(smaller) - p.centres(larger)
    seam = _logs(
        length / widths,
        np.abs(apart) / widths,
        seams[:, p.SEAM_DEPTH] / larger[:, p.DEPTH],
        seams[:, p.SEAM_DEPTH] / smaller[:, p.DEPTH],
        seams[:, p.SEAM_SIGNAL] / length / _brightness(larger, found),
        seams[:, p.SEAM_SIGNAL] / length / _brightness(smaller, found),
        seams[:, p.SEAM_SLOPE] / length / _edge(union, found),
        _brightness(larger, found) / _brightness(smaller, found),
    )
    middle = np.asarray((seams[:, p.SEAM_X] + 1j * seams[:, p.SEAM_Y]) / length, np.complex128)
    axes = 0.6 * widths * np.exp(1j * np.angle(apart))
    seen = glimpses(found.signal, pieces.labels, pieces.owner, pairs, middle, axes, brightness)
    return np.hstack([*np.split(looks, 3), seam, seen])


def _looks(table: Table, found: Foreground, diameter: float) -> Evidence:
    area, rim, width = table[:, p.AREA], table[:, p.RIM] + 1, np.sqrt(table[:, p.AREA])
    brightness, edge = _brightness(table, found), _edge(table, found)
    total, difference = p.spreads(table)
    return _logs(
        width / diameter,
        width / 16,
        table[:, p.DEPTH] / width,
        rim / width,
        1 - difference / total,
        10 * p.misfit(table) + 0.02,
        table[:, p.CUT] / width + 0.2,
        table[:, p.UPHILL] / rim + 0.05,
        brightness / found.typical,
        table[:, p.SIGNAL] / table[:, p.LEVEL],
        table[:, p.SQUARES] / area / brightness**2 - 0.98,
        table[:, p.SLOPE] / area / edge,
        edge * width / brightness,
        edge / found.noise,
    )


def _brightness(table: Table, found: Foreground) -> Table:
    return np.maximum(table[:, p.SIGNAL] / table[:, p.AREA], found.noise)


def _edge(table: Table, found: Foreground) -> Table:
    return (table[:, p.EDGE] + found.noise) / (table[:, p.RIM] + 1)


def _logs(*ratios: Table) -> Evidence:
    """Held within the range that the network was trained on."""
    held = np.array(ratios, np.float32).T.clip(1 / _WIDEST_RATIO, _WIDEST_RATIO)
    return cast(Evidence, np.log(held))
