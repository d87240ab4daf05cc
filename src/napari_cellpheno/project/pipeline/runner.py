"""Segmenting and measuring whichever fields need it, and recording each as it finishes."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import PARTIAL_SUFFIX
from napari_cellpheno.parallel import in_long_run, in_parallel
from napari_cellpheno.plates import Plate
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.inputs.controls import controls_of
from napari_cellpheno.project.inputs.plates import scattered
from napari_cellpheno.project.pipeline.calibration import Calibration, Estimates
from napari_cellpheno.project.pipeline.field_job import FieldJob, Images, Outcome, columns_measured
from napari_cellpheno.project.pipeline.normalisation import control_statistics
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Mask
from napari_cellpheno.project.storage.records import FieldRecord, Result

_CONTROL_FIELDS = 24
_ABANDONED_AFTER_S = 3600
_RECORD_EVERY_S = 0.5
_RESULTS: tuple[Result, ...] = ("masks", "features")
_STEP = "Segmenting and measuring"
_MIXED = (
    " Earlier fields keep the outlines of an older release. To outline all alike, delete the "
    "project's masks folder and run again: labels and models are kept."
)

Finished = tuple[FieldJob, Outcome]


@dataclass(frozen=True)
class RunReport:
    """The state of the whole project after a run. A failed field has no count of cells."""

    measured: int
    reused: int
    cells: int
    failed: list[FieldRecord]
    mixed: bool = False
    """Whether fields were added to ones that an earlier release outlined."""

    def __str__(self) -> str:
        text = f"{self.cells:,} cells in {self.measured:,} field{'s' * (self.measured != 1)}"
        text += f" ({self.reused:,} were already measured)" if self.reused else ""
        text += f"; {len(self.failed):,} more failed." if self.failed else "."
        return text + _MIXED * self.mixed


class Preview(NamedTuple):
    """What a run would make of a field. The recipe has its automatic values filled in."""

    images: Images
    masks: dict[str, Mask]
    recipe: Recipe


class Runner:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._store = catalog.store
        self._estimates = cache(lambda plate_id: Estimates(catalog, plate_id))

    def preview(self, field: FieldRecord, recipe: Recipe) -> Preview:
        sized = self._estimates(field.plate_id).sized(recipe)
        job = self._jobs(field.plate_id, sized, Calibration())(field)
        images = job.read()
        return Preview(images, job.segment(images), job.recipe)

    def check(self, recipe: Recipe) -> None:
        """Refuse settings that no field could be measured with, before they make anything stale."""
        if recipe == self._catalog.recipe:
            return
        for plate in self._catalog.plates():
            recipe.stack.spacing(_reachable(plate.source))
        columns_measured(recipe, self._catalog.optics.channels)

    def run(
        self,
        fields: Sequence[FieldRecord],
        progress: Progress,
        workers: int | None,
        scheduler: str | None = None,
    ) -> int:
        """Returns how many of the fields needed no work."""
        recipe, recipe_digest = self._catalog.recipe, self._catalog.recipe_digest
        progress("Looking at the plate", 0, 0)
        archived = {each.id for each in self._catalog.plates() if not each.source.root.exists()}
        tried = [f for f in fields if not (f.state == "failed" and f.plate_id in archived)]
        needed = [field for field in tried if not self._is_done(field)]
        prepared = cache(lambda plate_id: self._prepare(plate_id, recipe, workers))
        jobs = (prepared(field.plate_id)(field) for field in needed)
        reused = len(tried) - len(needed)
        with (
            closing(in_long_run(FieldJob.run, jobs, len(needed), workers, scheduler)) as outcomes,
            self._recording(recipe_digest) as record,
        ):
            for done, finished in enumerate(outcomes, reused + 1):
                record(finished)
                progress(_STEP, done, len(tried))
        return reused

    def has_outlines(self, field: FieldRecord) -> bool:
        return field.masks is not None and self._catalog.path(field, "masks").exists()

    def will_mix(self) -> bool:
        """Whether new outlines are about to join those of an earlier release."""
        recipe = self._catalog.recipe
        if recipe.given or recipe == recipe.for_this_release():
            return False
        return not all(self.has_outlines(f) for f in self._catalog.fields() if f.state != "failed")

    def report(self, reused: int, mixed: bool) -> RunReport:
        fields = self._catalog.fields()
        counts = [field.cells or 0 for field in fields if field.measured]
        failed = [field for field in fields if field.state == "failed"]
        return RunReport(len(counts), reused, sum(counts), failed, mixed)

    def _jobs(
        self, plate_id: int, recipe: Recipe, calibration: Calibration
    ) -> Callable[[FieldRecord], FieldJob]:
        folder, catalog = self._store.folder, self._catalog
        plate, types = catalog.source(plate_id), catalog.optics.pixel_types
        return lambda f: FieldJob(
            folder, f, plate, catalog.described(f), recipe, calibration, types
        )

    def _prepare(
        self, plate_id: int, recipe: Recipe, workers: int | None
    ) -> Callable[[FieldRecord], FieldJob]:
        plate = _reachable(self._catalog.source(plate_id))
        estimates = self._estimates(plate_id)
        sized, calibration = estimates.sized(recipe), Calibration(estimates.light(recipe, workers))

        def measure_controls() -> list[list[float]]:
            wells = controls_of(self._catalog, plate_id)[0]
            fields = scattered([f for f in self._catalog.fields(plate_id) if f.well in wells])
            jobs = map(self._jobs(plate_id, sized, calibration), fields[:_CONTROL_FIELDS])
            measured = in_parallel(FieldJob.cells, jobs, workers)
            return control_statistics([cells for _, cells in measured if cells], plate.name)

        if recipe.plate.normalise:
            made_from = self._controls_key(plate_id)
            controls = estimates.estimated("controls", made_from, measure_controls)
            calibration = replace(calibration, controls=controls)
        estimates.keep()
        return self._jobs(plate_id, sized, calibration)

    def _controls_key(self, plate_id: int) -> object:
        return sorted(controls_of(self._catalog, plate_id)[0]), self._catalog.recipe_digest

    def expire_normalised(self) -> None:
        """Fields that were normalised to other wells than today's controls become pending."""
        for plate in self._catalog.plates() if self._catalog.recipe.plate.normalise else ():
            if not self._estimates(plate.id).is_kept("controls", self._controls_key(plate.id)):
                with self._store.transaction() as database:
                    database.execute(
                        "UPDATE fields SET recipe = NULL WHERE plate_id = ?", [plate.id]
                    )

    def _is_done(self, field: FieldRecord) -> bool:
        stored = field.measured and all(self._catalog.path(field, r).exists() for r in _RESULTS)
        return stored and not self._catalog.has_changed(field)

    @contextmanager
    def _recording(self, recipe_digest: str) -> Iterator[Callable[[Finished], None]]:
        """A disk commits fewer times a second than workers finish fields, so they share commits.

        A kill in between loses no work: the next run finds those fields' files.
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
        with self._store.transaction() as database:
            for job, outcome in batch:
                field = job.record
                # If the masks were corrected meanwhile, this outcome is already out of date.
                recorded = database.execute(
                    """UPDATE fields SET files = ?, masks = ?, features = ?, cells = ?, quality = ?,
                    error = ?, recipe = ? WHERE id = ? AND given IS ? AND corrected IS ?""",
                    [*outcome, recipe_digest, field.id, field.given, field.corrected],
                ).rowcount
                replaced += [
                    self._catalog.path(field, result)
                    for result in (_RESULTS if recorded and not outcome.error else ())
                    if getattr(field, result) not in (None, getattr(outcome, result))
                ]
        for path in replaced:
            with suppress(OSError):  # Windows refuses while a window is reading it
                path.unlink()

    def sweep(self) -> None:
        """Delete the half-written files of runs that were killed."""
        for partial in self._store.folder.glob(f"*/*/.*{PARTIAL_SUFFIX}"):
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
