"""One number for each well of a plate, for a heatmap."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from napari_cellpheno.progress import Progress, reported, silent
from napari_cellpheno.project.catalog import Catalog
from napari_cellpheno.project.labelling import Labels
from napari_cellpheno.project.labels import has_whole_label
from napari_cellpheno.project.predictions import Predictions
from napari_cellpheno.project.records import FieldRecord
from napari_cellpheno.results.calls import Calls

Quantity: TypeAlias = Callable[[FieldRecord], tuple[float, float]]
"""A field's share of the well's numerator and denominator."""


def well_values(
    fields: Sequence[FieldRecord], quantity: Quantity, progress: Progress = silent
) -> dict[str, float]:
    """Wells with no measured field, or nothing to divide by, are absent."""
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for field in reported([f for f in fields if f.measured and f.well], "Reading wells", progress):
        for index, value in enumerate(quantity(field)):
            sums[field.well][index] += value
    return {well: part / whole for well, (part, whole) in sums.items() if whole}


def cells_per_field(field: FieldRecord) -> tuple[float, float]:
    return field.cells or 0, 1


def labels_in_well(labels: Labels, fields: Sequence[FieldRecord]) -> Quantity:
    stored = labels.by_field()
    one_field_of_well = {field.well: field.id for field in fields if field.measured}

    def quantity(field: FieldRecord) -> tuple[float, float]:
        said = [label for label in stored.get(field.id, ()) if label.phenotype_id]
        count = (field.cells or 0) if has_whole_label(said) else len(said)
        return count, one_field_of_well[field.well] == field.id

    return quantity


def fraction_of(
    catalog: Catalog, predictions: Predictions, position: int, min_confidence: float
) -> Quantity:
    """Of the model's phenotype at `position`, among cells that the field's edge does not cut."""

    def quantity(field: FieldRecord) -> tuple[float, float]:
        inside = ~catalog.cells(field, features=False).on_border
        counts = Calls.of(predictions.of(field)).counts(min_confidence, inside)
        return counts[position], counts.sum()

    return quantity


def mean_of(catalog: Catalog, feature: str) -> Quantity:
    def quantity(field: FieldRecord) -> tuple[float, float]:
        cells = catalog.cells(field)
        values = cells.matrix((feature,))[~cells.on_border]
        finite = values[np.isfinite(values)]
        return finite.sum(dtype=np.float64), len(finite)

    return quantity
