"""The posteriors of every cell of the screen, stored field by field."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from napari_cellpheno.classifiers.alignment import Alignment
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.progress import Progress, reported, silent
from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.models.alignment.aligner import aligned
from napari_cellpheno.project.models.model import Model, Prediction
from napari_cellpheno.project.models.shifts import refuse_shifts
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Cells, open_parquet, rows_of, write_parquet
from napari_cellpheno.project.storage.folder import field_path
from napari_cellpheno.project.storage.plate_files import CallFile, FieldCalls, PlateCalls, PlateFile
from napari_cellpheno.project.storage.records import FieldRecord

_MOST_FIELDS_PER_JOB = 32


@dataclass(frozen=True, eq=False)
class _Batch:
    """A job that classifies several fields, since on a cluster the model travels with each job.

    `fields` are as they will be once they are classified, and `alignments` are by plate id.
    """

    folder: Path
    model: Model
    fields: list[FieldRecord]
    alignments: dict[int, Alignment | None]

    def run(self) -> list[FieldCalls]:
        """Write each field's predictions, and return its calls."""
        calls = []
        names = [phenotype.name for phenotype in self.model.phenotypes]
        for field in self.fields:
            cells = Cells.read(field_path(self.folder, "features", field.id, field.features))
            X = aligned(cells.matrix(self.model.columns), self.alignments[field.plate_id])
            posteriors, unfamiliarity, _ = prediction = self.model.predict(X)
            calls.append(FieldCalls(prediction.calls, cells.on_border))
            rows = pa.FixedSizeListArray.from_arrays(posteriors.ravel(), len(names))
            columns = {"cell": cells.numbers, "probabilities": rows}
            if unfamiliarity is not None:
                columns["unfamiliarity"] = unfamiliarity
            write_parquet(
                field_path(self.folder, "predictions", field.id, field.predictions),
                pa.table(columns),
                phenotypes=names,
            )
        return calls


