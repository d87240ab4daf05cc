"""Each treatment's readout over time."""

from collections.abc import Sequence

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.results.stats.intervals import mean_with_interval
from napari_cellpheno.results.stats.metadata import (
    METADATA,
    TIME,
    described,
    first_rows,
    groups_of,
    many_plates,
    time_columns,
    well_names,
)

_ORDER = {"negative": 0, "positive": 1, "sample": 2}


def time_course(
    wells: pd.DataFrame, variables: Sequence[str], treatment: Sequence[str]
) -> pd.DataFrame:
    """The mean of the `Corrected` values of like wells, at each time.

    Wells are alike if they agree in their role and in `variables`. A sample of which the columns
    `treatment` say nothing stands alone.
    """
    times = time_columns(wells)
    if not times:
        raise CellphenoError("This screen has a single time point, so it has no time course.")
    names = well_names(wells, with_plate=many_plates(wells))
    unknown = wells[[METADATA + name for name in treatment]].isna().all(axis=1)
    prefix = names.where(unknown, "").mask(wells["Role"] != "sample", wells["Role"] + " control")
    titles = (prefix + " " + pd.Series(described(wells, variables), wells.index)).str.strip()
    wells = wells.assign(Treatment=titles)[wells["Role"].isin(_ORDER) & wells["Corrected"].notna()]
    group = groups_of(wells, "Treatment", *times)
    columns = ["Treatment", "Role", *(METADATA + name for name in variables), *times]
    table = first_rows(wells[columns], group)
    table["Wells"] = wells.groupby(group).size()
    table["Mean"], table["Low"], table["High"] = mean_with_interval(group, wells["Corrected"])
    by_time = table["Mean"].groupby(table[TIME])
    usual = table["Mean"].where(table["Role"] == "negative").groupby(table[TIME]).transform("mean")
    distance = (table["Mean"] - usual.fillna(by_time.transform("median"))).abs()
    keys = pd.DataFrame(
        {
            "role": table["Role"].map(_ORDER),
            "distance": -distance.groupby(table["Treatment"]).transform("max"),
            "treatment": table["Treatment"],
            "time": table[TIME],
        }
    )
    return table.loc[keys.sort_values(list(keys.columns)).index].reset_index(drop=True)
