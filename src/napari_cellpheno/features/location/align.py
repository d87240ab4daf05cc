"""Turning patterns into one pose, so that oriented filters ignore how a cell happens to lie."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cellpheno.features.location.tiles import ProteinPattern
from napari_cellpheno.features.regions.run_length import Floats, Indices, Values


class AlignedPatterns(NamedTuple):
    """Stacks of each pattern and of its cell's cover, from 0 to 1.

    The centre of fluorescence is at the (row, column) `origin` of every tile.
    """

    image: Values
    cell: Values
    origin: Indices


def align(pattern: ProteinPattern) -> AlignedPatterns:
    """Rotate each pattern so that its major axis runs along the rows.

    It is also mirrored, so that the longer tails point right and down.
    """
    axes, centre = _axes(pattern), np.nan_to_num(pattern.centre).T
    tile, *rim = np.nonzero(pattern.cell & ~(np.roll(pattern.cell, 1) & np.roll(pattern.cell, -1)))
    foreground = pattern.total()[tile] > 0
    reach = np.einsum("pij,pj->pi", axes[tile], np.transpose(rim) - centre[tile])[foreground]
    origin = np.ceil(-reach.min(axis=0, initial=0)).astype(np.int64) + 1
    height, width = (origin + np.ceil(reach.max(axis=0, initial=0)).astype(np.int64) + 2).tolist()
    out = np.empty((2, len(axes), height, width), np.float32)
    for k, turn in enumerate(axes):
        matrix = np.column_stack([turn[::-1, ::-1], (origin - turn @ centre[k])[::-1]])
        out[0, k] = cv2.warpAffine(pattern.image[k], matrix, (width, height))
        out[1, k] = cv2.warpAffine(pattern.cell[k].astype(np.float32), matrix, (width, height))
    return AlignedPatterns(out[0], out[1], origin)


def _axes(pattern: ProteinPattern) -> Floats:
    """(tile, minor or major, y or x): unit vectors."""
    tile, coordinates, intensity = pattern.foreground
    y, x = coordinates - pattern.centre[:, tile]
    angle = (
        np.arctan2(2 * pattern.total(intensity * x * y), pattern.total(intensity * (x * x - y * y)))
        / 2
    )
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    for axis in axes:
        along = axis[0, tile] * y + axis[1, tile] * x
        axis *= np.where(pattern.total(intensity * along * along * along) < 0, -1, 1)
    return axes.transpose(2, 0, 1)
