"""Sorting the gallery's cells, and choosing the labels for its bins."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple

from napari_cellpheno.project.labels.phenotypes import Phenotype
from napari_cellpheno.project.models.queries import Fetch, Request
from napari_cellpheno.project.outputs.pictures.crops import Crop
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.results.feature_names import search_features
from napari_cellpheno.results.readouts import ReadoutChoices


class SortKey(NamedTuple):
    """What cells are sorted by. `name` is that of a feature, or of a column of the plate map."""

    kind: Literal["confidence", "field", "plate map", "feature"]
    name: str = ""


def sort_keys(catalog: Catalog, columns: tuple[str, ...]) -> dict[str, SortKey]:
    """All that cells with some columns can be sorted by, under its name."""
    keys = {"confidence": SortKey("confidence"), "well": SortKey("field")}
    for plate in catalog.plates():
        for name in plate.plate_map:
            keys[f"{name} (plate map)"] = SortKey("plate map", name)
    return keys | {name: SortKey("feature", name) for name in _usual_first(columns)}


@lru_cache(maxsize=1)
def _usual_first(columns: tuple[str, ...]) -> list[str]:
    return search_features(ReadoutChoices(columns).features)


def sort_values(
    catalog: Catalog, key: SortKey, cells: Sequence[tuple[Crop | None, float | None]]
) -> list[float | str]:
    """The value of each cell, given as its crop and the confidence in it. NaN or "" is none."""
    plate_maps = {plate.id: plate.plate_map for plate in catalog.plates()}

    def value(crop: Crop | None, confidence: float | None) -> float | str:
        if crop is None:
            return math.nan
        match key.kind:
            case "confidence":
                return math.nan if confidence is None else confidence
            case "field":
                return str(crop.field) if len(plate_maps) > 1 else crop.field.name
            case "plate map":
                by_well = plate_maps.get(crop.field.plate_id, {}).get(key.name, {})
                return by_well.get(crop.field.well, "")
        is_measured = len(crop.features) and key.name in _usual_first(crop.features.columns)
        return float(crop.features.named([key.name])[key.name][0]) if is_measured else math.nan

    return [value(*cell) for cell in cells]


def bin_requests(request: Request, phenotypes: Sequence[Phenotype]) -> list[Request]:
    """A request for each phenotype's labels, from the same fields and as many as `request`."""
    return [replace(request, kind=Fetch.LABELLED, phenotypes=(each,)) for each in phenotypes]
