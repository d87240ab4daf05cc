"""`Explorer`: plots of a project's cells, their map, and single cells."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, reported, silent
from napari_cellpheno.project.exploring.cell_sets import CellSet, for_each_field, sample_fields
from napari_cellpheno.project.exploring.groups import PHENOTYPE, Grouping, Splitter
from napari_cellpheno.project.exploring.inspection import Inspection, explain, measurements
from napari_cellpheno.project.exploring.maps import CLUSTERS, CellMap, Layout
from napari_cellpheno.project.exploring.plots import CellPlot
from napari_cellpheno.project.labels.gates import Gate, Gates, measured_features, restricting_gate
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.models.alignment.aligner import Aligner, choices_of, choose_reference
from napari_cellpheno.project.models.call_cache import CallCache
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.training import Models
from napari_cellpheno.project.outputs.feature_cache import FeatureCache
from napari_cellpheno.project.outputs.stored_settings import load_settings
from napari_cellpheno.project.storage.field_files import Place
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.feature_names import everyday_name, find_feature, search_features
from napari_cellpheno.results.figures.cells import Axis, Group
from napari_cellpheno.results.figures.style import BLUE
from napari_cellpheno.results.readouts import ReadoutChoices

# A sample is of whole fields, since opening a field's file takes longer than reading it.
_SAMPLE_CELLS, _SAMPLE_FIELDS = 60_000, 400
_MAP_CELLS, _MAP_FIELDS = 10_000, 200
_PERCENTILE_CELLS, _PERCENTILE_FIELDS = 2_000, 60


class ScreenState(NamedTuple):
    """What can be plotted. While it stays equal, so do plots of one model."""

    features: list[str]
    splits: list[str]
    sources: object


class Explorer:
    """Views of a project's single cells, as `project.explore`. None needs a label.

    They hold the cells that results count: not those of plates and fields that are left out, nor
    border cells unless these are counted.

    Examples
    --------
    >>> plot = project.explore.plot("nuclear area", by="treatment")  # doctest: +SKIP
    >>> plot.save("area.svg")  # doctest: +SKIP
    """

    def __init__(self, labels: Labels, gates: Gates, models: Models) -> None:
        self._labels = labels
        self._catalog = labels.catalog
        self._gates = gates
        self._models = models
        self._calls = CallCache(self._catalog)
        self._features = FeatureCache(self._catalog)
        self._layout: tuple[object, Layout] | None = None
        self._screen_values = lru_cache(maxsize=1)(self._read_screen_values)

    def features(self, words: str = "") -> list[str]:
        """The project's features, the most usual first.

        Parameters
        ----------
        words : str
            Keep those that answer to these, such as "nucleus size" or "pH3 brightness".

        Returns
        -------
        list of str
            Their columns.
        """
        features = ReadoutChoices(measured_features(self._catalog)).features
        return search_features(features, words, self._catalog.channel_names)

    def splits(self) -> list[str]:
        """What plots can be split by: "Phenotype", "Plate", the plate map's columns and so on."""
        return self._splitter(None).splits()

    def state(self) -> ScreenState:
        """`features` and `splits`, with all else in the project that plots depend on."""
        catalog = self._catalog
        splitter = self._splitter(None)
        plates = [(p.plate_map, catalog.plate_table.value(p.id, "roles")) for p in catalog.plates()]
        cells = hash(tuple(splitter.fields))
        choices = splitter.settings, self._gates.all(), self._models.ignored, choices_of(catalog)
        sources = cells, plates, choices, catalog.channel_names
        return ScreenState(self.features(), splitter.splits(), sources)

    def share_in(self, gate: Gate) -> tuple[float, str]:
        """The fraction of cells in a gate, from about 60,000, and a warning if it is 0 or 1."""
        gate.require(self.features())
        splitter = self._splitter(None)
        fields = sample_fields(splitter.fields, _SAMPLE_CELLS, len(splitter.fields))
        cells = self._read(gate.features, None, splitter.settings.border_cells, fields, silent)
        share = np.count_nonzero(gate.holds(cells.values)) / max(len(cells), 1)
        if 0 < share < 1 or not len(cells):
            return share, ""
        spans = (
            f"{everyday_name(name)} runs from {np.fmin.reduce(v):g} to {np.fmax.reduce(v):g}"
            for name, v in cells.values.items()
        )
        holds = f'The gate "{gate.name}" holds {"all" if share else "none"} of {len(cells):,} cells'
        return share, f"{holds}, in which {' and '.join(spans)}."

    def _splitter(self, model: Model | None) -> Splitter:
        settings = load_settings(self._labels)
        plates, names = set(settings.left_out_plates), set(settings.left_out_fields)
        fields = [
            field
            for field in self._catalog.fields()
            if field.cells and field.measured and field.plate not in plates
            if not (names and str(field) in names)
        ]
        if not fields:
            raise CellphenoError("There are no cells to show. Segment and measure a plate first.")
        return Splitter(self._catalog, fields, settings, self._calls, model)

    def plot(
        self,
        x: str,
        y: str | None = None,
        *,
        by: str | None = None,
        groups: Sequence[str] = (),
        within: str | None = None,
        log_x: bool = False,
        log_y: bool = False,
        sample: bool = False,
        model: Model | None = None,
        progress: Progress = silent,
    ) -> CellPlot:
        """A histogram of one feature, or a scatter plot of two.

        Parameters
        ----------
        x, y : str
            Features, by column or everyday name.
        by : str, optional
            One of `splits`.
        groups : sequence of str
            Up to twelve of its plates, treatments or the like. By default all or, if there are
            more, six that include controls.
        within : str, optional
            The name of a gate, whose cells alone are plotted.
        log_x, log_y : bool
            Whether the feature's axis is logarithmic.
        sample : bool
            Read about 60,000 cells, from random fields of each group, and not all.
        model : Model, optional
            The one whose phenotypes cells are split by; by default the project's best.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.

        Returns
        -------
        CellPlot
            See its `figure`, `save`, `table` and `select`.
        """
        splitter = self._splitter(model)
        by = by and splitter.find(by)
        known, channels = self.features(), self._catalog.channel_names
        plotted = [find_feature(known, name, channels) for name in (x, y) if name is not None]
        gate = self._gates.named(within) if within else None
        if gate:
            gate.require(known)
        names = (
            splitter.names(by) if by and by != PHENOTYPE else {f.id: "" for f in splitter.fields}
        )
        every, shown = splitter.choose(names, groups)
        fields = wanted = [field for field in splitter.fields if names[field.id] in shown]
        if sample and sum(field.cells or 0 for field in wanted) > _SAMPLE_CELLS:
            shares = _SAMPLE_CELLS // len(shown), _SAMPLE_FIELDS // len(shown)
            of_groups = ([field for field in wanted if names[field.id] == name] for name in shown)
            fields = [field for each in of_groups for field in sample_fields(each, *shares)]
        usable = (each for each in self._gates.all() if {*each.features} <= {*known})
        outlined = [each for each in usable if {*each.conditions[-1].features} <= {*plotted}]
        needed = [*plotted, *(name for each in outlined for name in each.features)]
        read = partial(self._read, needed, gate, splitter.settings.border_cells)
        cells = read(fields, progress)

        def cells_of(field: FieldRecord) -> CellSet:
            found = read([field], silent)
            return found if names.get(field.id) in shown else found.take(slice(0))

        axes = (
            Axis.around(name, cells.values[name], log, everyday_name(name, channels))
            for name, log in zip(plotted, (log_x, log_y), strict=False)
        )
        return CellPlot(
            cells,
            tuple(axes),
            self._grouping(splitter, cells, by, names, shown, progress),
            every if by and by != PHENOTYPE else (),
            sum(field.cells or 0 for field in wanted) if len(fields) < len(wanted) else None,
            gate,
            outlined,
            cells_of,
            splitter.settings.border_cells,
        )

    def _read(
        self,
        needed: Sequence[str],
        gate: Gate | None,
        border_cells: bool,
        fields: Sequence[FieldRecord],
        progress: Progress,
    ) -> CellSet:
        """The counted cells of some fields that are in a gate."""
        features = list(dict.fromkeys([*needed, *(gate.features if gate else ())]))
        parts = for_each_field(lambda field: self._features.of(field, features), fields, progress)
        values = {name: np.concatenate([part.values[name] for part in parts]) for name in features}
        kept = ~np.concatenate([part.on_border for part in parts]) | border_cells
        if gate:
            kept &= gate.holds(values)
        return CellSet.whole(self._catalog, fields, values).take(kept)

    def _grouping(
        self,
        splitter: Splitter,
        cells: CellSet,
        by: str | None,
        names: dict[int, str],
        shown: Sequence[str],
        progress: Progress,
    ) -> Grouping:
        if not by:
            return Grouping((Group("All cells", BLUE),), np.zeros(len(cells), np.uint8))
        if by != PHENOTYPE:
            return splitter.by_fields(cells, names, shown)
        splitter = replace(splitter, model=splitter.model or self._models.best())
        return splitter.by_phenotype(cells, progress)

    def map(
        self,
        clusters: int = CLUSTERS,
        *,
        by: str | None = None,
        groups: Sequence[str] = (),
        model: Model | None = None,
        progress: Progress = silent,
    ) -> CellMap:
        """A 2D map of up to 10,000 random cells, by the features that models learn from.

        Plates are aligned as they are for a model, and a gate that restricts the cells applies.

        Parameters
        ----------
        clusters : int
            How many to divide the map into, from 2 to 40.
        by, groups, model
            As for `plot`. By default cells are coloured by cluster.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.

        Returns
        -------
        CellMap
            A `CellPlot` with `clusters`.
        """
        splitter = self._splitter(model)
        by = by and splitter.find(by)
        gate = restricting_gate(self._catalog)
        fields = sample_fields(splitter.fields, 1 << 40, _MAP_FIELDS)
        layout = self._laid_out(fields, gate, progress)
        is_sample = len(layout.cells) >= _MAP_CELLS or len(fields) < len(splitter.fields)
        measured = sum(field.cells or 0 for field in splitter.fields) if is_sample else None
        found = replace(CellMap.of(layout, clusters), measured=measured, within=gate)
        if not by:
            return found
        names = {} if by == PHENOTYPE else splitter.names(by)
        every, shown = splitter.choose(names, groups)
        grouping = self._grouping(splitter, layout.cells, by, names, shown, progress)
        return replace(found, grouping=grouping, all_groups=every, by_cluster=False)

    def _laid_out(
        self, fields: Sequence[FieldRecord], gate: Gate | None, progress: Progress
    ) -> Layout:
        """The layout of a sample of some fields' cells. The last one is kept."""
        catalog, columns = self._catalog, self._models.columns()
        plates = sorted({field.plate_id for field in fields})
        aligner = Aligner(catalog, choose_reference(catalog, plates), columns)
        alignments = [
            aligner.digest(each) for each in reported(plates, "Aligning plates", progress)
        ]
        key = [(field.id, field.features) for field in fields], columns, gate, alignments
        if (last := self._layout) and last[0] == key:
            return last[1]
        cells = self._read([], gate, False, fields, progress)
        cells = cells.take(np.sort(np.random.default_rng(0).permutation(len(cells))[:_MAP_CELLS]))
        starts = np.searchsorted(cells.field_of, range(1, len(fields)))
        rows = dict(zip(fields, np.split(cells.rows.astype(np.intp), starts), strict=True))
        X = for_each_field(
            lambda field: aligner.features(catalog.cells(field).take(rows[field])), fields, progress
        )
        progress("Laying out the map", 0, 0)
        layout = Layout.of(cells, np.vstack(X), columns)
        self._layout = key, layout
        return layout

    def inspect(self, place: Place, *, model: Model | None = None) -> Inspection:
        """One cell's measurements, and what in them speaks for its phenotype.

        Parameters
        ----------
        place : Place
            A point in the cell.
        model : Model, optional
            By default the project's best, if it has any.

        Returns
        -------
        Inspection
        """
        catalog = self._catalog
        field = catalog.field(place.field_id)
        cells = catalog.cells(field)
        cell = cells.take(cells.numbers == catalog.cell_at(field, place))
        if not len(cell):
            raise CellphenoError(f"{field} has no cell at x = {place.x:g}, y = {place.y:g}.")
        sampled = sample_fields(self._splitter(None).fields, 1 << 40, _PERCENTILE_FIELDS)
        table = measurements(cell, self._screen_values(tuple(sampled)), catalog.channel_names)
        number = int(cell.numbers[0])
        [label_id] = self._labels.on(field).of([number])
        label = next((each for each in self._labels.phenotypes.all() if each.id == label_id), None)
        gates = [gate for gate in self._gates.all() if gate.contains(cell)[0]]
        model = model or self._models.best()
        if not model or not model.can_read(cell) or restricting_gate(catalog) not in (None, *gates):
            return Inspection(field, number, label, [], gates, table.assign(Evidence=np.nan))
        likeliest, evidence = explain(model, cell, self._models.examples())
        table["Evidence"] = table["Feature"].map(evidence)
        table = table.sort_values("Evidence", ascending=False, kind="stable", ignore_index=True)
        return Inspection(field, number, label, likeliest, gates, table)

    def _read_screen_values(self, fields: Sequence[FieldRecord]) -> dict[str, NDArray[np.float32]]:
        """Every feature of a few cells of some fields, each cell as likely as any other."""
        step = 1 + sum(field.cells or 0 for field in fields) // _PERCENTILE_CELLS
        parts = [
            cells.take(np.arange(0, len(cells), step)) for cells in map(self._catalog.cells, fields)
        ]
        joined = replace(parts[0], values=np.vstack([part.values for part in parts]))
        return joined.named(ReadoutChoices(joined.columns).features)
