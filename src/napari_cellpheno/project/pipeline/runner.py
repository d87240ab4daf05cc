"""Segmenting and measuring whichever fields need it, and recording each as it finishes."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import PARTIAL_SUFFIX
from napari_cellpheno.parallel import in_long_run, in_parallel, no_inner_threads
from napari_cellpheno.plates import Plate
from napari_cellpheno.plates.sampling import scattered
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.inputs.controls import controls_of
from napari_cellpheno.project.pipeline.calibration import Calibration, PlateEstimates
from napari_cellpheno.project.pipeline.field_job import FieldJob, OutdatedOutlines
from napari_cellpheno.project.pipeline.measuring import Images
from napari_cellpheno.project.pipeline.normalisation import control_statistics
from napari_cellpheno.project.pipeline.objects import FieldObjects
from napari_cellpheno.project.pipeline.segmenters import segmenter_of, taught_in
from napari_cellpheno.project.pipeline.spot_estimates import SpotEstimates
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Mask, Masks
from napari_cellpheno.project.storage.folder import FieldFile
from napari_cellpheno.project.storage.records import FieldRecord, Outcome
from napari_cellpheno.project.storage.result_check import has_sound_masks, sound_fields
from napari_cellpheno.wording import counted, first_few

_CONTROL_FIELDS = 24
_ABANDONED_AFTER_S = 3600
_RECORD_EVERY_S = 0.5
_RESULTS: tuple[FieldFile, ...] = ("masks", "features", "objects")
_STEP = "Segmenting and measuring"

Finished = tuple[FieldJob, Outcome]


@dataclass(frozen=True)
class RunReport:
    """The state of the whole project after a run.

    Attributes
    ----------
    measured, reused
        How many fields are measured, and how many of those needed no work.
    cells
        How many cells they hold.
    failed
        The fields that could not be measured. Each has its `error`.
    set_aside
        How many labels are not used, because their images were replaced or are gone.
    """

    measured: int
    reused: int
    cells: int
    failed: list[FieldRecord]
    set_aside: int = 0

    def __str__(self) -> str:
        text = f"{counted(self.cells, 'cell')} in {counted(self.measured, 'field')}"
        if self.reused:
            text += f" ({self.reused:,} were already measured)"
        text += f"; {len(self.failed):,} more failed." if self.failed else "."
        if self.set_aside:
            text += (
                f" Set aside, as their images were replaced or are gone: "
                f"{counted(self.set_aside, 'label')}. They return with those images or, if the "
                "new ones show the same cells in the same places, with --keep-labels (in napari, "
                "under More)."
            )
        return text


class Preview(NamedTuple):
    """What a run would make of a field. The recipe has its automatic values filled in."""

    images: Images
    masks: dict[str, Mask]
    recipe: Recipe


class Runner:
    """Plans a project's field jobs, runs them in parallel and records their outcomes."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._estimates = cache(lambda plate_id: PlateEstimates(catalog, plate_id))
        # Apart from a run's, since a window may still be previewing when the run starts.
        self._tried = cache(lambda plate_id: PlateEstimates(catalog, plate_id))
        self._spots = SpotEstimates(catalog)

    def with_spot_estimates(self, recipe: Recipe) -> Recipe:
        """The recipe, with the size and threshold of its spots."""

        def diameter() -> float | None:
            first = self._catalog.plates()[0]
            _reachable(first.source)
            return self._tried(first.id).calibrated(recipe).nuclei.diameter

        return self._spots.calibrated(recipe, diameter)

    def preview(self, field: FieldRecord, recipe: Recipe) -> Preview:
        """Segment one field as `run` would, storing nothing."""
        calibrated = self._tried(field.plate_id).calibrated(recipe.for_this_release())
        job = self._jobs(field.plate_id, calibrated, Calibration())(field)
        images = job.read()
        return Preview(images, job.segment(images), job.recipe)

    def preview_objects(
        self, field: FieldRecord, recipe: Recipe, images: Images, masks: Masks
    ) -> FieldObjects:
        """The objects that `run` would find in a field that has these images and masks."""
        recipe = self.with_spot_estimates(recipe.for_this_release())
        recipe = self._tried(field.plate_id).calibrated(recipe)
        job = self._jobs(field.plate_id, recipe, Calibration())(field)
        return job.finder(images).for_preview(masks)

    def check(self, recipe: Recipe) -> None:
        """Refuse settings that no field could be measured with, before they make anything stale."""
        for plate in self._catalog.plates() if recipe.given else ():
            if not any(f.imported_masks or f.corrected for f in self._catalog.fields(plate.id)):
                raise CellphenoError(
                    f"{plate.name} has no masks, and the rest of {self._catalog.folder} is "
                    f"outlined by {recipe.segmenter}. Give it masks made the same way (--masks, or "
                    "`use_segmenter` in Python), or segment every plate here (--our-own)."
                )
        if recipe.has_micronuclei and (recipe.table or "Nuclei" not in recipe.objects):
            raise CellphenoError(
                "Micronuclei are found beside nuclei, and this project has no masks of those. "
                "Measure without them (--no-micronuclei), or import their masks (--objects)."
            )
        if recipe.is_outdated:
            self._refuse_new_outlines()
        if recipe == self._catalog.recipe:
            return
        if not (recipe.given or recipe.table):
            self._check_outlining(recipe)
        for plate in self._catalog.plates():
            recipe.stack.spacing(_reachable(plate.source))
        recipe.declared_columns(self._catalog.optics.channels)

    def _check_outlining(self, recipe: Recipe) -> None:
        is_taught = taught_in(recipe, self._catalog.folder) is not None
        if recipe.stack.whole_stacks and (is_taught or not recipe.nuclei_channel):
            raise CellphenoError(
                "Whole stacks need a DNA channel, and a segmenter that is not taught. Let the "
                "stacks be projected."
            )
        growing = recipe.more_cells_channels, recipe.membrane_channel, recipe.cells.several_nuclei
        if not recipe.nuclei_channel and any(growing):
            raise CellphenoError(
                "With no DNA channel, cells are found in one channel. Choose no further body "
                "channel, no membrane channel, and not several nuclei."
            )

    def _refuse_new_outlines(self) -> None:
        """Refuse a run that would put today's outlines beside those of an earlier release."""
        catalog = self._catalog
        sound = sound_fields(catalog, catalog.fields())
        tried = (f for f in catalog.fields() if not (f.id in sound or f.corrected or f.error))
        if lacking := [field for field in tried if not has_sound_masks(catalog, field)]:
            raise OutdatedOutlines.of(first_few(lacking, 3))

    def run(
        self,
        fields: Sequence[FieldRecord],
        progress: Progress,
        workers: int | None,
        scheduler: str | None = None,
    ) -> int:
        """Segment and measure those of the fields that need it. Returns how many did not."""
        recipe = self._catalog.recipe
        recipe_digest = self._catalog.recipe_digest
        progress("Looking at the plate", 0, 0)
        archived = {each.id for each in self._catalog.plates() if not each.source.root.exists()}
        tried = [f for f in fields if not (f.state == "failed" and f.plate_id in archived)]
        sound = sound_fields(self._catalog, tried)
        needed = [field for field in tried if field.id not in sound]
        prepared = cache(lambda plate_id: self._prepare(plate_id, recipe, workers))
        jobs = (prepared(field.plate_id)(field) for field in needed)
        reused = len(tried) - len(needed)
        if needed and workers is None and not recipe.given:
            workers = segmenter_of(recipe, self._catalog.folder).workers
        with (
            closing(in_long_run(FieldJob.run, jobs, len(needed), workers, scheduler)) as outcomes,
            self._recording(recipe_digest) as record,
        ):
            for done, finished in enumerate(outcomes, reused + 1):
                record(finished)
                progress(_STEP, done, len(tried))
        return reused

    def has_outlines(self, field: FieldRecord) -> bool:
        """Whether the masks that a field was last measured with are there."""
        return field.masks is not None and self._catalog.path(field, "masks").exists()

    def report(self, reused: int) -> RunReport:
        """The state of the project after a run in which `reused` fields needed no work."""
        fields = self._catalog.fields()
        counts = [field.cells or 0 for field in fields if field.measured]
        failed = [field for field in fields if field.state == "failed"]
        set_aside = self._catalog.label_tables.retired_labels()
        return RunReport(len(counts), reused, sum(counts), failed, set_aside)

    def _jobs(
        self, plate_id: int, recipe: Recipe, calibration: Calibration
    ) -> Callable[[FieldRecord], FieldJob]:
        """The function that makes the job for any field of a plate."""
        catalog = self._catalog
        plate = catalog.source(plate_id)
        pixel_types = catalog.optics.pixel_types

        def job(field: FieldRecord) -> FieldJob:
            source = catalog.described(field)
            return FieldJob(catalog.folder, field, plate, source, recipe, calibration, pixel_types)

        return job

    def _prepare(
        self, plate_id: int, recipe: Recipe, workers: int | None
    ) -> Callable[[FieldRecord], FieldJob]:
        """`_jobs`, after estimating and storing what the plate's fields share."""
        plate = _reachable(self._catalog.source(plate_id))
        estimates = self._estimates(plate_id)
        with no_inner_threads:
            calibrated = estimates.calibrated(recipe)
        calibration = Calibration(estimates.illumination(recipe, workers))

        def measure_controls() -> list[list[float]]:
            wells = controls_of(self._catalog, plate_id)[0]
            fields = scattered([f for f in self._catalog.fields(plate_id) if f.well in wells])
            jobs = map(self._jobs(plate_id, calibrated, calibration), fields[:_CONTROL_FIELDS])
            measured = in_parallel(FieldJob.cells, jobs, workers)
            return control_statistics([cells for _, cells in measured if cells], plate.name)

        if recipe.plate.normalise:
            made_from = self._controls_key(plate_id)
            controls = estimates.estimated("controls", made_from, measure_controls)
            calibration = replace(calibration, controls=controls)
        estimates.keep()
        return self._jobs(plate_id, calibrated, calibration)

    def _controls_key(self, plate_id: int) -> object:
        return sorted(controls_of(self._catalog, plate_id)[0]), self._catalog.recipe_digest

    def expire_normalised(self) -> None:
        """Fields that were normalised to other wells than today's controls become pending."""
        for plate in self._catalog.plates() if self._catalog.recipe.plate.normalise else ():
            if not self._estimates(plate.id).is_kept("controls", self._controls_key(plate.id)):
                self._catalog.field_table.expire(plate.id)

    @contextmanager
    def _recording(self, recipe_digest: str) -> Iterator[Callable[[Finished], None]]:
        """A function that records finished fields, several to a commit.

        A disk commits fewer times a second than workers finish fields. A kill in between loses
        no work: the next run finds those fields' files.
        """
        batch: list[Finished] = []
        due = 0.0

        def record(finished: Finished) -> None:
            nonlocal batch, due
            batch.append(finished)
            if time.monotonic() >= due:
                self._record(batch, recipe_digest)
                batch, due = [], time.monotonic() + _RECORD_EVERY_S

        try:
            yield record
        finally:
            if batch:
                self._record(batch, recipe_digest)

    def _record(self, batch: list[Finished], recipe_digest: str) -> None:
        replaced = []
        with self._catalog.transaction():
            for job, outcome in batch:
                field = job.record
                recorded = self._catalog.field_table.set_outcome(field, outcome, recipe_digest)
                if recorded and not outcome.error:
                    replaced += [
                        self._catalog.path(field, kind)
                        for kind in _RESULTS
                        if getattr(field, kind) not in (None, getattr(outcome, kind))
                    ]
        for path in replaced:
            with suppress(OSError):  # Windows refuses while a window is reading it
                path.unlink()

    def sweep(self) -> None:
        """Delete the half-written files of runs that were killed."""
        for partial in self._catalog.folder.glob(f"*/*/.*{PARTIAL_SUFFIX}"):
            with suppress(OSError):
                if time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_S:
                    partial.unlink()


def _reachable(plate: Plate) -> Plate:
    if not plate.root.exists():
        raise CellphenoError(
            f"The images of {plate.name} are no longer in {plate.root}. Connect their drive, or "
            "add the plate again from where it is now: its labels will follow."
        )
    return plate
