"""A plate's calls in one file, so that results need not open two files for every field.

The file only saves time. One that is missing, damaged or of another model is passed over.
"""

import zipfile
from collections.abc import Mapping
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


PlateCalls: TypeAlias = dict[tuple[int, str | None], FieldCalls]
"""By a field's id and the digest of its features."""


@dataclass(frozen=True)
class CallFile:
    """The file of a plate's calls. `key` is the digest of the model and the plate's alignment."""

    path: Path
    key: str

    def read(self) -> PlateCalls:
        """The stored calls, which no gate has restricted."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
            self.path.open("rb") as file,
            np.load(file, allow_pickle=False) as stored,
        ):
            if stored["key"] == self.key:
                return _by_field(stored)
        return {}

    def write(self, by_field: PlateCalls) -> None:
        """Replace the stored calls. A project that cannot be written to does without."""
        if not by_field:
            return
        ids, features = zip(*by_field, strict=True)
        calls, on_border = zip(*by_field.values(), strict=True)
        arrays: dict[str, Any] = {
            "ids": ids,
            "features": features,
            "starts": np.cumsum([0, *map(len, on_border)]),
            "phenotypes": calls[0].phenotypes,
            "on_border": np.concatenate(on_border),
        }
        for name in ("best", "confidence", "unfamiliar"):
            if getattr(calls[0], name) is not None:
                arrays[name] = np.concatenate([getattr(each, name) for each in calls])
        with suppress(WriteError), replacing(self.path) as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, key=self.key, **arrays)


def _by_field(stored: Mapping[str, NDArray[Any]]) -> PlateCalls:
    best, confidence, on_border = stored["best"], stored["confidence"], stored["on_border"]
    phenotypes, unfamiliar = int(stored["phenotypes"]), stored.get("unfamiliar")

    def of(rows: slice) -> FieldCalls:
        flags = None if unfamiliar is None else unfamiliar[rows]
        return FieldCalls(Calls(best[rows], confidence[rows], phenotypes, flags), on_border[rows])

    fields = zip(stored["ids"].tolist(), stored["features"].tolist(), strict=True)
    rows = (slice(*ends) for ends in pairwise(stored["starts"].tolist()))
    return dict(zip(fields, map(of, rows), strict=True))
