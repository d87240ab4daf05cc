"""How crowded a cell is: the one family that depends on the rest of the field."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    FieldMeasurement,
    NamedValues,
    Scope,
    in_order,
    without_channel,
)
from napari_cellpheno.features.regions.run_length import Floats, Runs

_RANKS = (1, 2, 5)
_FEATURES = ("Touching", "Contact", *(f"Distance{rank}" for rank in _RANKS))


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    return without_channel("Neighbours", _FEATURES)


def measure(mask: str, field: FieldContext, table: NamedValues) -> Floats:
    """Each object's contacts with the others of its mask, and its distances to the nearest."""
    runs = field.runs[mask]
    found = _contacts(field.masks[mask], runs) | _distances(runs)
    values = np.full((len(_FEATURES), len(field.labels)), np.nan)
    values[:, runs.places(field.labels)] = in_order(found, _FEATURES).T
    return values


MEASUREMENT = FieldMeasurement(columns=declare, measure=measure, scope=Scope.WHOLE_CELLS)


def _contacts(mask: NDArray[Any], runs: Runs) -> dict[str, Floats]:
    """How many objects touch each one, and the fraction of its outline that they touch.

    Both count the sides of pixels, leaving out those where the field ends.
    """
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


def _distances(runs: Runs) -> dict[str, Floats]:
    """The distances from each object's centre to those of its nearest neighbours."""
    centres = np.column_stack([runs.mean(axis) for axis in runs.middles()])
    away, _ = scipy.spatial.KDTree(centres).query(centres, [rank + 1 for rank in _RANKS])
    away[np.isinf(away)] = np.nan
    return {f"Distance{rank}": column for rank, column in zip(_RANKS, away.T, strict=True)}
