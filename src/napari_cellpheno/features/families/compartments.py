"""How a nucleus compares with its cell, and with the rest of that cell."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats, Runs

Columns = dict[str, Floats]
Arrays = Mapping[str, NDArray[Any]]


def compare_shapes(table: Columns, spacing: Floats) -> Columns:
    """From the shape columns of Nuclei and Cells."""

    def both(feature: str) -> list[Floats]:
        return [table[f"{name}_{feature}"] for name in ("Nuclei", "Cells")]

    def apart(axis: str) -> Floats:
        return np.asarray(np.subtract(*both(f"AreaShape_Center_{axis}")))

    if len(spacing) == 2:
        family, size, offset = "AreaShape", "Area", np.hypot(apart("X"), apart("Y"))
    else:
        steps = [apart(axis) * step for axis, step in zip("ZYX", spacing, strict=True)]
        family, size, offset = "Shape3D", "Volume", np.linalg.norm(steps, axis=0)
    return {
        f"Cells_Compartments_{size}Ratio": np.divide(*both(f"{family}_{size}")),
        "Cells_Compartments_LengthRatio": _ratio(*both(f"{family}_MajorAxisLength")),
        "Cells_Compartments_Offset": offset,
        "Cells_Compartments_RelativeOffset": 2 * offset / both(f"{family}_EquivalentDiameter")[1],
    }


def compare_intensities(
    table: Columns, labels: NDArray[np.integer], images: Arrays, masks: Arrays
) -> Columns:
    """From the Intensity columns of Nuclei, and the pixels of each cell outside its nucleus."""
    rest = masks["Cells"] * (masks["Cells"] != masks["Nuclei"])
    if not np.array_equal(rest, masks.get("Cytoplasm", ())):
        table = table | _as_cytoplasm(rest, labels, images)
    columns = {}
    for channel in images:
        for name, statistic in [("Mean", "Mean"), ("Total", "Integrated")]:
            feature = f"Intensity_{statistic}Intensity_{channel}"
            inside, outside = table[f"Nuclei_{feature}"], table[f"Cytoplasm_{feature}"]
            columns[f"Cells_Compartments_{name}Contrast_{channel}"] = _ratio(
                inside - outside, np.abs(inside) + np.abs(outside)
            )
    return columns


def _as_cytoplasm(mask: NDArray[Any], labels: NDArray[np.integer], images: Arrays) -> Columns:
    found = np.full((len(labels), len(images), 2), np.nan)
    for batch in Runs.of(mask).batches():
        objects = Objects(batch, list(images.values()), np.ones(mask.ndim))
        units = np.where(objects.spoiled, np.nan, objects.unit)
        found[batch.places(labels)] = objects.summary[..., :2] * units[..., None]
    return {
        f"Cytoplasm_Intensity_{statistic}Intensity_{channel}": found[:, c, s]
        for c, channel in enumerate(images)
        for s, statistic in enumerate(("Integrated", "Mean"))
    }


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.nan)
