"""From the cells of each field to a `Tally`: counts, means and medians, one well at a time."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.inputs.controls import roles_of
from napari_cellpheno.project.labels.gates import Gate, gates_of, measured_features
from napari_cellpheno.project.models.call_cache import CallCache, FieldCalls
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.outputs.cell_table import MetadataColumns
from napari_cellpheno.project.outputs.feature_cache import FeatureCache
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.readouts import STATISTICS, Readout, ReadoutChoices
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.calls import Calls, unfamiliar_name

if TYPE_CHECKING:  # statistics load when they are first needed
    from napari_cellpheno.results.stats.counts import Tally


def flags_of(model: Model | None) -> dict[str, Callable[[Calls], NDArray[np.bool_]]]:
    """The kinds of cell that a model marks beside their phenotype, and how to find them in a field.

    Each is a readout, `Fraction_<name>`, that is tested for hits by default.
    """
    if model is None or model.unfamiliar is None:
        return {}
    name = unfamiliar_name(phenotype.name for phenotype in model.phenotypes)
    return {name: lambda calls: np.asarray(calls.unfamiliar, bool)}


def readout_choices(
    catalog: Catalog, model: Model | None, settings: ResultSettings
) -> ReadoutChoices:
    """The readouts that a project's features and gates and a model's phenotypes allow."""
    return choices_of(measured_features(catalog), model, settings, gates_of(catalog))


def choices_of(
    features: tuple[str, ...],
    model: Model | None,
    settings: ResultSettings,
    gates: Sequence[Gate] = (),
) -> ReadoutChoices:
    """`readout_choices`, for features that are at hand."""
    names = [phenotype.name for phenotype in model.phenotypes] if model else []
    counted = tuple(name for name in names if name not in settings.left_out_phenotypes)
    gated = tuple(gate.name for gate in gates if not gate.restricts)
    return ReadoutChoices(features, counted, tuple(flags_of(model)), gated)


class FieldCounts(NamedTuple):
    """One field's cells. Arrays by phenotype have every phenotype of the model."""

    cells: int
    """Those that are counted: not of a left-out phenotype, and perhaps not on the border."""
    on_border: int
    phenotypes: NDArray[np.intp]
    """By most probable phenotype."""
    unsure: NDArray[np.intp]
    """Those of `phenotypes` that are below the confidence threshold."""
    flagged: dict[str, int]
    gated: dict[str, int]
    """By gate. The one that restricts the cells has instead those that it keeps out."""
    values: dict[Readout, NDArray[np.float32]]
    """For each mean or median, the defined values that it is taken over."""


