"""Paired comparisons of classifiers on the same cells."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.classifiers.folds import encode

_COLUMNS = ["first", "second", "difference", "p_value", "p_value_by_fold", "error_correlation"]


def correct(scores: CrossValidation) -> Array:
    """1 or 0 for each cell that could be scored."""
    return np.asarray((scores.predicted == scores.truth)[scores.scored], float)


def compare_pairs(scores: Mapping[str, CrossValidation], fold: Indices) -> pd.DataFrame:
    """A row for every two classifiers. `fold` is each cell's.

    `p_value` allows for cells of one well or field being right or wrong together.
    `p_value_by_fold` is Huang and Murphy's paired t-test of the folds' accuracies.
    """
    any_one = next(iter(scores.values()))
    units, folds = (encode(values[any_one.scored]) for values in (any_one.units, fold))
    right = {name: correct(each) for name, each in scores.items()}
    rows = []
    for first, second in combinations(right, 2):
        lead = right[first] - right[second]
        by_fold = np.bincount(folds, lead) / np.bincount(folds)
        rows.append(
            {
                "first": first,
                "second": second,
                "difference": lead.mean(),
                "p_value": p_value(lead, units),
                "p_value_by_fold": p_value(by_fold, np.arange(len(by_fold))),
                "error_correlation": _correlation(right[first], right[second]),
            }
        )
    return pd.DataFrame(rows, columns=_COLUMNS)


def p_value(differences: Array, units: Indices) -> float:
    """The two-sided p-value for a mean of 0, by a t-test whose observations are the units."""
    mean = differences.mean()
    count = units.max() + 1
    if mean == 0 or count < 2:
        return 1.0
    totals = np.bincount(units, differences - mean)
    error = np.sqrt((totals**2).sum() * count / (count - 1)) / len(differences)
    if error < 1e-12:  # every unit differs alike, so only the sign test can be made
        return float(0.5 ** (count - 1))
    return float(2 * stdtr(count - 1, -abs(mean) / error))


def upper_bound(scores: Mapping[str, CrossValidation]) -> float:
    """The fraction of cells that at least one classifier gets right."""
    return float(np.max([correct(each) for each in scores.values()], axis=0).mean())


def _correlation(first: Array, second: Array) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if first.std() and second.std() else np.nan
