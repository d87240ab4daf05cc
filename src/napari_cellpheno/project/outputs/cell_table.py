"""The exported table of cells, and the metadata columns that all exported tables share."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from napari_cellpheno.plates.times import in_unit, shortest_unit
from napari_cellpheno.project.labels.gates import gates_of
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.models.predictions import Predictions
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Cells
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.stats.calls import unsure_name

_BATCH_VALUES = 24_000_000
_WIDTH_WITHOUT_FEATURES = 60

_OWN_METADATA = {"plate", "well", "site", "time", "timeunit", "field", "cell", "onborder"}
# No leading zeros and at most 15 digits: such text is an identifier, which a float would change.
_QUANTITY = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d{1,2})?")


class MetadataColumns:
    """The `Metadata_` columns of fields, the plate maps' among them."""

    def __init__(self, catalog: Catalog) -> None:
        self._maps = {plate.id: plate.plate_map for plate in catalog.plates()}
        values: dict[str, set[str]] = {}
        for plate_map in self._maps.values():
            for variable, by_well in plate_map.items():
                values.setdefault(variable, set()).update(by_well.values())
        self._types = {variable: _type_of(seen - {""}) for variable, seen in values.items()}
        self._time_units = {plate.id: plate.source.time_unit for plate in catalog.plates()}
        self._time_unit = shortest_unit(self._time_units.values())
        # One type for the whole screen, as a table is written in parts.
        whole = all(isinstance(self._time(field), int) for field in catalog.fields())
        self._time_type = pa.int64() if whole else pa.float64()

    def _time(self, field: FieldRecord) -> float:
        """A field's time, in one unit for all the plates that state durations."""
        return in_unit(field.time, self._time_units[field.plate_id], self._time_unit)

    def of(self, fields: Sequence[FieldRecord]) -> pa.Table:
        """A table with a row for each field."""
        columns = {
            "Plate": [field.plate for field in fields],
            "Well": [field.well for field in fields],
            "Site": [field.site for field in fields],
            "Time": pa.array([self._time(field) for field in fields], self._time_type),
        }
        if any(self._time_units.values()):
            units = (self._time_units[field.plate_id] for field in fields)
            columns["TimeUnit"] = [self._time_unit if shortest_unit([u]) else u for u in units]
        columns["Field"] = [field.name for field in fields]
        for variable, kind in self._types.items():
            name = variable.removeprefix("Metadata_")
            if name.casefold() in _OWN_METADATA:
                name += "_Map"
            values = [self._maps[f.plate_id].get(variable, {}).get(f.well) or None for f in fields]
            columns[name] = pa.array(values, pa.string()).cast(kind)
        return pa.table({f"Metadata_{name}": values for name, values in columns.items()})


def _type_of(values: Iterable[str]) -> pa.DataType:
    """The type of a plate-map column: a number if all its values are, and otherwise text."""
    if not all(map(_QUANTITY.fullmatch, values)):
        return pa.string()
    return pa.int64() if all(v.lstrip("-").isdecimal() for v in values) else pa.float64()


class CellTable:
    """The table of cells: metadata, position, label, prediction, gates and, if wanted, features.

    Cells less sure than `min_confidence` stay in the table, with the phenotype "Unsure".
    """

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
        self._metadata = MetadataColumns(labels.catalog)
        self._names = {phenotype.id: phenotype.name for phenotype in labels.phenotypes.all()}
        self._gates = gates_of(labels.catalog)
        self._labelled = {field.id for field in labels.catalog.labelled_fields()}

    def parts(self, fields: Iterable[FieldRecord]) -> Iterator[pa.Table]:
        """The table in batches of fields: building its columns costs more than reading a field."""
        if self._predictions:
            self._predictions.prepare()
        batch: list[FieldRecord] = []
        cells = width = 0
        for field in fields:
            width = width or _WIDTH_WITHOUT_FEATURES + len(self._cells(field).columns)
            batch.append(field)
            cells += field.cells or 0
            if cells * width >= _BATCH_VALUES:
                yield self.of(*batch)
                batch = []
                cells = 0
        if batch:
            yield self.of(*batch)

    def of(self, *fields: FieldRecord) -> pa.Table:
        """The rows of some fields."""
        parts = list(map(self._cells, fields))
        sizes = [len(cells) for cells in parts]
        points = np.concatenate([cells.points for cells in parts])
        metadata = self._metadata.of(fields).take(np.arange(len(fields)).repeat(sizes))
        columns = dict(zip(metadata.column_names, metadata.columns, strict=True)) | {
            "Metadata_Cell": np.concatenate([cells.numbers for cells in parts]),
            "Metadata_OnBorder": np.concatenate([cells.on_border for cells in parts]),
            **{f"Location_{axis}": at for axis, at in zip("XYZ", points.T, strict=False)},
            "Label": pa.concat_arrays(list(map(self._label_column, fields, parts))),
        }
        columns |= self._predicted(fields, sum(sizes))
        for gate in self._gates:
            columns[f"Gate_{gate.name}"] = np.concatenate(list(map(gate.contains, parts)))
        if not self._features:
            return pa.table(columns)
        by_feature = np.empty((len(parts[0].columns), sum(sizes)), np.float32)
        np.concatenate([cells.values.T for cells in parts], axis=1, out=by_feature)
        # An imported table may have a column of one of the names above.
        features = zip(parts[0].columns, by_feature, strict=True)
        return pa.table(columns | {name: each for name, each in features if name not in columns})

    def _cells(self, field: FieldRecord) -> Cells:
        return self._labels.catalog.cells(field, features=self._features or bool(self._gates))

    def _label_column(self, field: FieldRecord, cells: Cells) -> pa.Array:
        if field.id not in self._labelled:
            return pa.nulls(len(cells), pa.string())
        ids = self._labels.on(field).of(cells.numbers.tolist())
        return pa.array([self._names.get(each) for each in ids], pa.string())

    def _predicted(self, fields: Sequence[FieldRecord], count: int) -> dict[str, pa.Array]:
        """The columns that come from the model. Without one they are empty."""
        if self._predictions is None:
            return {
                "Phenotype": pa.nulls(count, pa.string()),
                "Confidence": pa.nulls(count, pa.float32()),
            }
        names = [phenotype.name for phenotype in self._predictions.model.phenotypes]
        predictions = list(map(self._predictions.prediction, fields))
        posteriors = np.concatenate([each.blanked(each.posteriors) for each in predictions])
        called = np.concatenate([each.calls.at(self._min_confidence) for each in predictions])
        phenotypes = pa.array([*names, unsure_name(names), None]).take(called)
        columns = {"Phenotype": phenotypes, "Confidence": posteriors.max(axis=1)}
        for name, probabilities in zip(names, posteriors.T, strict=True):
            columns[f"Probability_{name}"] = probabilities
        if self._predictions.model.unfamiliar:
            columns["Unfamiliarity"] = np.concatenate(
                [p.blanked(p.unfamiliarity) for p in predictions if p.unfamiliarity is not None]
            )
            columns["Unfamiliar"] = columns["Unfamiliarity"] > 1
        return columns
