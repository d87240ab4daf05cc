"""Type aliases and small helpers for the arrays that this package passes around."""

import math
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.intp]
FeatureTable: TypeAlias = ArrayLike | pd.DataFrame
"""Raw features, one row per cell."""

BLOCK_ROWS = 384  # rows in one matrix product; a multiple of every BLAS kernel's height


def as_matrix(table: FeatureTable) -> Array:
    """The table as an array of floats, copied only if it holds another type."""
    matrix = np.asarray(table)
    if matrix.dtype in (np.float32, np.float64):
        return matrix
    return np.where(pd.isna(matrix), np.nan, matrix).astype(np.float64)


def evenly_spaced(rows: Array, limit: int) -> Array:
    """At most `limit` rows, evenly spaced."""
    return rows[:: math.ceil(len(rows) / limit)]
