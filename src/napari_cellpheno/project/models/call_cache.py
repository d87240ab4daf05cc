"""Every cell's call, kept in memory (seven bytes each) so that a new threshold reads no file."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TypeAlias

from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.predictions import Predictions
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.plate_files import FieldCalls, PlateCalls
from napari_cellpheno.project.storage.records import FieldRecord

_FIELDS_PER_JOB = 16


_ByPlate: TypeAlias = dict[int, tuple[object, PlateCalls]]
"""By a plate's id, with what they were made from."""


class CallCache:
    """The calls of the latest live model and the latest final one, by field.

    Both are kept, since the heatmap can follow the one while results come from the other.
    Unless `gated`, no call is marked as outside a gate, for which every feature file is read.
    """

    def __init__(self, catalog: Catalog, *, gated: bool = True) -> None:
        self._gated = gated
        self._catalog = catalog
        self._by_role: dict[bool, tuple[str, _ByPlate]] = {}
        self._lock = threading.Lock()

    def reader(self, model: Model) -> Callable[[FieldRecord], FieldCalls]:
        """A function that gives a field's calls, reading the field only the first time."""
        return _Reader(
            Predictions(self._catalog, model, gated=self._gated), self._known_of(model)
        ).read

    def of(
        self, model: Model, fields: Sequence[FieldRecord], progress: Progress
    ) -> dict[int, FieldCalls]:
        """The calls of many fields, by field id. What a cancelled job had read is kept."""
        predictions = Predictions(self._catalog, model, gated=self._gated)
        predictions.prepare(progress)
        reader = _Reader(predictions, self._known_of(model))
        read = reader.read
        needed = [field for field in fields if not reader.knows(field)]
        jobs = (needed[n : n + _FIELDS_PER_JOB] for n in range(0, len(needed), _FIELDS_PER_JOB))
        done = len(fields) - len(needed)
        with closing(in_parallel(lambda batch: list(map(read, batch)), jobs, None)) as finished:
            for batch, _ in finished:
                done += len(batch)
                progress("Counting cells", done, len(fields))
        for plate_id in {field.plate_id for field in needed} if not predictions.model.gate else ():
            predictions.call_file(plate_id).write(reader.current(self._catalog.fields(plate_id)))
        return {field.id: read(field) for field in fields}

    def _known_of(self, model: Model) -> _ByPlate:
        with self._lock:
            digest, known = self._by_role.get(model.final, ("", {}))
            if digest != model.digest:
                known = {}
                self._by_role[model.final] = model.digest, known
            return known


class _Reader:
    """Takes a field's calls from memory, or else from its plate's file, or else from its own."""

    def __init__(self, predictions: Predictions, known: _ByPlate) -> None:
        self._predictions = predictions
        self._known = known
        self._checked: dict[int, PlateCalls] = {}

    def knows(self, field: FieldRecord) -> bool:
        return (field.id, field.features) in self._of_plate(field.plate_id)

    def read(self, field: FieldRecord) -> FieldCalls:
        of_plate = self._of_plate(field.plate_id)
        if (calls := of_plate.get((field.id, field.features))) is None:
            cells, prediction = self._predictions.with_cells(field)
            calls = FieldCalls(prediction.calls, cells.on_border)
            of_plate[field.id, field.features] = calls
        return calls

    def current(self, fields: Sequence[FieldRecord]) -> PlateCalls:
        """The calls that are known of those fields, as they are measured now."""
        return {(f.id, f.features): self.read(f) for f in fields if self.knows(f)}

    def _of_plate(self, plate_id: int) -> PlateCalls:
        if plate_id not in self._checked:
            file, gate = self._predictions.call_file(plate_id), self._predictions.model.gate
            source, calls = self._known.get(plate_id, (None, {}))
            if source != (file, gate):
                calls = {} if gate else file.read()
                self._known[plate_id] = (file, gate), calls
            self._checked[plate_id] = calls
        return self._checked[plate_id]
