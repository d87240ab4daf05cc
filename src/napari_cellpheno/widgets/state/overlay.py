"""The overlay as an image of codes and a small table of colours.

A code says which phenotype, how confident to the percent, and whether rim or interior. Moving
the threshold then swaps the table alone, at one cost for ten cells or a hundred thousand.
"""

from collections.abc import Sequence, Set

import numpy as np
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray

from napari_cellpheno.project import Phenotype

_STEPS = 101
_INTERIOR_OPACITY = (0.03, 0.35)
_RIM_OPACITY = (0.2, 1.0)


def percent(posteriors: NDArray[np.float32]) -> NDArray[np.intp]:
    """Each cell's confidence, rounded down: it passes a threshold exactly as in an export."""
    steps = np.arange(1, _STEPS) / 100
    return np.asarray(np.searchsorted(steps, posteriors.max(axis=1), side="right"))


def encode(posteriors: NDArray[np.float32], pixel_rows: NDArray[np.int32]) -> NDArray[np.uint16]:
    """`pixel_rows` is that of a `FieldView`."""
    interior = 1 + 2 * (posteriors.argmax(axis=1) * _STEPS + percent(posteriors))
    by_row = np.vstack([[0, 0], np.column_stack([interior, interior + 1])]).astype(np.uint16)
    return by_row.ravel().take(pixel_rows)


def colour_table(
    phenotypes: Sequence[Phenotype], *, threshold: float, hidden: Set[int], filled: bool
) -> NDArray[np.float32]:
    """RGBA for each code. Opacity rises from a pure guess to certainty."""
    confidence = np.arange(_STEPS) / 100
    scale = (1 / len(phenotypes), 1)
    table = np.empty((len(phenotypes), _STEPS, 2, 4), np.float32)
    table[:] = to_rgba_array([phenotype.colour for phenotype in phenotypes])[:, None, None]
    table[..., 0, 3] = np.interp(confidence, scale, _INTERIOR_OPACITY) * filled
    table[..., 1, 3] = np.interp(confidence, scale, _RIM_OPACITY)
    table[:, confidence < threshold, :, 3] = 0
    table[[phenotype.id in hidden for phenotype in phenotypes], ..., 3] = 0
    return np.vstack([np.zeros((1, 4), np.float32), table.reshape(-1, 4)])
