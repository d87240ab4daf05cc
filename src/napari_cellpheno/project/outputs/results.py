"""`Results`: from a project's classified cells to wells, hits, the audit, exports and a report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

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
from napari_cellpheno.project.outputs.cell_table import CellTable, Metadata
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.calls import Calls
from napari_cellpheno.results.stats.plate_design import Role
from napari_cellpheno.table_files import check_table_name, write_table

if TYPE_CHECKING:  # statistics and plotting load when they are first needed
    from napari_cellpheno.project.outputs.images import Pictures, Target
    from napari_cellpheno.results.stats.assay import Assay
    from napari_cellpheno.results.stats.audit import AuditResult
    from napari_cellpheno.results.stats.counts import Tally

File: TypeAlias = str | PathLike[str]
TableName: TypeAlias = Literal["wells", "fields", "groups", "scores", "quality", "doses", "audit"]
PictureKind: TypeAlias = Literal["label images", "overlays", "thumbnails"]

AUDIT_CELLS = 300
THUMBNAILS = 48


class Results:
    """Methods take the fields of `ResultSettings` as keywords, such as `min_confidence=0.8`.

    Results come from the project's best model, unless a `model` is given.
    """

    def __init__(self, catalog: Catalog, labels: Labels, models: Models) -> None:
        self._catalog = catalog
        self._labels = labels
        self._models = models
        self._called = CallCache(catalog)
        self.audit = Audit(labels, self._called)

    @property
    def settings(self) -> ResultSettings:
        """The settings that the project has stored."""
        return ResultSettings.checked(**(self._catalog.setting("results") or {}))

    def configure(self, **changes: Any) -> None:
        """Change the stored settings."""
        with self._catalog.transaction():
            self._catalog.set_setting("results", self.settings.changed(**changes).model_dump())

    def well_values(
        self,
        plate_id: int,
        quantity: heatmap_values.HeatmapQuantity,
        *,
        model: Model | None = None,
        **settings: Any,
    ) -> Iterator[tuple[str, float]]:
        """One number for each well of a plate, as a heatmap shows it. Wells come one at a time."""
        chosen = self.settings.changed(**settings)
        return heatmap_values.plate_values(
            self._labels, self._called, plate_id, quantity, model or self._models.best(), chosen
        )

    def roles(self, plate_id: int) -> dict[str, Role]:
        return controls.roles_of(self._catalog, plate_id)

    def mark_controls(self, plate_id: int, wells: Iterable[str], role: Role | None) -> None:
        """Make wells "negative", "positive", "sample" or "empty"; None leaves it to the map."""
        controls.mark_controls(self._catalog, plate_id, wells, role)

    def tally(
        self, *, model: Model | None = None, progress: Progress = silent, **settings: Any
    ) -> "Tally":
        """Counts and fractions: see its `fields`, `wells` and `groups`."""
        from napari_cellpheno.results.stats.counts import Tally

        chosen = ResultSettings.checked(**settings)
        model, _, called = self._classified(model, progress)
        fields = self._catalog.fields()
        counts = np.zeros((len(fields), len(model.phenotypes) + 1), np.intp)
        on_border = np.zeros(len(fields), np.intp)
        for row, field in enumerate(fields):
            if each := called.get(field.id):
                counts[row], on_border[row] = each.counts(chosen), np.count_nonzero(each.on_border)
        roles = {plate.id: self.roles(plate.id) for plate in self._catalog.plates()}
        measured = np.array([field.id in called for field in fields], np.intp)
        whole_numbers = {pa.int64(): pd.Int64Dtype()}
        places = Metadata(self._catalog).of(fields).to_pandas(types_mapper=whole_numbers.get)
        places["Role"] = [roles[field.plate_id].get(field.well, "sample") for field in fields]
        places = places.assign(Fields=measured, FailedFields=1 - measured, BorderCells=on_border)
        return Tally(places, counts, tuple(phenotype.name for phenotype in model.phenotypes))

    def assay(
        self, *, model: Model | None = None, progress: Progress = silent, **settings: Any
    ) -> "Assay":
        """Wells against their controls: see its `quality`, `hits` and `dose_responses`."""
        from napari_cellpheno.results.stats.assay import Assay

        chosen, model = ResultSettings.checked(**settings), model or self._models.required()
        tally = self.tally(model=model, progress=progress, **settings)
        return Assay(tally, chosen, self._held_out(model, tally, chosen, progress))

    def _held_out(
        self, model: Model, tally: "Tally", settings: ResultSettings, progress: Progress
    ) -> dict[int, Any]:
        from napari_cellpheno.project.models.held_out import held_out_posteriors

        wells = defaultdict(list)
        for field, row, role in zip(
            self._catalog.fields(), tally.well_of.tolist(), tally.places["Role"], strict=True
        ):
            if field.measured and role in ("negative", "positive"):
                wells[row].append(field)
        if model.origin.labels is None or not wells:
            return {}
        examples = self._models.examples()
        learnt = {place.field_id for place in examples.places}
        used = {row: each for row, each in wells.items() if any(f.id in learnt for f in each)}
        if not used:
            return {}
        found = held_out_posteriors(self._catalog, model, examples, list(used.values()), progress)
        counts = {row: np.zeros(len(model.phenotypes) + 1, np.intp) for row in used}
        for row, fields in used.items():
            for field in (field for field in fields if field.id in found):
                on_border = self._catalog.cells(field, features=False).on_border
                counts[row] += FieldCalls(Calls.of(found[field.id]), on_border).counts(settings)
        return counts

    def draw_audit(
        self, count: int = AUDIT_CELLS, *, model: Model | None = None, progress: Progress = silent
    ) -> int:
        """Add cells to the audit: see `audit.waiting` and `audit.answer`."""
        return self.audit.draw(*self._classified(model, progress)[:2], count, progress)

    def audit_result(
        self, *, model: Model | None = None, progress: Progress = silent, **settings: Any
    ) -> "AuditResult | None":
        """Screen-wide precision, recall and corrected fractions; None before the first answer."""
        chosen = ResultSettings.checked(**settings)
        return self.audit.result(*self._classified(model, progress)[:2], chosen, progress)

    def export_cells(
        self,
        file: File,
        *,
        features: bool = False,
        min_confidence: float = 0.0,
        progress: Progress = silent,
    ) -> int:
        """Write a row for each cell, in plate order, and say how many.

        The file is CSV, Parquet or, always with features, AnnData (.h5ad).
        """
        threshold = ResultSettings.checked(min_confidence=min_confidence).min_confidence
        path, model = self._catalog.export_path(file), self._models.best()
        as_anndata, fields = path.suffix.lower() == ".h5ad", self._catalog.measured_fields()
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
        **settings: Any,
    ) -> pd.DataFrame:
        """One of the tables. `by` names the plate-map columns that "groups" and "scores" group by.

        Groups are treatments unless it says otherwise, and scores are of single wells.
        """
        match name:
            case "wells":
                return self.tally(progress=progress, **settings).wells()
            case "fields":
                return self.tally(progress=progress, **settings).fields()
            case "groups":
                tally = self.tally(progress=progress, **settings)
                return tally.groups(by or tally.layout(ResultSettings.checked(**settings)).columns)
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
        self, file: File, name: TableName, by: Sequence[str] = (), **options: Any
    ) -> int:
        """Write a `table` as CSV or Parquet, and count its rows."""
        check_table_name(path := self._catalog.export_path(file))
        rows = pa.Table.from_pandas(self.table(name, by, **options), preserve_index=False)
        return write_table(path, [rows.replace_schema_metadata()])

    def export_pictures(
        self,
        folder: File,
        kind: PictureKind,
        *,
        min_confidence: float = 0.0,
        progress: Progress = silent,
    ) -> int:
        """Write a picture of each field, or thumbnails of each phenotype's typical cells."""
        target = self.within(folder)
        pictures = self.pictures(min_confidence=min_confidence, progress=progress)
        match kind:
            case "label images":
                return pictures.write_label_images(target)
            case "overlays":
                return pictures.write_overlays(target)
            case "thumbnails":
                return pictures.write_thumbnails(target, THUMBNAILS)
        raise CellphenoError(
            f'Cannot export "{kind}". Ask for label images, overlays or thumbnails.'
        )

    def pictures(self, *, min_confidence: float = 0.0, progress: Progress = silent) -> "Pictures":
        from napari_cellpheno.project.outputs.images import Pictures

        threshold = ResultSettings.checked(min_confidence=min_confidence).min_confidence
        return Pictures(self._catalog, *self._classified(None, progress), threshold, progress)

    def within(self, folder: File) -> "Target":
        """Names files in a folder for pictures. Among a plate's images they would pass for some."""
        root = Path(folder).expanduser().resolve()
        for plate in self._catalog.plates() + self._catalog.plates(removed=True):
            images, own = plate.source.root.resolve(), self._catalog.folder
            if root.is_relative_to(images) and not (
                root.is_relative_to(own) and own.is_relative_to(images)
            ):
                raise CellphenoError(
                    f"{root} is among the images of {plate.name}. Export to a folder elsewhere."
                )
        return lambda name: self._catalog.export_path(root / name)

    def report(self, file: File, *, progress: Progress = silent, **settings: Any) -> None:
        """Write the screen's results as one HTML file that needs no other."""
        from napari_cellpheno.project.outputs.report import gather_report

        path = self._catalog.export_path(file)
        if path.suffix.lower() not in (".html", ".htm"):
            raise CellphenoError(f"Cannot save a report as {file}. End its name in .html.")
        assay = self.assay(progress=progress, **settings)
        audit = self.audit_result(progress=progress, **settings)
        pictures = self.pictures(min_confidence=assay.settings.min_confidence, progress=progress)
        report = gather_report(self._catalog, self._models, assay, audit, pictures, progress)
        progress("Drawing the report", 0, 0)
        report.page().save(path)

    def _classified(
        self, model: Model | None, progress: Progress
    ) -> tuple[Model, Sequence[FieldRecord], dict[int, FieldCalls]]:
        fields = self._catalog.measured_fields()
        model = model or self._models.required()
        return model, fields, self._called.of(model, fields, progress)
