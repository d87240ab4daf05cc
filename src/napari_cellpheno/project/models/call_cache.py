"""Every cell's call, kept in memory (seven bytes each) so that a new threshold reads no file."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeAlias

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
    """The calls of one field's cells, and which of the cells its edge cuts."""

    calls: Calls
    on_border: NDArray[np.bool_]

    def counts(self, settings: ResultSettings) -> NDArray[np.intp]:
        """How many cells have each phenotype and, last, are unsure."""
        return self.calls.counts(settings.min_confidence, ~self.on_border | settings.border_cells)


_ByField: TypeAlias = dict[int, tuple[object, FieldCalls]]
"""By a field's id, with what they were made from."""


class CallCache:
    """The calls of the latest live model and the latest final one, by field.

    Both are kept, since the heatmap can follow the one while results come from the other.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._by_role: dict[bool, tuple[str, _ByField]] = {}
        self._lock = threading.Lock()

    def reader(self, model: Model) -> Callable[[FieldRecord], FieldCalls]:
        """A function that gives a field's calls, reading the field only the first time."""
        return partial(_read, Predictions(self._catalog, model), self._known_of(model))

    def of(
        self, model: Model, fields: Sequence[FieldRecord], progress: Progress
    ) -> dict[int, FieldCalls]:
        """The calls of many fields, by field id. What a cancelled job had read is kept."""
        known = self._known_of(model)
        predictions = Predictions(self._catalog, model)
        predictions.prepare(progress)
        read = partial(_read, predictions, known)
        needed = [field for field in fields if not _is_known(predictions, known, field)]
        jobs = (needed[n : n + _FIELDS_PER_JOB] for n in range(0, len(needed), _FIELDS_PER_JOB))
        done = len(fields) - len(needed)
        with closing(in_parallel(lambda batch: list(map(read, batch)), jobs, None)) as finished:
            for batch, _ in finished:
                done += len(batch)
                progress("Counting cells", done, len(fields))
        return {field.id: read(field) for field in fields}

    def _known_of(self, model: Model) -> _ByField:
        with self._lock:
            digest, known = self._by_role.get(model.final, ("", {}))
            if digest != model.digest:
                known = {}
                self._by_role[model.final] = model.digest, known
            return known


def _source(predictions: Predictions, field: FieldRecord) -> object:
    return predictions.digest(field), predictions.model.gate


def _is_known(predictions: Predictions, known: _ByField, field: FieldRecord) -> bool:
    return field.id in known and known[field.id][0] == _source(predictions, field)


def _read(predictions: Predictions, known: _ByField, field: FieldRecord) -> FieldCalls:
    """A field's calls, which are added to the known ones."""
    if _is_known(predictions, known, field):
        return known[field.id][1]
    cells, prediction = predictions.with_cells(field)
    calls = FieldCalls(prediction.calls, cells.on_border)
    known[field.id] = _source(predictions, field), calls
    return calls
