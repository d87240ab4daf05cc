"""One number for each well of a plate, for a heatmap."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.labels.matching import has_whole_label
from napari_cellpheno.project.models.call_cache import CallCache, FieldCalls
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.settings import ResultSettings

Quantity: TypeAlias = Callable[[FieldRecord], tuple[float, float]]
"""Gives a field's part of the well's numerator and denominator."""


class HeatmapQuantity(NamedTuple):
    """What a heatmap shows. `of` names the phenotype of a fraction, or the feature of a mean."""

    kind: Literal["cells", "labels", "fraction", "mean"]
    of: str = ""


def plate_values(
    labels: Labels,
    calls: CallCache,
    plate_id: int,
    shown: HeatmapQuantity,
    model: Model | None,
    settings: ResultSettings,
) -> Iterator[tuple[str, float]]:
    """The value of each well of a plate. A phenotype that the model lacks has none."""
    fields = labels.catalog.fields(plate_id)
    names = [phenotype.name for phenotype in model.phenotypes] if model else []
    match shown.kind:
        case "cells":
            return well_values(fields, cells_per_field)
        case "labels":
            return well_values(fields, labels_in_well(labels, fields))
        case "mean":
            return well_values(fields, mean_of(labels.catalog, shown.of))
        case "fraction" if model and shown.of in names:
            position = names.index(shown.of)
            return well_values(fields, fraction_of(calls.reader(model), position, settings))
    return iter(())


def well_values(fields: Sequence[FieldRecord], quantity: Quantity) -> Iterator[tuple[str, float]]:
    """Each well and its value. A well with no measured field, or no denominator, is left out."""
    by_well = defaultdict(list)
    for field in fields:
        if field.measured and field.well:
            by_well[field.well].append(field)
    for well, of_well in by_well.items():
        part, whole = map(sum, zip(*map(quantity, of_well), strict=True))
        if whole:
            yield well, part / whole


def cells_per_field(field: FieldRecord) -> tuple[float, float]:
    """The `Quantity` of cells, averaged over a well's fields."""
    return field.cells or 0, 1


def labels_in_well(labels: Labels, fields: Sequence[FieldRecord]) -> Quantity:
    """The `Quantity` of labelled cells, summed over a well's fields."""
    stored = labels.by_field()
    one_field_of_well = {field.well: field.id for field in fields if field.measured}

    def quantity(field: FieldRecord) -> tuple[float, float]:
        given = [label for label in stored.get(field.id, ()) if label.phenotype_id]
        count = (field.cells or 0) if has_whole_label(given) else len(given)
        # One field supplies a denominator of 1, which makes the well's value a sum.
        return count, one_field_of_well[field.well] == field.id

    return quantity


def fraction_of(
    called: Callable[[FieldRecord], FieldCalls], position: int, settings: ResultSettings
) -> Quantity:
    """The `Quantity` of the model's phenotype at `position`, counted as in the table of wells."""

    def quantity(field: FieldRecord) -> tuple[float, float]:
        counts = called(field).counts(settings)
        return counts[position], counts.sum()

    return quantity


def mean_of(catalog: Catalog, feature: str) -> Quantity:
    """The `Quantity` of a feature's mean, over the cells that no field's edge cuts."""

    def quantity(field: FieldRecord) -> tuple[float, float]:
        cells = catalog.cells(field)
        values = cells.matrix((feature,))[~cells.on_border]
        finite = values[np.isfinite(values)]
        return finite.sum(dtype=np.float64), len(finite)

    return quantity