@dataclass(frozen=True, eq=False)
class CellCounter:
    """Counts and summarises cells under one model, or none, and one set of settings.

    `other_calls` replace the model's own calls in some fields, by field id.
    """

    catalog: Catalog
    call_cache: CallCache
    feature_cache: FeatureCache
    model: Model | None
    settings: ResultSettings
    readouts: Sequence[Readout]
    other_calls: Mapping[int, Calls] = field(default_factory=dict)

    @cached_property
    def _phenotypes(self) -> list[str]:
        return [phenotype.name for phenotype in self.model.phenotypes] if self.model else []

    @cached_property
    def _is_counted(self) -> NDArray[np.bool_]:
        left_out = self.settings.left_out_phenotypes
        return np.array([name not in left_out for name in self._phenotypes], bool)

    @cached_property
    def _summaries(self) -> list[Readout]:
        return [readout for readout in self.readouts if readout.kind in STATISTICS]

    @cached_property
    def _features(self) -> list[str]:
        gated = (name for gate in self._gates for name in gate.features)
        return list(dict.fromkeys([*(readout.feature for readout in self._summaries), *gated]))

    @cached_property
    def _gates(self) -> list[Gate]:
        gates = gates_of(self.catalog)
        if gates and (features := ReadoutChoices(measured_features(self.catalog)).features):
            for gate in gates:
                gate.require(features)
        return gates

    @cached_property
    def _restricting(self) -> str:
        """The name of the gate outside which no cell is counted, or ""."""
        return next((gate.name for gate in self._gates if gate.restricts), "")

    @cached_property
    def _counted_gates(self) -> list[str]:
        return [gate.name for gate in self._gates if not gate.restricts]

    @cached_property
    def _called(self) -> Callable[[FieldRecord], FieldCalls] | None:
        return self.call_cache.reader(self.model) if self.model else None

    @cached_property
    def _left_out_fields(self) -> set[str]:
        return set(self.settings.left_out_fields)

    @property
    def counted(self) -> list[str]:
        """The phenotypes that are not left out, the gates and the flags."""
        left_out = self.settings.left_out_phenotypes
        kept = (name for name in self._phenotypes if name not in left_out)
        return [*kept, *self._counted_gates, *flags_of(self.model)]

    def is_left_out(self, field: FieldRecord) -> bool:
        """Whether the user left a field, or its plate, out of the results."""
        return field.plate in self.settings.left_out_plates or str(field) in self._left_out_fields

    def count(self, field: FieldRecord) -> FieldCounts:
        """The counts and values of one measured field."""
        called = self._called(field) if self._called else None
        features: dict[str, NDArray[np.float32]]
        if called and not self._features:
            features, on_border = {}, called.on_border
        else:
            features, on_border = self.feature_cache.of(field, self._features)
        among = {gate.name: gate.holds(features) for gate in self._gates}
        whole = ~on_border | self.settings.border_cells
        counted = inside = whole & among[self._restricting] if self._restricting else whole
        phenotypes = unsure = np.zeros(0, np.intp)
        flagged = {}
        if called:
            calls = self.other_calls.get(field.id, called.calls)
            counted = inside & self._is_counted[calls.best]
            phenotypes = calls.counts(0.0, inside)[:-1]
            unsure = phenotypes - calls.counts(self.settings.min_confidence, inside)[:-1]
            flags = flags_of(self.model).items()
            flagged = {name: int(np.count_nonzero(find(calls) & counted)) for name, find in flags}
            named = {readout.phenotype for readout in self._summaries} - {"", *among}
            among |= {name: calls.best == self._phenotypes.index(name) for name in named}
        gated = {name: int(np.count_nonzero(among[name] & counted)) for name in self._counted_gates}
        if self._restricting:
            gated[self._restricting] = int(np.count_nonzero(whole & ~inside))
        values = {}
        for readout in self._summaries:
            column = features[readout.feature]
            values[readout] = column[
                counted & among.get(readout.phenotype, True) & np.isfinite(column)
            ]
        cells, cut = int(np.count_nonzero(counted)), int(np.count_nonzero(on_border))
        return FieldCounts(cells, cut, phenotypes, unsure, flagged, gated, values)

    def value(self, readout: Readout, fields: Sequence[FieldCounts]) -> float:
        """One of `readouts` over some fields, as the table of wells has it; NaN if undefined."""
        if readout.kind in STATISTICS:
            values = np.concatenate([each.values[readout] for each in fields], dtype=np.float64)
            if not len(values):
                return np.nan
            return float(values.mean() if readout.kind == "Mean" else np.median(values))
        cells = sum(each.cells for each in fields)
        if readout.kind == "Cells":
            return cells
        if readout.phenotype in self._phenotypes:
            position = self._phenotypes.index(readout.phenotype)
            count = sum(int(each.phenotypes[position]) for each in fields)
        else:
            count = sum((each.flagged | each.gated)[readout.phenotype] for each in fields)
        if readout.kind == "Count":
            return count
        return count / cells if cells else np.nan

    def tally(self, progress: Progress) -> "Tally":
        """Every field's counts, and every field's and well's means and medians."""
        from napari_cellpheno.results.stats.counts import OUTSIDE_GATE, Tally
        from napari_cellpheno.results.stats.metadata import rows_by_group, wells_of

        fields = self.catalog.fields()
        measured = {field.id for field in self.catalog.measured_fields()}
        left_out = np.array([self.is_left_out(field) for field in fields])
        used = np.array([field.id in measured for field in fields]) & ~left_out
        self._read([field for field, use in zip(fields, used, strict=True) if use], progress)
        metadata = self._metadata(fields)
        wells = rows_by_group(wells_of(metadata))
        flags = list(flags_of(self.model))
        phenotypes, unsure = np.zeros((2, len(fields), len(self._phenotypes)), np.intp)
        cells, on_border = np.zeros((2, len(fields)), np.intp)
        flagged = np.zeros((len(fields), len(flags)), np.intp)
        gates = [*self._counted_gates, *filter(None, [self._restricting])]
        gated = np.zeros((len(fields), len(gates)), np.intp)
        by_field = np.full((len(fields), len(self._summaries)), np.nan)
        by_well = np.full((len(wells), len(self._summaries)), np.nan)
        for well, rows in reported(list(enumerate(wells)), "Summarising wells", progress):
            found = {row: self.count(fields[row]) for row in rows if used[row]}
            for row, each in found.items():
                cells[row], on_border[row], phenotypes[row], unsure[row] = each[:4]
                flagged[row] = list(each.flagged.values())
                gated[row] = list(each.gated.values())
                by_field[row] = [self.value(readout, [each]) for readout in self._summaries]
            if found:
                together = list(found.values())
                by_well[well] = [self.value(readout, together) for readout in self._summaries]
        sums = {"Fields": used, "FailedFields": ~used & ~left_out}
        if left_out.any():
            sums["LeftOutFields"] = left_out
        sums["BorderCells"] = on_border
        if self._restricting:
            sums[OUTSIDE_GATE] = gated[:, -1]
        for position in np.flatnonzero(~self._is_counted):
            sums[f"LeftOut_{self._phenotypes[position]}"] = phenotypes[:, position]
        sums |= {f"{name}Cells": each for name, each in zip(flags, flagged.T, strict=True)}
        sure = (phenotypes - unsure)[:, self._is_counted]
        columns = [readout.name for readout in self._summaries]
        return Tally(
            pd.concat([metadata, pd.DataFrame(sums, dtype=np.intp)], axis=1),
            np.column_stack([sure, cells - sure.sum(axis=1)]),
            tuple(np.array(self._phenotypes, object)[self._is_counted]),
            unsure=unsure[:, self._is_counted],
            flags=tuple(flags),
            gates=dict(zip(self._counted_gates, gated.T, strict=False)),
            restricted_to=self._restricting,
            readouts=tuple(self.readouts),
            field_values=pd.DataFrame(by_field, columns=columns),
            well_values=pd.DataFrame(by_well, columns=columns),
        )

    def _read(self, fields: Sequence[FieldRecord], progress: Progress) -> None:
        """Fill the caches, from several threads."""
        if self.model:
            self.call_cache.of(self.model, fields, progress)
            if not self._features:
                return
        cache, features = self.feature_cache, self._features
        needed = [field for field in fields if not cache.has(field, features)]
        with closing(in_parallel(lambda field: cache.of(field, features), needed, None)) as read:
            for done, _ in enumerate(read, 1):
                progress("Reading cells", done, len(needed))

    def _metadata(self, fields: Sequence[FieldRecord]) -> pd.DataFrame:
        """The `Metadata_` columns and the `Role` of each field."""
        roles = {plate.id: roles_of(self.catalog, plate.id) for plate in self.catalog.plates()}
        whole_numbers = {pa.int64(): pd.Int64Dtype()}
        table = MetadataColumns(self.catalog).of(fields).to_pandas(types_mapper=whole_numbers.get)
        role = [roles[field.plate_id].get(field.well, "sample") for field in fields]
        metadata: pd.DataFrame = table.assign(Role=role)
        return metadata
