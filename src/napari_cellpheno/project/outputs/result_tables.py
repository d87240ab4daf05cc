"""The part of `Results` that computes: tallies, assays, the audit's estimates and their tables."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias, Unpack, get_args

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.models.call_cache import CallCache
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.training import Models
from napari_cellpheno.project.outputs import heatmap_values
from napari_cellpheno.project.outputs.assaying import Assayer
from napari_cellpheno.project.outputs.audit import Audit
from napari_cellpheno.project.outputs.result_choices import ResultChoices
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.results.settings import ResultOverrides

if TYPE_CHECKING:  # statistics and plotting load when they are first needed
    from napari_cellpheno.results.stats.audit import AuditResult
    from napari_cellpheno.results.stats.counts import Tally
    from napari_cellpheno.results.stats.screen_assay import ScreenAssay

TableName: TypeAlias = Literal[
    "wells", "fields", "groups", "scores", "quality", "plates", "doses", "time course", "audit"
]

AUDIT_CELLS = 300


class ResultTables(ResultChoices):
    """The numbers that follow from a project's cells and choices."""

    def __init__(self, catalog: Catalog, labels: Labels, models: Models) -> None:
        super().__init__(catalog, labels, models)
        self._calls = CallCache(catalog)
        self._assayer = Assayer(labels, models)
        self.audit = Audit(labels, self._calls)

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
