"""How crowded a cell is. It is the one family in which the rest of the field has a say."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from napari_cellpheno.features.families.compartments import Columns
from napari_cellpheno.features.regions.run_length import Runs

_RANKS = (1, 2, 5)


def measure(name: str, mask: NDArray[Any], runs: Runs, labels: NDArray[np.integer]) -> Columns:
    found = _contacts(mask, runs) | _distances(runs)
    table = np.full((len(found), len(labels)), np.nan)
    table[:, runs.places(labels)] = list(found.values())
    return {f"{name}_Neighbours_{feature}": row for feature, row in zip(found, table, strict=True)}


def _contacts(mask: NDArray[Any], runs: Runs) -> Columns:
    """From the pixel sides on each object's outline. Those where the field ends do not count."""
    before = np.concatenate([mask[:-1].ravel(), mask[:, :-1].ravel()])
    after = np.concatenate([mask[1:].ravel(), mask[:, 1:].ravel()])
    differ = before != after
    before, after = before[differ], after[differ]
    own, other = np.r_[before, after], np.r_[after, before]
    own, other = own[own > 0], other[own > 0]
    count, rows = len(runs.labels), np.asarray(np.searchsorted(runs.labels, own))
    pairs = np.unique(rows[other > 0] * count + np.searchsorted(runs.labels, other[other > 0]))
    return {
        "Touching": np.bincount(pairs // max(count, 1), minlength=count).astype(float),
        "Contact": np.bincount(rows, other > 0, count) / np.bincount(rows, minlength=count),
    }


def _distances(runs: Runs) -> Columns:
    centres = np.column_stack([runs.mean(axis) for axis in runs.middles()])
    away, _ = scipy.spatial.KDTree(centres).query(centres, [rank + 1 for rank in _RANKS])
    away[np.isinf(away)] = np.nan
    return {f"Distance{rank}": column for rank, column in zip(_RANKS, away.T, strict=True)}
