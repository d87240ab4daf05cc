"""The posteriors of every cell of the screen, stored field by field."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Cells, reading, rows_of, write_parquet
from napari_cellpheno.project.storage.folder import field_path
from napari_cellpheno.project.storage.records import FieldRecord

_MOST_FIELDS_PER_JOB = 32


def _with_digest(field: FieldRecord, model: Model) -> FieldRecord:
    """The field's record as it is once this model has classified it."""
    return field._replace(predictions=digest(model.digest, field.features))


@dataclass(frozen=True, eq=False)
class _Batch:
    """A job that classifies several fields, since on a cluster the model travels with each job."""

    folder: Path
    model: Model
    fields: list[FieldRecord]

    def run(self) -> list[FieldRecord]:
        """Write each field's posteriors, and return the fields' new records."""
        updated = [_with_digest(field, self.model) for field in self.fields]
        names = [phenotype.name for phenotype in self.model.phenotypes]
        for field in updated:
            cells = Cells.read(field_path(self.folder, "features", field.id, field.features))
            rows = pa.FixedSizeListArray.from_arrays(
                self.model.probabilities(cells).ravel(), len(names)
            )
            write_parquet(
                field_path(self.folder, "predictions", field.id, field.predictions),
                pa.table({"cell": cells.numbers, "probabilities": rows}),
                phenotypes=names,
            )
        return updated


class Predictions:
    """One model's posteriors for the cells of a screen.

    They are read if this model has stored them, and otherwise computed.
    """

    def __init__(self, catalog: Catalog, model: Model) -> None:
        self._catalog = catalog
        self.model = model

    def of(self, field: FieldRecord) -> NDArray[np.float32]:
        """A field's posteriors, with a row for each cell and a column for each phenotype."""
        stored = self._stored(field)
        return self.model.probabilities(self._catalog.cells(field)) if stored is None else stored

    def with_cells(self, field: FieldRecord) -> tuple[Cells, NDArray[np.float32]]:
        """A field's cells and posteriors. Features are read only if they have to be classified."""
        stored = self._stored(field)
        cells = self._catalog.cells(field, features=stored is None)
        if stored is None:
            return cells, self.model.probabilities(cells)
        return cells, stored

    def _stored(self, field: FieldRecord) -> NDArray[np.float32] | None:
        path = self._catalog.path(_with_digest(field, self.model), "predictions")
        if not path.exists():
            return None
        with reading(path), pq.ParquetFile(path) as file:
            table = file.read(["probabilities"], use_threads=False)
            return rows_of(table, "probabilities", len(self.model.phenotypes))

    def store(
        self,
        fields: Sequence[FieldRecord],
        progress: Progress,
        workers: int | None,
        scheduler: str | None = None,
    ) -> None:
        """Classify those of the fields that this model has not classified yet."""
        needed = [field for field in fields if not self._is_stored(field)]
        done = len(fields) - len(needed)
        size = min(1 + len(needed) // 16, _MOST_FIELDS_PER_JOB)
        batches = (needed[start : start + size] for start in range(0, len(needed), size))
        jobs = (_Batch(self._catalog.folder, self.model, batch) for batch in batches)
        progress("Classifying", done, len(fields))
        with closing(in_parallel(_Batch.run, jobs, workers, scheduler)) as finished:
            for job, updated in finished:
                self._record(list(zip(job.fields, updated, strict=True)))
                done += len(updated)
                progress("Classifying", done, len(fields))

    def _is_stored(self, field: FieldRecord) -> bool:
        return (
            field == _with_digest(field, self.model)
            and self._catalog.path(field, "predictions").exists()
        )

    def _record(self, batch: list[tuple[FieldRecord, FieldRecord]]) -> None:
        """Record new predictions, from pairs of old and new records, and delete the old files."""
        self._catalog.field_table.set_predictions(new for _, new in batch)
        for old, new in batch:
            if old.predictions not in (None, new.predictions):
                with suppress(OSError):
                    self._catalog.path(old, "predictions").unlink()
