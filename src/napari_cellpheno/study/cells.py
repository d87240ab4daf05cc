"""The labelled cells that a study is made on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.classifiers.folds import encode, stratified_sample

MAX_FEATURES = 8000


@dataclass(frozen=True, eq=False)
class StudyCells:
    """The labelled cells that a study compares classifiers on.

    Attributes
    ----------
    source : str
        What the cells came from, for titles and messages.
    X : (cells, features) array
        Raw features.
    y : (cells,) array of str
        Each cell's phenotype.
    columns : tuple of str
        The names of the features.
    identities : DataFrame
        Columns that tell a person which cell a row is. A study's lists of cells keep its index.
    wells, fields : (cells,) arrays or None
        Each cell's well and field, named uniquely across plates. The time points of a site are
        one field.
    notes : tuple of str
        What the reader of the study should know about these cells.
    plates, times : (cells,) arrays or None
        Each cell's plate and time point.
    """

    source: str
    X: Array
    y: Array
    columns: tuple[str, ...]
    identities: pd.DataFrame
    wells: Array | None = None
    fields: Array | None = None
    notes: tuple[str, ...] = ()
    plates: Array | None = None
    times: Array | None = None

    def sampled(self, limit: int) -> Self:
        """About `limit` of the cells, the same ones every time."""
        if len(self.y) <= limit:
            return self
        order = np.random.default_rng(0).permutation(len(self.y))
        rows = np.sort(order[stratified_sample(encode(self.y)[order], limit)])
        note = f"A sample of {len(rows):,} of the {len(self.y):,} labelled cells was studied."
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            identities=self.identities.iloc[rows],
            wells=None if self.wells is None else self.wells[rows],
            fields=None if self.fields is None else self.fields[rows],
            plates=None if self.plates is None else self.plates[rows],
            times=None if self.times is None else self.times[rows],
            notes=(*self.notes, note),
        )

    def listed(self, **columns: object) -> pd.DataFrame:
        """Every cell's identity and phenotype, and then more columns."""
        return self.identities.assign(phenotype=self.y, **columns)  # type: ignore[arg-type]
