"""How a nucleus compares with its cell, and with the rest of that cell."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_cellpheno.features.objects import Objects
from napari_cellpheno.features.runs import Floats, Runs


def compare_shapes(table: pd.DataFrame, spacing: Floats) -> pd.DataFrame:
    """From the shape columns of Nuclei and Cells."""

    def both(feature: str) -> list[Floats]:
        return [table[f"{name}_{feature}"].to_numpy() for name in ("Nuclei", "Cells")]

    def apart(axis: str) -> Floats:
        return np.asarray(np.subtract(*both(f"AreaShape_Center_{axis}")))

    if len(spacing) == 2:
        family, size, offset = "AreaShape", "Area", np.hypot(apart("X"), apart("Y"))
    else:
        steps = [apart(axis) * step for axis, step in zip("ZYX", spacing, strict=True)]
        family, size, offset = "Shape3D", "Volume", np.linalg.norm(steps, axis=0)
    columns = {
        f"Cells_Compartments_{size}Ratio": np.divide(*both(f"{family}_{size}")),
        "Cells_Compartments_LengthRatio": _ratio(*both(f"{family}_MajorAxisLength")),
        "Cells_Compartments_Offset": offset,
        "Cells_Compartments_RelativeOffset": 2 * offset / both(f"{family}_EquivalentDiameter")[1],
    }
    return pd.DataFrame(columns, table.index)


def compare_intensities(
    table: pd.DataFrame,
    images: Mapping[str, NDArray[Any]],
    nuclei: NDArray[Any],
    cells: NDArray[Any],
    spacing: Floats,
) -> pd.DataFrame:
    """From the Intensity columns of Nuclei, and the pixels of each cell outside its nucleus."""
    totals = np.full((len(table), len(images)), np.nan)
    area = np.full(len(table), np.nan)
    for batch in Runs.of(cells * (cells != nuclei)).batches():
        objects = Objects(batch, list(images.values()), spacing)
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
