"""From the cells of some fields to their counts, means and medians."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.progress import Progress
from napari_cellpheno.project.labels.gates import Gate, gates_of, measured_features
from napari_cellpheno.project.models.call_cache import CallCache
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.outputs.feature_cache import FeatureCache
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.plate_files import FieldCalls
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.readouts import STATISTICS, Readout, ReadoutChoices
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.calls import Calls, unfamiliar_name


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
    """The cells of some fields, with a row for each field. `phenotypes` has all of the model's."""

    cells: NDArray[np.intp]
    """Those that are counted: not of a left-out phenotype, and perhaps not on the border."""
    on_border: NDArray[np.intp]
    phenotypes: NDArray[np.intp]
    """By most probable phenotype."""
    unsure: NDArray[np.intp]
    """Those of `phenotypes` that are below the confidence threshold."""
    flagged: dict[str, NDArray[np.intp]]
    gated: dict[str, NDArray[np.intp]]
    """By gate. The one that restricts the cells has instead those that it keeps out."""
    values: dict[Readout, list[NDArray[np.float32]]]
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
    def phenotypes(self) -> list[str]:
        """All of the model's."""
        return [phenotype.name for phenotype in self.model.phenotypes] if self.model else []

    @cached_property
    def is_counted(self) -> NDArray[np.bool_]:
        """Which of `phenotypes` are not left out."""
        left_out = self.settings.left_out_phenotypes
        return np.array([name not in left_out for name in self.phenotypes], bool)

    @cached_property
    def summaries(self) -> list[Readout]:
        """The readouts that are means or medians."""
        return [readout for readout in self.readouts if readout.kind in STATISTICS]

    @cached_property
    def _features(self) -> list[str]:
        gated = (name for gate in self._gates for name in gate.features)
        return list(dict.fromkeys([*(readout.feature for readout in self.summaries), *gated]))

    @cached_property
    def _gates(self) -> list[Gate]:
        gates = gates_of(self.catalog)
        if gates and (features := ReadoutChoices(measured_features(self.catalog)).features):
            for gate in gates:
                gate.require(features)
        return gates

    @cached_property
    def restricting(self) -> str:
        """The name of the gate outside which no cell is counted, or ""."""
        return next((gate.name for gate in self._gates if gate.restricts), "")

    @cached_property
    def counted_gates(self) -> list[str]:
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
        kept = (name for name in self.phenotypes if name not in left_out)
        return [*kept, *self.counted_gates, *flags_of(self.model)]

    def is_left_out(self, field: FieldRecord) -> bool:
        """Whether the user left a field, or its plate, out of the results."""
        return field.plate in self.settings.left_out_plates or str(field) in self._left_out_fields

    def _cells_of(
        self, fields: Sequence[FieldRecord]
    ) -> tuple[Calls | None, dict[str, NDArray[np.float32]], list[NDArray[np.bool_]]]:
        """The calls and features of the fields' cells in turn, and each field's border cells."""
        calls = None
        if self._called:
            called = list(map(self._called, fields))
            pairs = zip(fields, called, strict=True)
            calls = Calls.joined([self.other_calls.get(f.id, own.calls) for f, own in pairs])
            if not self._features:
                return calls, {}, [each.on_border for each in called]
        read = [self.feature_cache.of(field, self._features) for field in fields]
        features = {name: np.concatenate([r.values[name] for r in read]) for name in self._features}
        return calls, features, [each.on_border for each in read]

    def count(self, fields: Sequence[FieldRecord]) -> FieldCounts:
        """The counts and values of one or more measured fields."""
        calls, features, borders = self._cells_of(fields)
        on_border = np.concatenate(borders)
        sizes = np.array([len(each) for each in borders])
        ends = np.cumsum(sizes)

        def by_field(chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
            return np.diff(np.searchsorted(np.flatnonzero(chosen), ends), prepend=0)

        among = {gate.name: gate.holds(features) for gate in self._gates}
        whole = ~on_border | self.settings.border_cells
        counted = inside = whole & among[self.restricting] if self.restricting else whole
        phenotypes = unsure = np.zeros((len(fields), 0), np.intp)
        flagged = {}
        if calls:
            counted = inside if self.is_counted.all() else inside & self.is_counted[calls.best]
            shape = len(fields), calls.phenotypes
            bins = np.repeat(np.arange(len(fields)) * calls.phenotypes, sizes) + calls.best
            phenotypes, unsure = (
                np.bincount(bins[chosen], minlength=math.prod(shape)).reshape(shape)
                for chosen in (inside, inside & ~calls.sure(self.settings.min_confidence))
            )
            flags = flags_of(self.model).items()
            flagged = {name: by_field(find(calls) & counted) for name, find in flags}
            named = {readout.phenotype for readout in self.summaries} - {"", *among}
            among |= {name: calls.best == self.phenotypes.index(name) for name in named}
        gated = {name: by_field(among[name] & counted) for name in self.counted_gates}
        if self.restricting:
            gated[self.restricting] = by_field(whole & ~inside)
        values = {}
        for readout in self.summaries:
            column = features[readout.feature]
            chosen = counted & among.get(readout.phenotype, True) & np.isfinite(column)
            values[readout] = np.split(column[chosen], np.cumsum(by_field(chosen))[:-1])
        return FieldCounts(
            by_field(counted), by_field(on_border), phenotypes, unsure, flagged, gated, values
        )

    def value(self, readout: Readout, counts: FieldCounts, rows: slice = slice(None)) -> float:
        """One of `readouts` over some fields, as the table of wells has it; NaN if undefined."""
        if readout.kind in STATISTICS:
            parts = counts.values[readout][rows]
            if not any(map(len, parts)):
                return np.nan
            values = np.concatenate(parts, dtype=np.float64)
            return float(values.mean() if readout.kind == "Mean" else np.median(values))
        cells = int(counts.cells[rows].sum())
        if readout.kind == "Cells":
            return cells
        if readout.phenotype in self.phenotypes:
            count = int(counts.phenotypes[rows, self.phenotypes.index(readout.phenotype)].sum())
        else:
            count = int((counts.flagged | counts.gated)[readout.phenotype][rows].sum())
        if readout.kind == "Count":
            return count
        return count / cells if cells else np.nan

    def read(self, fields: Sequence[FieldRecord], progress: Progress) -> None:
        """Fill the caches, from several threads."""
        if self.model:
            self.call_cache.of(self.model, fields, progress)
            if not self._features:
                return
        self.feature_cache.fill(fields, self._features, progress)
