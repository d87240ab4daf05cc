"""Segmenting and measuring whichever fields need it, and recording each as it finishes."""

import json
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

from napari_cellpheno import segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import PARTIAL_SUFFIX
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.adding import sample_fields
from napari_cellpheno.project.catalog import Catalog
from napari_cellpheno.project.measuring import FieldJob, Outcome
from napari_cellpheno.project.parallel import in_parallel
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.records import FieldRecord, Result
from napari_cellpheno.project.stamps import stamp

_CALIBRATION_FIELDS = 8
_ABANDONED_AFTER_S = 3600
_RESULTS: tuple[Result, ...] = ("masks", "features")
_STEP = "Segmenting and measuring"


@dataclass(frozen=True)
class RunReport:
    """The state of the whole project after a run. A failed field has no count of cells."""

    measured: int
    reused: int
    cells: int
    failed: list[FieldRecord]

    def __str__(self) -> str:
        text = f"{self.cells:,} cells in {self.measured:,} fields"
        text += f" ({self.reused:,} were already measured)" if self.reused else ""
        return text + (f"; {len(self.failed):,} more failed." if self.failed else ".")


class Runner:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._store = catalog.store
        self._calibrations: dict[tuple[int, str], dict[str, object]] = {}

    def run(self, fields: Sequence[FieldRecord], workers: int | None, progress: Progress) -> int:
        """Returns how many of the fields needed no work."""
        recipe, recipe_stamp = self._catalog.recipe, self._catalog.recipe_stamp
        progress("Looking at the plate", 0, 0)
        needed = [field for field in fields if not self._is_done(field)]
        recipes = {}
        for plate_id in {field.plate_id for field in needed}:
            if not (plate := self._catalog.source(plate_id)).root.exists():
                raise CellphenoError(
                    f"The images of {plate.name} are no longer in {plate.root}. Connect their "
                    "drive, or add the plate again from where it is now: its labels will follow."
                )
            recipes[plate_id] = self.calibrated(plate_id, recipe, remember=True)
        jobs = (self.job(field, recipes[field.plate_id]) for field in needed)
        reused = len(fields) - len(needed)
        progress(_STEP, reused, len(fields))
        with closing(in_parallel(FieldJob.run, jobs, workers)) as outcomes:
            for done, (job, outcome) in enumerate(outcomes, reused + 1):
                self._record(job.record, outcome, recipe_stamp)
                progress(_STEP, done, len(fields))
        return reused

    def report(self, reused: int) -> RunReport:
        fields = self._catalog.fields()
        counts = [field.cells or 0 for field in fields if field.measured]
        failed = [field for field in fields if field.state == "failed"]
        return RunReport(len(counts), reused, sum(counts), failed)

    def job(self, field: FieldRecord, recipe: Recipe) -> FieldJob:
        plate, described = self._catalog.source(field.plate_id), self._catalog.described(field)
        return FieldJob(self._store.folder, field, plate, described, recipe)

    def calibrated(self, plate_id: int, recipe: Recipe, *, remember: bool = False) -> Recipe:
        """The recipe with its automatic values filled in. More wells do not change them."""
        if recipe.given:
            return recipe
        key = stamp(recipe.nuclei_channel, recipe.nuclei.model_dump(), recipe.segmentation_version)
        [(stored,)] = self._store.rows("SELECT calibration FROM plates WHERE id = ?", [plate_id])
        if stored and (found := json.loads(stored))["from"] == key:
            self._calibrations[plate_id, key] = found["nuclei"]
        if (plate_id, key) not in self._calibrations:
            samples = sample_fields(self._catalog.whole_plate(plate_id), _CALIBRATION_FIELDS)
            dna = [images[recipe.nuclei_channel] for _, images in samples]
            nuclei = segmentation.calibrate(dna, recipe.nuclei)
            self._calibrations[plate_id, key] = nuclei.model_dump()
        values = self._calibrations[plate_id, key]
        if remember:
            with self._store.transaction() as database:
                calibration = json.dumps({"from": key, "nuclei": values})
                query = "UPDATE plates SET calibration = ? WHERE id = ?"
                database.execute(query, [calibration, plate_id])
        return recipe.with_settings(**values)

    def _is_done(self, field: FieldRecord) -> bool:
        stored = field.measured and all(self._catalog.path(field, r).exists() for r in _RESULTS)
        return stored and not self._catalog.has_changed(field)

    def _record(self, field: FieldRecord, outcome: Outcome, recipe_stamp: str) -> None:
        with self._store.transaction() as database:
            # If the masks were corrected meanwhile, this outcome is already out of date.
            recorded = database.execute(
                """UPDATE fields SET files = ?, masks = ?, features = ?, cells = ?, error = ?,
                recipe = ? WHERE id = ? AND given IS ?""",
                [*outcome, recipe_stamp, field.id, field.given],
            ).rowcount
        for result in _RESULTS:
            if recorded and getattr(field, result) not in (None, getattr(outcome, result)):
                with suppress(OSError):  # Windows refuses while a window is reading it
                    self._catalog.path(field, result).unlink()

    def sweep(self) -> None:
        """Delete the half-written files of runs that were killed."""
        for partial in self._store.folder.glob(f"*/*/.*{PARTIAL_SUFFIX}"):
            with suppress(OSError):
                if time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_S:
                    partial.unlink()
