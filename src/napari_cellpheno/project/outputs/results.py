"""`Results`: a project's results, and the files that they are written to."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, Unpack

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, reported, silent
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.predictions import Predictions
from napari_cellpheno.project.outputs.cell_table import CellTable
from napari_cellpheno.project.outputs.result_tables import ResultTables, TableName
from napari_cellpheno.project.storage.plate_files import FieldCalls
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.settings import ResultOverrides, ResultSettings
from napari_cellpheno.table_files import check_table_name, write_frame, write_table

if TYPE_CHECKING:  # statistics and plotting load when they are first needed
    from napari_cellpheno.project.outputs.pictures.images import ImageExporter, PathInFolder
    from napari_cellpheno.results.figures.composites import DisplaySettings

File: TypeAlias = str | PathLike[str]
PictureKind: TypeAlias = Literal["label images", "overlays", "thumbnails"]

THUMBNAILS = 48


class Results(ResultTables):
    """A project's results: tables of wells, hits, the audit, exports and the report.

    It is `project.results`. Every method uses the stored `settings`. A keyword such as
    `min_confidence=0.8` overrides one for that call, and `configure` changes it for good.

    Attributes
    ----------
    audit : Audit
        The audit's sample of cells, and the answers to it.
    """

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
