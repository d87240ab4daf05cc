"""A few values of all a plate's cells in one file, so that results need not open each field's.

Such a file only saves time. One that is missing, damaged or out of date is passed over.
"""

import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.files import WriteError, replacing
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.calls import Calls


class FieldCalls(NamedTuple):
    """The calls of one field's cells, and which of the cells its edge cuts."""

    calls: Calls
    on_border: NDArray[np.bool_]

    def counts(self, settings: ResultSettings) -> NDArray[np.intp]:
        """How many cells have each phenotype and, last, are unsure."""
        return self.calls.counts(settings.min_confidence, ~self.on_border | settings.border_cells)


FieldKey: TypeAlias = tuple[int, str | None]
"""A field's id, and the digest of its features."""

PlateCalls: TypeAlias = dict[FieldKey, FieldCalls]
Columns: TypeAlias = Sequence[NDArray[Any]]


@dataclass(frozen=True)
class PlateFile:
    """A file of columns with a row for each cell. `key` says what they hold."""

    path: Path
    key: str

    def read(self) -> dict[FieldKey, Columns]:
        """The stored columns, by field."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
            self.path.open("rb") as file,
            np.load(file, allow_pickle=False) as stored,
        ):
            if stored["key"] == self.key:
                columns = [stored[f"arr_{n}"] for n in range(stored["columns"])]
                fields = zip(stored["ids"].tolist(), stored["features"].tolist(), strict=True)
                ends = zip(fields, pairwise(stored["starts"].tolist()), strict=True)
                return {field: [each[a:b] for each in columns] for field, (a, b) in ends}
        return {}

    def write(self, by_field: Mapping[FieldKey, Columns]) -> None:
        """Replace the stored columns. A project that cannot be written to does without."""
        if not by_field:
            return
        ids, features = zip(*by_field, strict=True)
        columns = [np.concatenate(parts) for parts in zip(*by_field.values(), strict=True)]
        starts = np.cumsum([0, *(len(each[0]) for each in by_field.values())])
        index: dict[str, Any] = {"ids": ids, "features": features, "starts": starts}
        with suppress(WriteError), replacing(self.path) as partial, partial.open("wb") as file:
            np.savez(
                file, *columns, allow_pickle=False, key=self.key, columns=len(columns), **index
            )


@dataclass(frozen=True)
class CallFile:
    """A `PlateFile` of calls among so many `phenotypes`, which no gate has restricted."""

    file: PlateFile
    phenotypes: int

    def read(self) -> PlateCalls:
        return {
            field: FieldCalls(Calls(best, confidence, self.phenotypes, *unfamiliar), on_border)
            for field, (on_border, best, confidence, *unfamiliar) in self.file.read().items()
        }

    def write(self, by_field: PlateCalls) -> None:
        def columns(calls: Calls, on_border: NDArray[np.bool_]) -> Columns:
            arrays = on_border, calls.best, calls.confidence, calls.unfamiliar
            return [each for each in arrays if each is not None]

        self.file.write({field: columns(*calls) for field, calls in by_field.items()})
