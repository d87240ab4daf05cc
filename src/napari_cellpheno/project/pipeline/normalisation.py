"""The centre and spread of each feature among a plate's negative controls."""

import warnings
from collections.abc import Sequence

import numpy as np

from napari_cellpheno import features
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.storage.field_files import Cells

_FEWEST_CELLS = 20
_MAD_TO_SD = 1.4826


def control_statistics(controls: Sequence[Cells], plate: str) -> list[list[float]]:
    """Medians, and robust standard deviations. Positions and the like get 0 and 1."""
    if sum(map(len, controls)) < _FEWEST_CELLS:
        raise CellphenoError(
            f"Cannot normalise {plate}: it needs negative controls with at least {_FEWEST_CELLS} "
            "cells in all. Load a plate map that marks them, or turn normalising off."
        )
    values = np.vstack([cells.values for cells in controls]).astype(np.float64)
    values[~np.isfinite(values)] = np.nan
    values.sort(axis=0)  # so that the order in which fields finished cannot show in a sum
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all-NaN columns
        centre = np.nanmedian(values, axis=0)
        spread = _MAD_TO_SD * np.nanmedian(np.abs(values - centre), axis=0)
        spread = np.where(spread > 0, spread, np.nanstd(values, axis=0))
    columns = controls[0].columns
    used = np.isin(columns, features.feature_columns(columns)) & ~np.isnan(centre)
    return [np.where(used, centre, 0).tolist(), np.where(used & (spread > 0), spread, 1).tolist()]
