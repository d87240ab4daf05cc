"""The overlay as an image of codes and a small table of colours.

A code says which phenotype, how confident to the percent, and whether rim or interior. Moving
the threshold then swaps the table alone, at one cost for ten cells or a hundred thousand. The rim
of a cell that is unlike anything labelled has a code of its own, and is white.
"""

from collections.abc import Sequence, Set

import numpy as np
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray

from napari_cellpheno.project import Phenotype
from napari_cellpheno.results.stats.calls import Calls

_STEPS = 101
_ROWS = _STEPS + 1  # of each phenotype: the last is for unfamiliar cells
_INTERIOR_OPACITY = (0.03, 0.35)
_RIM_OPACITY = (0.2, 1.0)


def encode(calls: Calls, pixel_rows: NDArray[np.int32]) -> NDArray[np.uint16]:
    """The overlay's image of codes, from the cells' calls and a `FieldView`'s `pixel_rows`."""
    # Rounded down, a confidence passes a whole percentage exactly as it does in an export.
    percent = np.searchsorted(np.arange(1, _STEPS) / 100, calls.confidence, side="right")
    first = calls.best.astype(np.intp) * _ROWS
    rim = percent if calls.unfamiliar is None else np.where(calls.unfamiliar, _STEPS, percent)
    codes = np.column_stack([1 + 2 * (first + percent), 2 + 2 * (first + rim)])
    if calls.outside is not None:
        codes[calls.outside] = 0
    by_row = np.vstack([[0, 0], codes]).astype(np.uint16)
    return by_row.ravel().take(pixel_rows)


def colour_table(
    phenotypes: Sequence[Phenotype], *, threshold: float, hidden: Set[int], filled: bool
) -> NDArray[np.float32]:
    """The RGBA colour of each code. Opacity rises from a pure guess to certainty."""
    confidence = np.arange(_STEPS) / 100
    scale = (1 / len(phenotypes), 1)
    table = np.empty((len(phenotypes), _STEPS, 2, 4), np.float32)
    table[:] = to_rgba_array([phenotype.colour for phenotype in phenotypes])[:, None, None]
    table[..., 0, 3] = np.interp(confidence, scale, _INTERIOR_OPACITY) * filled
    table[..., 1, 3] = np.interp(confidence, scale, _RIM_OPACITY)
    # A step is hidden if a cell in the middle of it would be called unsure.
    steps = Calls(np.zeros(_STEPS, np.uint8), (confidence + 0.005).astype(np.float32), 1)
    table[:, steps.at(threshold) != 0, :, 3] = 0
    table = np.pad(table, ((0, 0), (0, 1), (0, 0), (0, 0)), constant_values=1)
    table[[phenotype.id in hidden for phenotype in phenotypes], ..., 3] = 0
    return np.vstack([np.zeros((1, 4), np.float32), table.reshape(-1, 4)])
