"""Which columns of a table describe the cells, rather than say where or which they are."""

import re
from collections.abc import Iterable

import pandas as pd

from napari_cellpheno.features.registry import FAMILIES

_EXPORTED = re.compile(r"(Image_)?Metadata_|Probability_|Gate_")
_CELLPROFILER_ONLY = {"Granularity", "Texture"}
_PREFIXES = _CELLPROFILER_ONLY.union(*(family.prefixes for family in FAMILIES.values()))
# Object and channel names are free text, so a measurement is known by its family, not its words.
_MEASURED = re.compile(rf"(?:^|_)({'|'.join(sorted(_PREFIXES))})_(.*)")
_POSITION = re.compile(r"Center_[XYZ]$|BoundingBoxM(in|ax)imum_|Orientation$|ZernikePhase_")
_BOOKKEEPING = re.compile(
    r"(^|_)(Location|Number|Parent|Metadata)_|(Image|Object|Table)Number|^Image_|^Unnamed: "
    r"|(?i:^(label|phenotype|confidence|index|id|plate|well|site|field|[xyz]|orientation"
    r"|(centroid|bbox)\w*(-\d)?)$)"
)


def feature_columns(table: pd.DataFrame | Iterable[str]) -> list[str]:
    """Select the columns to classify on.

    Positions, orientations, identifiers, predictions and text are left out.

    Parameters
    ----------
    table
        A table or its column names, from `measure_cells`, an export or CellProfiler.

    Returns
    -------
    list of str
        The names of the feature columns, in the table's order.

    Examples
    --------
    >>> feature_columns(["ObjectNumber", "Cells_AreaShape_Area", "Cells_AreaShape_Center_X"])
    ['Cells_AreaShape_Area']
    """
    if isinstance(table, pd.DataFrame):
        table = [
            name
            for name, kind in zip(table.columns, table.dtypes, strict=True)
            if kind.kind in "biuf"
        ]
    return [name for name in table if _is_feature(str(name))]


def _is_feature(name: str) -> bool:
    if _EXPORTED.match(name):
        return False
    if measured := _MEASURED.search(name):
        return not _POSITION.match(measured[2])
    return not _BOOKKEEPING.search(name)
