"""Generated cells to study."""

import numpy as np
import pandas as pd

from napari_cellpheno.study import StudyCells
from tests.classifiers.cells import blobs


def study_cells(X, y, **places):
    columns = tuple(f"f{number}" for number in range(X.shape[1]))
    identities = pd.DataFrame({"table_row": np.arange(len(y)) + 1})
    return StudyCells("cells", X, np.asarray(y, str), columns, identities, **places)


def twins():
    """Four phenotypes, of which "a" and "b" look alike. The last cell is a "d" labelled "c"."""
    X, y = blobs([30] * 4, features=6, gap=7)
    X[y == "b", :2] += 7, -6
    y[-1] = "c"
    return X, y
