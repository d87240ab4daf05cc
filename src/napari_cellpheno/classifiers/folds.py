"""Folds of cross-validation, stratified by class, that keep wells or fields whole."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.kernel import kernel

HeldOut: TypeAlias = Literal["plates", "wells", "fields", "cells"]

FOLDS = 5
MIN_EXAMPLES = 3  # a class with fewer does not decide what is held out


def choose_groups(
    y: ArrayLike, wells: ArrayLike | None = None, fields: ArrayLike | None = None
) -> tuple[HeldOut, Array | None]:
    """The largest unit that cross-validation can hold out: wells, else fields, else cells.

    A unit will do when two classes with at least three examples each lie in two or more of them.
    A class that is confined to one does not weaken the validation of the others.

    Parameters
    ----------
    y : (cells,) array of str or int
        Each cell's phenotype.
    wells, fields : (cells,) array, optional
        Each cell's well and field, named uniquely across plates. The time points of a site are
        one field.

    Returns
    -------
    held_out : {"wells", "fields", "cells"}
    groups : (cells,) array or None
        Each cell's unit, to pass to `fit`. None for "cells".

    Examples
    --------
    >>> y = ["flat"] * 3 + ["round"] * 3
    >>> choose_groups(y, wells=["B02", "B02", "B03", "B02", "B03", "B03"])[0]
    'wells'
    >>> choose_groups(y, wells=["B02"] * 3 + ["B03"] * 3)
    ('cells', None)
    """
    codes = encode(y)
    units: dict[HeldOut, ArrayLike | None] = {"wells": wells, "fields": fields}
    for name, groups in units.items():
        if groups is not None and can_hold_out(codes, encode(one_per_cell(groups, codes, name))):
            return name, np.asarray(groups)
    return "cells", None


def encode(values: ArrayLike) -> Indices:
    """Each value's rank among the distinct values. Missing ones count as one, the last."""
    array = np.asarray(values)
    if array.dtype == object:
        return pd.factorize(array.ravel(), sort=True, use_na_sentinel=False)[0]
    return np.unique(array, return_inverse=True)[1]


def one_per_cell(values: ArrayLike, cells: Array, name: str) -> Array:
    """`values` as an array, or an error that calls them `name` if there is not one per cell."""
    array = np.asarray(values)
    if array.shape != (len(cells),):
        raise CellphenoError(
            f"There are {len(cells)} cells but the {name} have shape {array.shape}. "
            "Give one value for each cell."
        )
    return array


def can_hold_out(codes: Indices, groups: Indices) -> bool:
    """Whether two classes with enough examples, or the only one, lie in two groups or more."""
    populated = np.bincount(codes) >= MIN_EXAMPLES
    if not populated.any():
        return False
    spread = groups_per_class(codes, groups)[populated] >= 2
    return bool(spread.sum() >= min(len(spread), 2))


def groups_per_class(codes: Indices, groups: Indices) -> Indices:
    """The number of groups in which each class has a cell."""
    spread: Indices = np.count_nonzero(class_counts(codes, groups), axis=0)
    return spread


def assign_folds(
    codes: Indices, groups: Indices | None, max_folds: int = FOLDS, seed: int = 0
) -> Indices:
    """Each cell's fold, from 0. Groups stay whole, and each class is spread as evenly as it can be.

    Cells and equally large groups are assigned in the order given; a `seed` other than 0 shuffles
    them. There are fewer than `max_folds` folds where no class could reach them all.
    """

    def jitter(count: int) -> Array:
        return np.random.default_rng(seed).uniform(0.25, 1, count) if seed else np.ones(count)

    if groups is None:
        fold = np.empty_like(codes)
        n_folds = min(max_folds, np.bincount(codes).max())
        fold[np.lexsort((jitter(len(codes)), codes))] = np.arange(len(codes)) % n_folds
        return fold
    counts = class_counts(codes, groups)
    fractions = counts / np.maximum(counts.sum(axis=0), 1)
    spread = groups_per_class(codes, groups)
    fold_of_group = np.empty(len(counts), np.intp)
    order = np.argsort(-fractions.max(axis=1) * jitter(len(fractions)), kind="stable")
    for n_folds in range(min(max_folds, spread.max()), max_folds + 1):
        _assign_groups(fractions, order, np.zeros((n_folds, counts.shape[1])), fold_of_group)
        fold = encode(fold_of_group[groups])
        # Groups that share classes can force all of one class into a fold. Another fold frees it.
        if (groups_per_class(codes, fold)[spread > 1] > 1).all():
            break
    return fold


def stratified_sample(codes: Indices, limit: int) -> Indices:
    """About `limit` of the rows, which must be shuffled. All but rare classes shrink alike."""
    counts = np.bincount(codes)
    quotas = np.maximum(counts * limit // len(codes), max(limit // (4 * len(counts)), 1))
    kept = [np.flatnonzero(codes == code)[:quota] for code, quota in enumerate(quotas)]
    return np.sort(np.concatenate(kept))


def class_counts(codes: Indices, groups: Indices) -> Indices:
    """(groups, classes) numbers of cells."""
    shape = groups.max() + 1, codes.max() + 1
    return np.bincount(groups * shape[1] + codes, minlength=shape[0] * shape[1]).reshape(shape)


@kernel
def _assign_groups(fractions: Array, order: Indices, loads: Array, fold_of_group: Indices) -> None:
    """Give each group to the fold that holds least of its classes; on a tie, to the emptiest."""
    for group in order:
        best, least = 0, np.inf
        for fold in range(len(loads)):
            crowding = 0.0
            for code in range(fractions.shape[1]):
                crowding += loads[fold, code] * (fractions[group, code] + 1e-9)
            if crowding < least:
                best, least = fold, crowding
        fold_of_group[group] = best
        for code in range(fractions.shape[1]):
            loads[best, code] += fractions[group, code]