class Predictions:
    """One model's posteriors for the cells of a screen, with its plates aligned as they are now.

    They are read if this model has stored them under that alignment, and otherwise computed.
    Unless `gated`, a gate that restricts the classified cells is ignored.
    """

    def __init__(self, catalog: Catalog, model: Model, *, gated: bool = True) -> None:
        self._catalog = catalog
        self.model = model.for_project(catalog)
        if not gated:
            self.model = replace(self.model, gate=None)
        assert self.model.aligner
        self._aligner = self.model.aligner

    def of(self, field: FieldRecord) -> NDArray[np.float32]:
        """A field's posteriors, with a row for each cell and a column for each phenotype.

        The rows of cells that a gate keeps from being classified are NaN.
        """
        prediction = self.prediction(field)
        return prediction.blanked(prediction.posteriors)

    def prediction(self, field: FieldRecord) -> Prediction:
        """A field's posteriors, and how unlike the labelled cells each of its cells is."""
        stored = None if self.model.gate else self._stored(field)
        return stored or self.with_cells(field)[1]

    def with_cells(self, field: FieldRecord) -> tuple[Cells, Prediction]:
        """A field's cells and prediction. Features are read only if they are needed."""
        stored = self._stored(field)
        cells = self._catalog.cells(field, features=bool(self.model.gate) or stored is None)
        if stored is None:
            return cells, self.model.classify(cells)
        # Every cell's prediction is stored, so that changing the gate classifies nothing again.
        return cells, stored._replace(outside=self.model.outside(cells))

    def digest(self, field: FieldRecord) -> str:
        """The digest of all that a field's prediction is made from."""
        alignment = self._aligner.digest(field.plate_id)
        return digest(self.model.digest, field.features, *filter(None, [alignment]))

    def call_file(self, plate_id: int) -> CallFile:
        """The file that gathers a plate's calls."""
        name = f"{plate_id}-{'final' if self.model.final else 'live'}.npz"
        key = digest(self.model.digest, self._aligner.digest(plate_id))
        file = PlateFile(self._catalog.folder / "models" / "calls" / name, key)
        return CallFile(file, len(self.model.phenotypes))

    def prepare(self, progress: Progress = silent) -> None:
        """Align every plate, and refuse if that needs a choice that the user has not made."""
        refuse_shifts(self.model, progress)

    def _classified(self, field: FieldRecord) -> FieldRecord:
        """The field's record as it is once this model has classified it."""
        return field._replace(predictions=self.digest(field))

    def _stored(self, field: FieldRecord) -> Prediction | None:
        """This model's stored prediction; None if its file is missing or damaged."""
        path = self._catalog.path(self._classified(field), "predictions")
        with suppress(CellphenoError), open_parquet(path) as file:
            table = file.read(["probabilities", "unfamiliarity"], use_threads=False)
            posteriors = rows_of(table, "probabilities", len(self.model.phenotypes))
            unfamiliarity = table["unfamiliarity"].to_numpy() if self.model.unfamiliar else None
            # Files of format 1 have no checksums, but damage spoils a row's sum.
            if len(posteriors) == field.cells and _are_probabilities(posteriors):
                return Prediction(posteriors, unfamiliarity)
        return None

    def store(
        self,
        fields: Sequence[FieldRecord],
        progress: Progress,
        workers: int | None,
        scheduler: str | None = None,
    ) -> None:
        """Classify those of the fields that have no sound prediction of this model yet."""
        self.prepare(progress)
        checked = reported(fields, "Checking earlier results", progress)
        needed = {field.id: field for field in checked if not self._is_stored(field)}
        done = len(fields) - len(needed)
        progress("Classifying", done, len(fields))
        jobs = self._batches(list(needed.values()))
        gather = self._gatherer(needed.values())
        with closing(in_parallel(_Batch.run, jobs, workers, scheduler)) as finished:
            for job, calls in finished:
                self._record([(needed[field.id], field) for field in job.fields])
                for field, of_field in zip(job.fields, calls, strict=True):
                    gather(field, of_field)
                done += len(job.fields)
                progress("Classifying", done, len(fields))

    def _gatherer(self, fields: Iterable[FieldRecord]) -> Callable[[FieldRecord, FieldCalls], None]:
        """A function that takes these fields' calls, and files a plate's once it has them all."""
        expected = Counter(field.plate_id for field in fields)
        by_plate: dict[int, PlateCalls] = defaultdict(dict)

        def gather(field: FieldRecord, calls: FieldCalls) -> None:
            by_plate[field.plate_id][field.id, field.features] = calls
            if len(by_plate[field.plate_id]) == expected[field.plate_id]:
                file = self.call_file(field.plate_id)
                file.write(file.read() | by_plate.pop(field.plate_id))

        return gather

    def _batches(self, fields: Sequence[FieldRecord]) -> Iterator[_Batch]:
        size = min(1 + len(fields) // 16, _MOST_FIELDS_PER_JOB)
        model = replace(self.model, aligner=None)  # a database does not travel
        for start in range(0, len(fields), size):
            batch = list(map(self._classified, fields[start : start + size]))
            alignments = {each.plate_id: self._aligner.alignment(each.plate_id) for each in batch}
            yield _Batch(self._catalog.folder, model, batch, alignments)

    def _is_stored(self, field: FieldRecord) -> bool:
        return field == self._classified(field) and self._stored(field) is not None

    def _record(self, batch: list[tuple[FieldRecord, FieldRecord]]) -> None:
        """Record new predictions, from pairs of old and new records, and delete the old files."""
        self._catalog.field_table.set_predictions(new for _, new in batch)
        for old, new in batch:
            if old.predictions not in (None, new.predictions):
                with suppress(OSError):
                    self._catalog.path(old, "predictions").unlink()


def _are_probabilities(rows: NDArray[np.float32]) -> bool:
    """Whether no value is negative, and each row sums to 1."""
    with np.errstate(all="ignore"):
        return bool((rows >= 0).all() and (abs(rows.sum(axis=1) - 1) < 1e-4).all())
