"""`Results`: from a project's cells to wells, hits, the audit, exports and a report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, Unpack, get_args

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, reported, silent
from napari_cellpheno.project.inputs import controls
from napari_cellpheno.project.inputs.notes import ImportNotes
from napari_cellpheno.project.inputs.plate_maps import edit_plate_map
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.models.call_cache import CallCache
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.predictions import Predictions
from napari_cellpheno.project.models.training import Models
from napari_cellpheno.project.outputs import heatmap_values
from napari_cellpheno.project.outputs.assaying import Assayer
from napari_cellpheno.project.outputs.audit import Audit
from napari_cellpheno.project.outputs.cell_table import CellTable
from napari_cellpheno.project.outputs.counting import readout_choices
from napari_cellpheno.project.outputs.stored_settings import (
    load_settings,
    store_settings,
    with_exact_names,
)
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.plate_files import FieldCalls
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.readouts import ReadoutChoices
from napari_cellpheno.results.settings import ResultOverrides, ResultSettings
from napari_cellpheno.results.stats.plate_design import Role
from napari_cellpheno.table_files import check_table_name, write_frame, write_table

if TYPE_CHECKING:  # statistics and plotting load when they are first needed
    from napari_cellpheno.project.outputs.pictures.images import ImageExporter, PathInFolder
    from napari_cellpheno.results.figures.composites import DisplaySettings
    from napari_cellpheno.results.stats.audit import AuditResult
    from napari_cellpheno.results.stats.counts import Tally
    from napari_cellpheno.results.stats.screen_assay import ScreenAssay

File: TypeAlias = str | PathLike[str]
TableName: TypeAlias = Literal[
    "wells", "fields", "groups", "scores", "quality", "plates", "doses", "time course", "audit"
]
PictureKind: TypeAlias = Literal["label images", "overlays", "thumbnails"]

AUDIT_CELLS = 300
THUMBNAILS = 48


class Results:
    """A project's results: tables of wells, hits, the audit, exports and the report.

    It is `project.results`. Every method uses the stored `settings`. A keyword such as
    `min_confidence=0.8` overrides one for that call, and `configure` changes it for good.

    Attributes
    ----------
    audit : Audit
        The audit's sample of cells, and the answers to it.
    """

    def __init__(self, catalog: Catalog, labels: Labels, models: Models) -> None:
        self._catalog = catalog
        self._labels = labels
        self._models = models
        self._calls = CallCache(catalog)
        self._assayer = Assayer(labels, models)
        self.audit = Audit(labels, self._calls)

    @property
    def settings(self) -> ResultSettings:
        """The result settings that are stored in the project."""
        return load_settings(self._labels)

    def _chosen(self, overrides: Mapping[str, object]) -> ResultSettings:
        """The stored settings with some replaced."""
        stored = self.settings
        changes = {
            name: new for name, new in overrides.items() if new != getattr(stored, name, ...)
        }
        return stored.changed(**with_exact_names(self._labels, changes))

    def configure(self, **changes: Unpack[ResultOverrides]) -> None:
        """Change the stored settings, for the window and the commands too.

        Parameters
        ----------
        **changes
            Fields of `ResultSettings`. The others keep their stored values.
        """
        with self._catalog.transaction():
            chosen = self._chosen(changes)
            if changes.get("readouts"):
                found = map(self.readouts(**dict(chosen)).find, chosen.readouts)
                chosen = chosen.changed(readouts=[readout.name for readout in found])
            store_settings(self._labels, chosen)

    def leave_out(
        self,
        *,
        plates: Sequence[str] = (),
        fields: Sequence[str] = (),
        phenotypes: Sequence[str] = (),
    ) -> None:
        """Leave things out of every readout and statistic, until they are `put_back`.

        Parameters
        ----------
        plates : sequence of str
            Plates, by name. Their labels are still learnt from.
        fields : sequence of str
            Fields or whole wells, such as "B02_s1" or, among several plates, "Plate1 B02".
        phenotypes : sequence of str
            Phenotypes, such as debris or dead cells, that are to be in no denominator.
        """
        with self._catalog.transaction():
            given = self._named(plates, fields, phenotypes)
            store_settings(self._labels, self.settings.leaving_out(given))

    def put_back(
        self,
        *,
        plates: Sequence[str] = (),
        fields: Sequence[str] = (),
        phenotypes: Sequence[str] = (),
    ) -> None:
        """Undo `leave_out`. A plate that is put back is used even if it is found to have failed.

        Parameters
        ----------
        plates, fields, phenotypes : sequence of str
            As for `leave_out`.
        """
        with self._catalog.transaction():
            given = self._named(plates, fields, phenotypes)
            store_settings(self._labels, self.settings.putting_back(given))

    def _named(
        self, plates: Sequence[str], fields: Sequence[str], phenotypes: Sequence[str]
    ) -> ResultSettings:
        """Settings that leave out just these, under their exact names."""
        given = {"plates": plates, "fields": fields, "phenotypes": phenotypes}
        changes = {f"left_out_{kind}": names for kind, names in given.items()}
        return ResultSettings.checked(**with_exact_names(self._labels, changes))

    def readouts(
        self, *, model: Model | None = None, **settings: Unpack[ResultOverrides]
    ) -> ReadoutChoices:
        """The readouts that this project allows.

        Parameters
        ----------
        model : Model, optional
            By default the project's best, if it has any.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.

        Returns
        -------
        ReadoutChoices
            See its `common`, `features` and `find`.
        """
        return readout_choices(self._catalog, model or self._models.best(), self._chosen(settings))

    def well_values(
        self,
        plate_id: int,
        quantity: heatmap_values.HeatmapQuantity,
        *,
        model: Model | None = None,
        **settings: Unpack[ResultOverrides],
    ) -> Iterator[tuple[str, float]]:
        """One number for each well of a plate, as a heatmap shows it.

        Parameters
        ----------
        plate_id : int
            The plate's `id`.
        quantity : HeatmapQuantity
            What to compute.
        model : Model, optional
            By default the project's best: the final model, or else the live one.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.

        Returns
        -------
        iterator of (str, float)
            Wells and their values, each as soon as it is ready. A well with no value is left out.
        """
        chosen = self._chosen(settings)
        fields = self._catalog.fields(plate_id)
        if quantity.kind != "readout":
            return heatmap_values.field_values(self._labels, fields, quantity)
        if quantity.readout.phenotype or chosen.left_out_phenotypes:
            model = model or self._models.best()
        else:
            model = None  # classifying the plate would only delay its colours
        counter = self._assayer.counter(model, chosen, [quantity.readout])
        return heatmap_values.readout_values(counter, fields, quantity)

    def roles(self, plate_id: int) -> dict[str, Role]:
        """The role of each imaged well of a plate: as marked, or else as the plate map says.

        Parameters
        ----------
        plate_id : int
            The plate's `id`.

        Returns
        -------
        dict of str to str
            "negative", "positive", "sample" or "empty" for each well, in plate order.
        """
        return controls.roles_of(self._catalog, plate_id)

    def mark_controls(self, plate_id: int, wells: Iterable[str], role: Role | None) -> None:
        """Give some wells a role, in place of what the plate map says. It can be undone.

        Parameters
        ----------
        plate_id : int
            The plate's `id`.
        wells : iterable of str
            Imaged wells, such as "B02".
        role : {"negative", "positive", "sample", "empty"} or None
            None returns the wells to what the plate map says.
        """
        controls.mark_controls(self._catalog, [plate_id], {role: wells})

    def mark_roles(self, plate_ids: Iterable[int], wells: Mapping[Role, Sequence[str]]) -> None:
        """Mark wells of several roles on several plates: all of them, or none if one fails.

        Parameters
        ----------
        plate_ids : iterable of int
            The plates' `id`s.
        wells : mapping of str to sequence of str
            The wells for each role, such as `{"negative": ["A01"], "positive": ["A12"]}`.
        """
        controls.mark_controls(self._catalog, plate_ids, dict(wells.items()))

    def edit_wells(self, plate_id: int, variable: str, values: Mapping[str, str]) -> ImportNotes:
        """Say what is in some wells, in one column of the plate map. It can be undone.

        Parameters
        ----------
        plate_id : int
            The plate's `id`.
        variable : str
            A column, such as "Treatment" or "Dose". It is added if the map lacks it.
        values : mapping of str to str
            The text for each well, such as `{"B02": "10 nM"}`. Empty text empties a well.

        Returns
        -------
        ImportNotes
            How the map is now understood, and any dose that is no number.
        """
        return edit_plate_map(self._catalog, plate_id, variable, values)

    def tally(
        self,
        *,
        model: Model | None = None,
        progress: Progress = silent,
        **settings: Unpack[ResultOverrides],
    ) -> "Tally":
        """Count the cells in every field, and take the readouts.

        The cell count, and means and medians of features, need no model.

        Parameters
        ----------
        model : Model, optional
            By default the project's best: the final model, or else the live one.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.

        Returns
        -------
        Tally
            Its `fields`, `wells` and `groups` are the tables of counts and readouts.
        """
        chosen = self._chosen(settings)
        return self._assayer.tally(model or self._assayer.model_for(chosen), chosen, progress)

    def assay(
        self,
        *,
        model: Model | None = None,
        progress: Progress = silent,
        **settings: Unpack[ResultOverrides],
    ) -> "ScreenAssay":
        """Compare the readouts of every well with those of its reference wells.

        Parameters
        ----------
        model : Model, optional
            By default the project's best: the final model, or else the live one.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.

        Returns
        -------
        Assay
            See its `quality`, `hits`, `dose_responses`, `time_course` and `notes`.
        """
        chosen = self._chosen(settings)
        return self._assayer.assay(model or self._assayer.model_for(chosen), chosen, progress)

    def draw_audit(
        self, count: int = AUDIT_CELLS, *, model: Model | None = None, progress: Progress = silent
    ) -> int:
        """Add random cells to the audit. Get them from `audit.waiting`, and `audit.answer` them.

        Parameters
        ----------
        count : int
            How many, at most 20,000.
        model : Model, optional
            By default the project's best: the final model, or else the live one.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.

        Returns
        -------
        int
            How many were added: fewer than `count` if the screen has no more.
        """
        fields = self._catalog.measured_fields()
        return self.audit.draw(model or self._models.required(), fields, count, progress)

    def audit_result(
        self,
        *,
        model: Model | None = None,
        progress: Progress = silent,
        **settings: Unpack[ResultOverrides],
    ) -> "AuditResult | None":
        """Estimate screen-wide precision, recall and corrected fractions from the audit.

        Parameters
        ----------
        model : Model, optional
            By default the project's best: the final model, or else the live one.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.

        Returns
        -------
        AuditResult or None
            None before the first answer.
        """
        chosen = self._chosen(settings)
        fields = self._catalog.measured_fields()
        return self.audit.result(model or self._models.required(), fields, chosen, progress)

    def write_audit_sheet(self, folder: File, *, progress: Progress = silent) -> int:
        """Write the audit's waiting cells as numbered pictures, with answers.csv to fill in.

        Parameters
        ----------
        folder : path
            It must not hold an answers.csv yet.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.

        Returns
        -------
        int
            The number of pictures.
        """
        from napari_cellpheno.project.outputs.audit_sheet import write_questions

        return write_questions(self.audit, self._picture_folder(folder), progress)

    def read_audit_sheet(self, file: File) -> int:
        """Take the answers from a filled-in answers.csv: all of them, or none if one is wrong.

        Parameters
        ----------
        file : path
            Each answer is a phenotype, "other" or "?". Cells left blank stay waiting.

        Returns
        -------
        int
            The number of answers.
        """
        from napari_cellpheno.project.outputs.audit_sheet import read_answers

        path = Path(file).expanduser()
        count = read_answers(self.audit, path)
        self._catalog.protect(path)
        return count

    def export_cells(
        self,
        file: File,
        *,
        features: bool = False,
        progress: Progress = silent,
        **settings: Unpack[ResultOverrides],
    ) -> int:
        """Write a table with a row for each cell, in plate order. Border cells are included.

        Parameters
        ----------
        file : path
            A .csv, .parquet or .h5ad (AnnData) file.
        features : bool
            Whether to add every feature. AnnData always has them.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.

        Returns
        -------
        int
            The number of cells.
        """
        threshold = self._chosen(settings).min_confidence
        path = self._catalog.export_path(file)
        model = self._models.best()
        as_anndata = path.suffix.lower() == ".h5ad"
        fields = self._catalog.measured_fields()
        predictions = Predictions(self._catalog, model) if model else None
        table = CellTable(
            self._labels,
            predictions,
            features=features or as_anndata,
            min_confidence=threshold,
        )
        parts = table.parts(reported(fields, "Exporting cells", progress))
        if not as_anndata:
            return write_table(path, parts)
        from napari_cellpheno.features import feature_columns
        from napari_cellpheno.results.h5ad import write_h5ad

        return write_h5ad(path, parts, feature_columns(self._catalog.cells(fields[0]).columns))

    def table(
        self,
        name: TableName,
        by: Sequence[str] = (),
        *,
        progress: Progress = silent,
        **settings: Unpack[ResultOverrides],
    ) -> pd.DataFrame:
        """One of the result tables.

        Parameters
        ----------
        name : str
            "wells", "fields" or "groups" for their readouts; "scores" for every test for a hit;
            "quality" for Z′; "plates" for what was done to each; "doses" for EC50s; "time course";
            or "audit" for its estimates.
        by : sequence of str
            The plate-map columns that "groups" and "scores" group wells by. Without any, groups
            are treatments and scores are of single wells.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.

        Returns
        -------
        DataFrame
            What `export_table` writes.
        """
        match name:
            case "wells":
                return self.tally(progress=progress, **settings).wells()
            case "fields":
                return self.tally(progress=progress, **settings).fields()
            case "groups":
                return self.assay(progress=progress, **settings).groups(by)
            case "scores":
                return self.assay(progress=progress, **settings).ranked(by).drop(columns="Row")
            case "quality":
                return self.assay(progress=progress, **settings).quality()
            case "plates":
                return self.assay(progress=progress, **settings).plates()
            case "doses":
                return self.assay(progress=progress, **settings).dose_responses()
            case "time course":
                return self.assay(progress=progress, **settings).time_course()
            case "audit":
                if result := self.audit_result(progress=progress, **settings):
                    return result.table
                raise CellphenoError("The audit has no answers yet. Draw one, and answer it.")
        raise CellphenoError(
            f'There is no table "{name}". Ask for {", ".join(get_args(TableName))}.'
        )

    def export_table(
        self,
        file: File,
        name: TableName,
        by: Sequence[str] = (),
        *,
        progress: Progress = silent,
        **settings: Unpack[ResultOverrides],
    ) -> int:
        """Write one of the result tables.

        Parameters
        ----------
        file : path
            A .csv or .parquet file.
        name : str
            "wells", "fields" or "groups" for their readouts; "scores" for every test for a hit;
            "quality" for Z′; "plates" for what was done to each; "doses" for EC50s; "time course";
            or "audit" for its estimates.
        by : sequence of str
            The plate-map columns that "groups" and "scores" group wells by. Without any, groups
            are treatments and scores are of single wells.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.

        Returns
        -------
        int
            The number of rows.
        """
        path = self._catalog.export_path(file)
        check_table_name(path)
        return write_frame(path, self.table(name, by, progress=progress, **settings))

    def export_pictures(
        self,
        folder: File,
        kind: PictureKind,
        *,
        progress: Progress = silent,
        **settings: Unpack[ResultOverrides],
    ) -> int:
        """Write a picture of each field, or thumbnails of each phenotype's typical cells.

        Parameters
        ----------
        folder : path
            It must not be among a plate's images.
        kind : {"label images", "overlays", "thumbnails"}
            TIFFs of phenotype numbers, fields with their cells coloured, or single cells.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.

        Returns
        -------
        int
            The number of fields, or of thumbnails.
        """
        path_of = self._picture_folder(folder)
        exporter = self._image_exporter(self._chosen(settings), progress)
        match kind:
            case "label images":
                return exporter.write_label_images(path_of)
            case "overlays":
                return exporter.write_overlays(path_of)
            case "thumbnails":
                return exporter.write_thumbnails(path_of, THUMBNAILS)
        raise CellphenoError(
            f'Cannot export "{kind}". Ask for label images, overlays or thumbnails.'
        )

    def export_field(
        self,
        file: File,
        field: FieldRecord | str,
        *,
        model: Model | None = None,
        display: Mapping[str, "DisplaySettings"] | None = None,
        hidden: Set[int] = frozenset(),
        **settings: Unpack[ResultOverrides],
    ) -> list[Path]:
        """Write one field as a figure, with its overlay, a legend and a scale bar.

        Parameters
        ----------
        file : path
            An .svg, .pdf or .png file. Its cells' phenotypes go beside it, as NAME-data.csv.
        field : FieldRecord or str
            One of `project.catalog.fields()`, or its name, such as "B02_s1" or "Plate1 B02_s1".
        model : Model, optional
            By default the best. With none at all, the overlay is the outlines.
        display : mapping, optional
            Each channel's colours and contrast; by default the screen's.
        hidden : set of int
            The `id`s of phenotypes that are left uncoloured.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.

        Returns
        -------
        list of Path
            The files that were written.
        """
        from napari_cellpheno.project.outputs.pictures import field_figures
        from napari_cellpheno.project.outputs.pictures.images import screen_display
        from napari_cellpheno.results.figures.saving import figure_format, save_figure

        figure_format(file)
        catalog = self._catalog
        path_of = self._picture_folder(Path(file).parent)
        if isinstance(field, str):
            field = field_figures.field_named(catalog, field)
        display = display or screen_display(catalog, catalog.fields())
        if model := model or self._models.best():
            threshold = self._chosen(settings).min_confidence
            figure = field_figures.phenotypes_figure(
                catalog, field, display, model, threshold, hidden
            )
        else:
            figure = field_figures.outlines_figure(catalog, field, display)
        return save_figure(figure, file, lambda path: path_of(path.name))

    def _image_exporter(self, settings: ResultSettings, progress: Progress) -> "ImageExporter":
        from napari_cellpheno.project.outputs.pictures.images import ImageExporter

        model, fields, calls = self._classified(None, progress)
        return ImageExporter(self._catalog, model, fields, calls, settings.min_confidence, progress)

    def _picture_folder(self, folder: File) -> "PathInFolder":
        """The paths of files in a folder. One among a plate's images is refused.

        Pictures there would pass for images of the plate.
        """
        root = Path(folder).expanduser().resolve()
        project = self._catalog.folder
        for plate in self._catalog.plates() + self._catalog.plates(removed=True):
            images = plate.source.root.resolve()
            in_nested_project = root.is_relative_to(project) and project.is_relative_to(images)
            if root.is_relative_to(images) and not in_nested_project:
                raise CellphenoError(
                    f"{root} is among the images of {plate.name}. Export to a folder elsewhere."
                )
        return lambda name: self._catalog.export_path(root / name)

    def report(
        self, file: File, *, progress: Progress = silent, **settings: Unpack[ResultOverrides]
    ) -> None:
        """Write the screen's results as one web page that needs no other file.

        Parameters
        ----------
        file : path
            An .html file.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.
        """
        from napari_cellpheno.project.outputs.pictures.field_figures import with_outlines
        from napari_cellpheno.project.outputs.report import gather_report

        path = self._catalog.export_path(file)
        if path.suffix.lower() not in (".html", ".htm"):
            raise CellphenoError(f"Cannot save a report as {file}. End its name in .html.")
        assay = self.assay(progress=progress, **settings)
        audit = exporter = None
        if assay.tally.phenotypes:
            audit = self.audit_result(progress=progress, **settings)
            exporter = self._image_exporter(assay.settings, progress)
        report = gather_report(self._catalog, self._models, assay, audit, exporter, progress)
        progress("Drawing the report", 0, 0)
        if exporter and (aligner := exporter.model.aligner):
            aligned = {plate.name: aligner.describe(plate.id) for plate in self._catalog.plates()}
            report = replace(report, alignment=exporter.model.alignment, aligned=aligned)
        with_outlines(report, self._catalog).page().save(path)

    def _classified(
        self, model: Model | None, progress: Progress
    ) -> tuple[Model, Sequence[FieldRecord], dict[int, FieldCalls]]:
        """The model (the best, if none is given), the measured fields, and their calls by id."""
        fields = self._catalog.measured_fields()
        model = model or self._models.required()
        return model, fields, self._calls.of(model, fields, progress)
