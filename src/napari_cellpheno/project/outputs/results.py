"""`Results`: from a project's classified cells to wells, hits, the audit, exports and a report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, Unpack, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, reported, silent
from napari_cellpheno.project.inputs import controls
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.models.call_cache import CallCache, FieldCalls
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.predictions import Predictions
from napari_cellpheno.project.models.training import Models
from napari_cellpheno.project.outputs import heatmap_values
from napari_cellpheno.project.outputs.audit import Audit
from napari_cellpheno.project.outputs.cell_table import CellTable, MetadataColumns
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.settings import ResultOverrides, ResultSettings
from napari_cellpheno.results.stats.calls import Calls
from napari_cellpheno.results.stats.plate_design import Role
from napari_cellpheno.table_files import check_table_name, write_table

if TYPE_CHECKING:  # statistics and plotting load when they are first needed
    from napari_cellpheno.project.outputs.images import ImageExporter, PathInFolder
    from napari_cellpheno.results.stats.assay import Assay
    from napari_cellpheno.results.stats.audit import AuditResult
    from napari_cellpheno.results.stats.counts import Tally
    from napari_cellpheno.results.stats.intervals import Counts

File: TypeAlias = str | PathLike[str]
TableName: TypeAlias = Literal["wells", "fields", "groups", "scores", "quality", "doses", "audit"]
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
        self.audit = Audit(labels, self._calls)

    @property
    def settings(self) -> ResultSettings:
        """The result settings that are stored in the project."""
        return ResultSettings.checked(**(self._catalog.setting("results") or {}))

    def configure(self, **changes: Unpack[ResultOverrides]) -> None:
        """Change the stored settings, for the window and the commands too.

        Parameters
        ----------
        **changes
            Fields of `ResultSettings`. The others keep their stored values.
        """
        with self._catalog.transaction():
            self._catalog.set_setting("results", self.settings.changed(**changes).model_dump())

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
            Wells and their values, computed one at a time. A well with no value is left out.
        """
        chosen = self.settings.changed(**settings)
        if quantity.kind == "fraction":
            model = model or self._models.best()
        return heatmap_values.plate_values(
            self._labels, self._calls, plate_id, quantity, model, chosen
        )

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
        """Give some wells a role, in place of what the plate map says.

        Parameters
        ----------
        plate_id : int
            The plate's `id`.
        wells : iterable of str
            Imaged wells, such as "B02".
        role : {"negative", "positive", "sample", "empty"} or None
            None returns the wells to what the plate map says.
        """
        controls.mark_controls(self._catalog, plate_id, wells, role)

    def mark_roles(self, plate_ids: Iterable[int], wells: Mapping[Role, Sequence[str]]) -> None:
        """Mark wells of several roles on several plates: all of them, or none if one fails.

        Parameters
        ----------
        plate_ids : iterable of int
            The plates' `id`s.
        wells : mapping of str to sequence of str
            The wells for each role, such as `{"negative": ["A01"], "positive": ["A12"]}`.
        """
        if not wells:
            return  # a project that cannot be written can still show its roles
        with self._catalog.transaction():
            for plate_id in plate_ids:
                for role, named in wells.items():
                    self.mark_controls(plate_id, named, role)

    def tally(
        self,
        *,
        model: Model | None = None,
        progress: Progress = silent,
        **settings: Unpack[ResultOverrides],
    ) -> "Tally":
        """Count the cells of each phenotype in every field.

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
            Its `fields`, `wells` and `groups` are the tables of counts and fractions.
        """
        from napari_cellpheno.results.stats.counts import Tally

        chosen = self.settings.changed(**settings)
        model, _, calls = self._classified(model, progress)
        fields = self._catalog.fields()
        counts = np.zeros((len(fields), len(model.phenotypes) + 1), np.intp)
        on_border = np.zeros(len(fields), np.intp)
        for row, field in enumerate(fields):
            if field.id in calls:
                counts[row] = calls[field.id].counts(chosen)
                on_border[row] = np.count_nonzero(calls[field.id].on_border)
        roles = {plate.id: self.roles(plate.id) for plate in self._catalog.plates()}
        measured = np.array([field.id in calls for field in fields], np.intp)
        whole_numbers = {pa.int64(): pd.Int64Dtype()}
        metadata = (
            MetadataColumns(self._catalog).of(fields).to_pandas(types_mapper=whole_numbers.get)
        )
        metadata["Role"] = [roles[field.plate_id].get(field.well, "sample") for field in fields]
        metadata = metadata.assign(
            Fields=measured, FailedFields=1 - measured, BorderCells=on_border
        )
        return Tally(metadata, counts, tuple(phenotype.name for phenotype in model.phenotypes))

    def assay(
        self,
        *,
        model: Model | None = None,
        progress: Progress = silent,
        **settings: Unpack[ResultOverrides],
    ) -> "Assay":
        """Compare every well with its plate's controls.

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
            See its `quality`, `hits`, `dose_responses` and `notes`.
        """
        from napari_cellpheno.results.stats.assay import Assay

        chosen = self.settings.changed(**settings)
        model = model or self._models.required()
        tally = self.tally(model=model, progress=progress, **dict(chosen))
        return Assay(tally, chosen, self._held_out(model, tally, chosen, progress))

    def _held_out(
        self, model: Model, tally: "Tally", settings: ResultSettings, progress: Progress
    ) -> dict[int, "Counts"]:
        """The counts of control wells that hold labels, from models fitted without them."""
        from napari_cellpheno.project.models.held_out import held_out_posteriors

        wells = defaultdict(list)
        for field, row, role in zip(
            self._catalog.fields(),
            tally.well_of.tolist(),
            tally.field_metadata["Role"],
            strict=True,
        ):
            if field.measured and role in ("negative", "positive"):
                wells[row].append(field)
        if model.origin.labels is None or not wells:
            return {}
        examples = self._models.examples()
        training_fields = {place.field_id for place in examples.places}
        trained_on = {
            row: each for row, each in wells.items() if any(f.id in training_fields for f in each)
        }
        if not trained_on:
            return {}
        posteriors = held_out_posteriors(
            self._catalog, model, examples, list(trained_on.values()), progress
        )
        counts = {row: np.zeros(len(model.phenotypes) + 1, np.intp) for row in trained_on}
        for row, fields in trained_on.items():
            for field in (field for field in fields if field.id in posteriors):
                on_border = self._catalog.cells(field, features=False).on_border
                counts[row] += FieldCalls(Calls.of(posteriors[field.id]), on_border).counts(
                    settings
                )
        return counts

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
        chosen = self.settings.changed(**settings)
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
        threshold = self.settings.changed(**settings).min_confidence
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
        name : {"wells", "fields", "groups", "scores", "quality", "doses", "audit"}
            Counts and fractions by well, field or group; every test for a hit; Z′; EC50s; or the
            audit's estimates.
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
                tally = self.tally(progress=progress, **settings)
                return tally.groups(by or tally.design(self.settings.changed(**settings)).columns)
            case "scores":
                return self.assay(progress=progress, **settings).ranked(by).drop(columns="Row")
            case "quality":
                return self.assay(progress=progress, **settings).quality()
            case "doses":
                return self.assay(progress=progress, **settings).dose_responses()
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
        name : {"wells", "fields", "groups", "scores", "quality", "doses", "audit"}
            Counts and fractions by well, field or group; every test for a hit; Z′; EC50s; or the
            audit's estimates.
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
        table = self.table(name, by, progress=progress, **settings)
        rows = pa.Table.from_pandas(table, preserve_index=False)
        return write_table(path, [rows.replace_schema_metadata()])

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
        exporter = self._image_exporter(self.settings.changed(**settings), progress)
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

    def _image_exporter(self, settings: ResultSettings, progress: Progress) -> "ImageExporter":
        from napari_cellpheno.project.outputs.images import ImageExporter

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
        from napari_cellpheno.project.outputs.report import gather_report

        path = self._catalog.export_path(file)
        if path.suffix.lower() not in (".html", ".htm"):
            raise CellphenoError(f"Cannot save a report as {file}. End its name in .html.")
        assay = self.assay(progress=progress, **settings)
        audit = self.audit_result(progress=progress, **settings)
        exporter = self._image_exporter(assay.settings, progress)
        report = gather_report(self._catalog, self._models, assay, audit, exporter, progress)
        progress("Drawing the report", 0, 0)
        report.page().save(path)

    def _classified(
        self, model: Model | None, progress: Progress
    ) -> tuple[Model, Sequence[FieldRecord], dict[int, FieldCalls]]:
        """The model (the best, if none is given), the measured fields, and their calls by id."""
        fields = self._catalog.measured_fields()
        model = model or self._models.required()
        return model, fields, self._calls.of(model, fields, progress)
