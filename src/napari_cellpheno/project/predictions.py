"""The posteriors of every cell of the screen, stored field by field."""

from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from napari_cellpheno.progress import Progress
from napari_cellpheno.project.catalog import Catalog
from napari_cellpheno.project.cells import reading, rows_of, write_parquet
from napari_cellpheno.project.model import Model
from napari_cellpheno.project.parallel import in_parallel
from napari_cellpheno.project.records import FieldRecord
from napari_cellpheno.project.stamps import stamp

_FIELDS_PER_COMMIT = 32


class Predictions:
    """One model's view of the screen. What another model stored is never returned."""

    def __init__(self, catalog: Catalog, model: Model) -> None:
        self._catalog = catalog
        self.model = model

    def of(self, field: FieldRecord) -> NDArray[np.float32]:
        """A row for each cell and a column for each of the model's phenotypes."""
        path = self._catalog.path(self._stamped(field), "predictions")
        if not path.exists():
            return self.model.probabilities(self._catalog.cells(field))
        with reading(path), pq.ParquetFile(path) as file:
            table = file.read(["probabilities"], use_threads=False)
            return rows_of(table, "probabilities", len(self.model.phenotypes))

    def store(self, fields: Sequence[FieldRecord], workers: int | None, progress: Progress) -> None:
        """Classify those of the fields that this model has not classified yet."""
        needed = [field for field in fields if not self._is_stored(field)]
        done = len(fields) - len(needed)
        progress("Classifying", done, len(fields))
        with closing(in_parallel(self._write, needed, workers)) as written:
            while batch := list(islice(written, _FIELDS_PER_COMMIT)):
                self._record(batch)
                done += len(batch)
                progress("Classifying", done, len(fields))

    def _stamped(self, field: FieldRecord) -> FieldRecord:
        return field._replace(predictions=stamp(self.model.stamp, field.features))

    def _is_stored(self, field: FieldRecord) -> bool:
        return field == self._stamped(field) and self._catalog.path(field, "predictions").exists()

    def _write(self, field: FieldRecord) -> FieldRecord:
        cells = self._catalog.cells(field)
        flat = self.model.probabilities(cells).ravel()
        rows = pa.FixedSizeListArray.from_arrays(flat, len(self.model.phenotypes))
        stamped = self._stamped(field)
        write_parquet(
            self._catalog.path(stamped, "predictions"),
            pa.table({"cell": cells.numbers, "probabilities": rows}),
            phenotypes=[phenotype.name for phenotype in self.model.phenotypes],
        )
        return stamped

    def _record(self, batch: list[tuple[FieldRecord, FieldRecord]]) -> None:
        with self._catalog.store.transaction() as database:
            database.executemany(
                "UPDATE fields SET predictions = ? WHERE id = ?",
                [(new.predictions, new.id) for _, new in batch],
            )
        for old, new in batch:
            if old.predictions not in (None, new.predictions):
                with suppress(OSError):
                    self._catalog.path(old, "predictions").unlink()
