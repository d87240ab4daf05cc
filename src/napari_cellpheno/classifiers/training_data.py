"""Labelled cells, checked and put in an order of their own."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_cellpheno.classifiers.arrays import Array, Indices, evenly_spaced
from napari_cellpheno.classifiers.folds import encode, one_per_cell, stratified_sample
from napari_cellpheno.errors import CellphenoError

MAX_LABELS = 60_000
MAX_CLASSES = 256


@dataclass(frozen=True)
class TrainingData:
    """Labelled cells, shuffled by their values so that the order of labelling changes nothing.

    `codes` index `classes`, and `rows` says where each cell came from. Above `MAX_LABELS` it is a
    sample.
    """

    X: Array
    codes: Indices
    groups: Indices | None
    classes: Array
    rows: Indices

    @classmethod
    def of(cls, X: Array, y: ArrayLike, groups: ArrayLike | None) -> Self:
        """Check the labels, encode them and shuffle the cells."""
        check_labels(y)
        classes, codes = np.unique(one_per_cell(y, X, "labels"), return_inverse=True)
        _check_classes(classes)
        rows = np.lexsort((*evenly_spaced(X.T, 8), codes))
        rows = rows[np.random.default_rng(0).permutation(len(rows))]
        rows = rows[stratified_sample(codes[rows], MAX_LABELS)]
        units = None if groups is None else encode(one_per_cell(groups, X, "groups")[rows])
        return cls(X[rows], codes[rows], units, classes, rows)


def check_labels(y: ArrayLike) -> None:
    """Refuse missing labels, and a mixture of names and numbers."""
    labels = np.asarray(y)
    missing = np.count_nonzero(pd.isna(labels))
    if labels.ndim and missing:
        raise CellphenoError(
            f"{missing:,} of the {len(labels):,} labels are missing (NaN or None). "
            "Leave out the cells that have none."
        )
    if labels.dtype == object and len({isinstance(label, str) for label in labels.flat}) > 1:
        raise CellphenoError("The labels mix names and numbers. Use only one or the other.")


def _check_classes(classes: Array) -> None:
    if classes.dtype.kind == "f" and (classes % 1).any():
        raise CellphenoError(
            "Unknown label type: the labels are continuous numbers. Use names or whole numbers."
        )
    if len(classes) < 2:
        raise CellphenoError(
            f"Every labelled cell is '{classes[0]}', and one class cannot be told from nothing. "
            "Label at least one cell of a second phenotype."
        )
    if len(classes) > MAX_CLASSES:
        raise CellphenoError(
            f"The labels name {len(classes)} phenotypes, and the limit is {MAX_CLASSES}. "
            "Check that they are phenotypes and not identifiers."
        )
