"""The table of cells that users take away, built a field at a time."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from napari_cellpheno.project.cells import Cells
from napari_cellpheno.project.labelling import Labels
from napari_cellpheno.project.predictions import Predictions
from napari_cellpheno.project.records import FieldRecord

UNSURE = "Unsure"

_OWN_METADATA = {"plate", "well", "site", "time", "field", "cell", "onborder"}
# No leading zeros and at most 15 digits: such text is an identifier, which a float would change.
_QUANTITY = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d{1,2})?")


class Metadata:
    """The columns that say where a row comes from, the plate maps' among them."""

    def __init__(self, labels: Labels) -> None:
        self._maps = {plate.id: plate.plate_map for plate in labels.catalog.plates()}
        values: dict[str, set[str]] = {}
        for plate_map in self._maps.values():
            for variable, by_well in plate_map.items():
                values.setdefault(variable, set()).update(by_well.values())
        self._types = {variable: _type_of(seen - {""}) for variable, seen in values.items()}

    def mapped(self, field: FieldRecord) -> dict[str, pa.Scalar]:
        """The plate map's values for the field's well."""
        columns = {}
        for variable, kind in self._types.items():
            name = variable.removeprefix("Metadata_")
            name += "_Map" if name.casefold() in _OWN_METADATA else ""
            value = self._maps[field.plate_id].get(variable, {}).get(field.well)
            columns[f"Metadata_{name}"] = pa.scalar(value or None, pa.string()).cast(kind)
        return columns


def _type_of(values: Iterable[str]) -> pa.DataType:
    if not all(map(_QUANTITY.fullmatch, values)):
        return pa.string()
    return pa.int64() if all(v.lstrip("-").isdecimal() for v in values) else pa.float64()


class CellTable:
    """Cells less sure than `min_confidence` stay in the table, with the phenotype "Unsure"."""

    def __init__(
        self,
        labels: Labels,
        predictions: Predictions | None,
        *,
        features: bool = False,
        min_confidence: float = 0.0,
    ) -> None:
        self._labels = labels
        self._predictions = predictions
        self._features = features
        self._min_confidence = min_confidence
        self._metadata = Metadata(labels)
        self._names = {phenotype.id: phenotype.name for phenotype in labels.phenotypes.all()}
        self._labelled = {field.id for field in labels.catalog.labelled_fields()}

    def of(self, field: FieldRecord) -> pa.Table:
        cells = self._labels.catalog.cells(field, features=self._features)
        same = {
            "Metadata_Plate": field.plate,
            "Metadata_Well": field.well,
            "Metadata_Site": field.site,
            "Metadata_Time": field.time,
            "Metadata_Field": field.name,
        } | self._metadata.mapped(field)
        columns = {name: pa.repeat(value, len(cells)) for name, value in same.items()}
        columns |= {
            "Metadata_Cell": cells.numbers,
            "Metadata_OnBorder": cells.on_border,
            "Location_X": cells.x,
            "Location_Y": cells.y,
            "Label": self._label_column(field, cells),
        }
        columns |= self._predicted(field, len(cells))
        columns |= dict(zip(cells.columns, np.ascontiguousarray(cells.values.T), strict=True))
        return pa.table(columns)

    def _label_column(self, field: FieldRecord, cells: Cells) -> pa.Array:
        if field.id not in self._labelled:
            return pa.nulls(len(cells), pa.string())
        ids = self._labels.on(field).of(cells.numbers.tolist())
        return pa.array([self._names.get(each) for each in ids], pa.string())

    def _predicted(self, field: FieldRecord, count: int) -> dict[str, pa.Array]:
        if self._predictions is None:
            return {
                "Phenotype": pa.nulls(count, pa.string()),
                "Confidence": pa.nulls(count, pa.float32()),
            }
        names = [phenotype.name for phenotype in self._predictions.model.phenotypes]
        posteriors = self._predictions.of(field)
        confidence = posteriors.max(axis=1)
        sure = confidence >= np.float64(self._min_confidence)
        called = np.where(sure, posteriors.argmax(axis=1), len(names))
        return {
            "Phenotype": pa.array([*names, UNSURE]).take(called),
            "Confidence": confidence,
        } | {f"Probability_{name}": each for name, each in zip(names, posteriors.T, strict=True)}
