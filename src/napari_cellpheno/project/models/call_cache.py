"""Every cell's call, kept in memory (six bytes each) so that a new threshold reads no file."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.predictions import Predictions
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.calls import Calls

_FIELDS_PER_JOB = 16


class FieldCalls(NamedTuple):
    """One field's cells."""

    calls: Calls
    on_border: NDArray[np.bool_]

    def counts(self, settings: ResultSettings) -> NDArray[np.intp]:
        return self.calls.counts(settings.min_confidence, ~self.on_border | settings.border_cells)


class CallCache:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._digest = ""
        self._known: dict[tuple[int, str | None], FieldCalls] = {}
        self._lock = threading.Lock()

    def reader(self, model: Model) -> Callable[[FieldRecord], FieldCalls]:
        """It reads a field only the first time that it is asked for it."""
        known, predictions = self._known_of(model), Predictions(self._catalog, model)

        def read(field: FieldRecord) -> FieldCalls:
            if (key := (field.id, field.features)) not in known:
                cells, posteriors = predictions.with_cells(field)
                known[key] = FieldCalls(Calls.of(posteriors), cells.on_border)
            return known[key]

        return read

    def of(
        self, model: Model, fields: Sequence[FieldRecord], progress: Progress
    ) -> dict[int, FieldCalls]:
        """By field id. What a cancelled job had read is kept."""
        known, read = self._known_of(model), self.reader(model)
        needed = [field for field in fields if (field.id, field.features) not in known]
        jobs = (needed[n : n + _FIELDS_PER_JOB] for n in range(0, len(needed), _FIELDS_PER_JOB))
        done = len(fields) - len(needed)
        with closing(in_parallel(lambda batch: list(map(read, batch)), jobs, None)) as finished:
            for batch, _ in finished:
                progress("Counting cells", done := done + len(batch), len(fields))
        return {field.id: read(field) for field in fields}

    def _known_of(self, model: Model) -> dict[tuple[int, str | None], FieldCalls]:
        with self._lock:
            if self._digest != model.digest:
                self._digest, self._known = model.digest, {}
            return self._known
