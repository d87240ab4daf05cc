"""From a project's cells to its `Assay`: which readouts, which model, and held-out controls."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.models.call_cache import CallCache
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.training import Models
from napari_cellpheno.project.outputs.counting import CellCounter, readout_choices
from napari_cellpheno.project.outputs.feature_cache import FeatureCache
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.readouts import Readout
from napari_cellpheno.results.settings import ResultSettings

if TYPE_CHECKING:  # statistics load when they are first needed
    from napari_cellpheno.project.outputs.tallying import ScreenCounts
    from napari_cellpheno.results.stats.counts import Tally
    from napari_cellpheno.results.stats.screen_assay import ScreenAssay


class Assayer:
    """Makes a project's tallies and assays. It keeps the calls and features that it has read."""

    def __init__(self, labels: Labels, models: Models) -> None:
        self._labels = labels
        self._catalog = labels.catalog
        self._models = models
        self._calls = CallCache(self._catalog, gated=False)  # counting applies the gates
        self._features = FeatureCache(self._catalog)
        self._last: ScreenAssay | None = None

    def model_for(self, settings: ResultSettings) -> Model | None:
        """The best model. Results do without one, unless they are plainly meant to be of it."""
        stored = any(self._models.path(final=final).exists() for final in (True, False))
        labelled = len(self._labels.counts()) > 1
        if settings.left_out_phenotypes or (not settings.readouts and (stored or labelled)):
            return self._models.required()
        return self._models.best()

    def counter(
        self, model: Model | None, settings: ResultSettings, readouts: Sequence[Readout] = ()
    ) -> CellCounter:
        """A counter of some readouts: by default those of the settings, or else the usual ones."""
        if not readouts:
            choices = readout_choices(self._catalog, model, settings)
            if model and not choices.phenotypes:
                raise CellphenoError("Every phenotype is left out. Put one back.")
            readouts = list(dict.fromkeys(map(choices.find, settings.readouts)))
            readouts = readouts or choices.defaults()
        return CellCounter(self._catalog, self._calls, self._features, model, settings, readouts)

    def tally(self, model: Model | None, settings: ResultSettings, progress: Progress) -> "Tally":
        """Every field's counts and readouts."""
        return self._counts(model, settings, progress).tally()

    def _counts(
        self, model: Model | None, settings: ResultSettings, progress: Progress
    ) -> "ScreenCounts":
        from napari_cellpheno.project.outputs.tallying import ScreenCounts

        self._catalog.measured_fields()  # refuses a project that is not measured, before all else
        return ScreenCounts(self.counter(model, settings), progress)

    def assay(
        self, model: Model | None, settings: ResultSettings, progress: Progress
    ) -> "ScreenAssay":
        """The wells beside their controls, of which any that taught the model are held out."""
        assay = self._unscored(model, settings, progress)
        if self._last:
            assay.reuse_scores(self._last)
        for readout in reported(assay.readouts, "Scoring wells", progress):
            assay.scored(readout)
        self._last = assay
        return assay

    def _unscored(
        self, model: Model | None, settings: ResultSettings, progress: Progress
    ) -> "ScreenAssay":
        from napari_cellpheno.project.models.held_out import held_out_predictions
        from napari_cellpheno.results.stats.screen_assay import ScreenAssay

        counts = self._counts(model, settings, progress)
        tally = counts.tally()
        of_model = any(readout.phenotype not in ("", *tally.gates) for readout in tally.readouts)
        is_own = model is not None and model.origin.labels is not None
        controls = _control_wells(counts.fields, tally) if is_own and of_model else []
        if not (model and controls):
            return ScreenAssay.of(tally, settings)
        examples = self._models.examples()
        taught = {place.field_id for place in examples.places}
        if not (wells := [well for well in controls if any(f.id in taught for f in well)]):
            return ScreenAssay.of(tally, settings)
        predictions = held_out_predictions(self._catalog, model, examples, wells, progress)
        calls = {field_id: each.calls for field_id, each in predictions.items()}
        counter = replace(self.counter(model, settings, tally.readouts), other_calls=calls)
        row_of = dict(
            zip((field.id for field in counts.fields), tally.well_of.tolist(), strict=True)
        )
        fields = [field for well in wells for field in well]
        held_out = {row_of[field.id] for field in fields}
        counts.count(counter, sorted(held_out), progress)
        return ScreenAssay.of(
            tally,
            settings,
            recounted=counts.tally(),
            held_out=held_out,
            unusable={row_of[f.id] for f in fields if f.cells and f.id not in calls},
        )


def _control_wells(fields: Sequence[FieldRecord], tally: "Tally") -> list[list[FieldRecord]]:
    """The measured fields, at every time, of each control well."""
    wells = defaultdict(list)
    for field, role in zip(fields, tally.field_metadata["Role"].tolist(), strict=True):
        if field.measured and role in ("negative", "positive"):
            wells[field.plate_id, field.well].append(field)
    return list(wells.values())
