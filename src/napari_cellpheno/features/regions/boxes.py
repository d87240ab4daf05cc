"""Each object in a box of its own, where a pixel's neighbours lie at fixed offsets.

Loops over a box vectorise, which loops that look up their neighbours do not.
"""

from typing import NamedTuple

import numpy as np

from napari_cellpheno.features.regions.run_length import Indices, Runs


class Boxes(NamedTuple):
    """The layout of a padded box around each object.

    Object `k` has `size[k]` places in rows of `width[k]`. Run `r` begins at `place[r]`.
    """

    width: Indices
    size: Indices
    place: Indices


def boxes_of(runs: Runs, margin: int) -> Boxes:
    """Boxes with `margin` empty places on all sides. Wider gaps between rows are closed up."""
    first, last, count = runs.first[:-1], runs.first[1:] - 1, np.diff(runs.first)
    low, high = runs.boxes()
    width = high[:, 1] - low[:, 1] + margin  # one row's right margin is the next one's left
    row = np.cumsum(np.minimum(np.diff(runs.row, prepend=0), margin + 1))
    row += margin - np.repeat(row[first], count)
    place = row * np.repeat(width, count) + runs.column + np.repeat(margin - low[:, 1], count)
    return Boxes(width, (row[last] + 1 + margin) * width + margin, place)
