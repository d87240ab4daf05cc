"""The few features that readouts ask for, kept in memory (four bytes a cell) by field."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord

_FEATURES_KEPT = 4


class FieldFeatures(NamedTuple):
    """Some features of one field's cells, by name, and which of the cells its edge cuts."""

    values: dict[str, NDArray[np.float32]]
    on_border: NDArray[np.bool_]


class FeatureCache:
    """The features that were last asked for, so that a new setting reads no file."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._by_field: dict[int, tuple[str | None, FieldFeatures]] = {}
        self._lock = threading.Lock()

    def has(self, field: FieldRecord, features: Sequence[str]) -> bool:
        """Whether `of` would read no file."""
        kept = self._kept(field)
        return kept is not None and all(name in kept.values for name in features)

    def of(self, field: FieldRecord, features: Sequence[str]) -> FieldFeatures:
        """At least those features of a field. Its other columns are dropped once it is read."""
        kept = self._kept(field)
        earlier = kept.values if kept else {}
        if kept and all(name in earlier for name in features):
            return kept
        cells = self._catalog.cells(field, features=bool(features))
        values = dict(list(earlier.items())[-_FEATURES_KEPT:])
        values |= cells.named(features)
        read = FieldFeatures(values, cells.on_border.copy())
        with self._lock:
            self._by_field[field.id] = field.features, read
        return read

    def _kept(self, field: FieldRecord) -> FieldFeatures | None:
        with self._lock:
            digest, kept = self._by_field.get(field.id, (None, None))
        return kept if digest == field.features else None
