"""Names for the arrays that this package passes around."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.intp]
Table: TypeAlias = ArrayLike | pd.DataFrame
"""Raw features, one row per cell."""


def as_matrix(table: Table) -> Array:
    """Floats, copied only where the table does not already hold them."""
    matrix = np.asarray(table)
    if matrix.dtype in (np.float32, np.float64):
        return matrix
    return np.where(pd.isna(matrix), np.nan, matrix).astype(np.float64)


def spread_over(rows: Array, limit: int) -> Array:
    """At most `limit` rows, evenly spaced."""
    return rows[:: -(-len(rows) // limit)]
