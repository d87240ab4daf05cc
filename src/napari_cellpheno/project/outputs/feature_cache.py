"""The few features that readouts ask for, kept in memory and on disk (five bytes a cell)."""

import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.plate_files import PlateFile
from napari_cellpheno.project.storage.records import FieldRecord

_FEATURES_KEPT = 4
_FILES_KEPT = 16  # for each plate
_FIELDS_PER_JOB = 16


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
        if kept and all(name in kept.values for name in features):
            return kept
        cells = self._catalog.cells(field, features=bool(features))
        return self._keep(field, cells.named(features), cells.on_border.copy())

    def fill(
        self, fields: Sequence[FieldRecord], features: Sequence[str], progress: Progress
    ) -> None:
        """Read many fields: from their plates' files if those have them, or else into those."""
        for plate_id in dict.fromkeys(f.plate_id for f in fields if not self.has(f, features)):
            self._load(plate_id, features)
        needed = [field for field in fields if not self.has(field, features)]
        jobs = (needed[n : n + _FIELDS_PER_JOB] for n in range(0, len(needed), _FIELDS_PER_JOB))
        done = 0
        with closing(
            in_parallel(lambda job: [self.of(f, features) for f in job], jobs, None)
        ) as read:
            for job, _ in read:
                done += len(job)
                progress("Reading cells", done, len(needed))
        for plate_id in {field.plate_id for field in needed}:
            self._save(plate_id, features)

    def _file(self, plate_id: int, feature: str) -> PlateFile:
        name = f"{plate_id}-{digest(feature)}.npz"
        return PlateFile(self._catalog.folder / "models" / "readouts" / name, feature)

    def _load(self, plate_id: int, features: Sequence[str]) -> None:
        stored = {name: self._file(plate_id, name).read() for name in features}
        for field in self._catalog.fields(plate_id) if stored else ():
            key = field.id, field.features
            if all(key in each for each in stored.values()):
                values = {name: each[key][1] for name, each in stored.items()}
                self._keep(field, values, stored[features[0]][key][0])

    def _save(self, plate_id: int, features: Sequence[str]) -> None:
        known = (field for field in self._catalog.fields(plate_id) if self.has(field, features))
        read = {(field.id, field.features): self.of(field, features) for field in known}
        for name in features:
            file = self._file(plate_id, name)
            file.write({key: (each.on_border, each.values[name]) for key, each in read.items()})
            with suppress(OSError):
                files = file.path.parent.glob(f"{plate_id}-*.npz")
                by_age = sorted(files, key=lambda path: path.stat().st_mtime)
                for path in by_age[: -max(_FILES_KEPT, len(features))]:
                    path.unlink()

    def _keep(
        self,
        field: FieldRecord,
        values: dict[str, NDArray[np.float32]],
        on_border: NDArray[np.bool_],
    ) -> FieldFeatures:
        earlier = kept.values if (kept := self._kept(field)) else {}
        read = FieldFeatures(dict(list(earlier.items())[-_FEATURES_KEPT:]) | values, on_border)
        with self._lock:
            self._by_field[field.id] = field.features, read
        return read

    def _kept(self, field: FieldRecord) -> FieldFeatures | None:
        with self._lock:
            made_from, kept = self._by_field.get(field.id, (None, None))
        return kept if made_from == field.features else None
