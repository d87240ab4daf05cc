"""How a nucleus compares with its cell, and with the rest of that cell."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_cellpheno.features.objects import Objects
from napari_cellpheno.features.runs import Floats, Runs


def compare_shapes(table: pd.DataFrame) -> pd.DataFrame:
    """From the AreaShape columns of Nuclei and Cells."""

    def both(feature: str) -> list[Floats]:
        return [table[f"{name}_AreaShape_{feature}"].to_numpy() for name in ("Nuclei", "Cells")]

    offset = np.hypot(np.subtract(*both("Center_X")), np.subtract(*both("Center_Y")))
    columns = {
        "Cells_Compartments_AreaRatio": np.divide(*both("Area")),
        "Cells_Compartments_LengthRatio": _ratio(*both("MajorAxisLength")),
        "Cells_Compartments_Offset": offset,
        "Cells_Compartments_RelativeOffset": 2 * offset / both("EquivalentDiameter")[1],
    }
    return pd.DataFrame(columns, table.index)


def compare_intensities(
    table: pd.DataFrame,
    images: Mapping[str, NDArray[Any]],
    nuclei: NDArray[Any],
    cells: NDArray[Any],
) -> pd.DataFrame:
    """From the Intensity columns of Nuclei, and the pixels of each cell outside its nucleus."""
    totals = np.full((len(table), len(images)), np.nan)
    area = np.full(len(table), np.nan)
    for batch in Runs.of(cells * (cells != nuclei)).batches():
        objects = Objects(batch, list(images.values()))
        rows = batch.places(table.index.to_numpy())
        total = objects.summary[..., 0] * objects.unit
        totals[rows], area[rows] = np.where(objects.spoiled, np.nan, total), objects.area
    columns = {}
    for channel, total in zip(images, totals.T, strict=True):
        for name, statistic, outside in [
            ("MeanContrast", "Mean", total / area),
            ("TotalContrast", "Integrated", total),
        ]:
            inside = table[f"Nuclei_Intensity_{statistic}Intensity_{channel}"].to_numpy()
            columns[f"Cells_Compartments_{name}_{channel}"] = _ratio(
                inside - outside, np.abs(inside) + np.abs(outside)
            )
    return pd.DataFrame(columns, table.index)


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.nan)
