"""Choosing settings by the log loss of calibrated posteriors on held-out cells."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.calibration import fit_sharpness
from napari_cellpheno.classifiers.folds import assign_folds, can_hold_out
from napari_cellpheno.classifiers.solver import ROUGH, Problem

_CALIBRATION_CELLS = 3000
_WORTH_A_STEP = 1.0  # nats; without this much evidence a setting stays at its default


class Axis(NamedTuple):
    """A setting's candidates in order, and the one that the search starts from."""

    values: Sequence[float]
    default: float


def tune(
    pose: Callable[..., Problem],
    axes: Sequence[Axis],
    codes: Indices,
    groups: Indices | None,
    search_cells: int,
) -> tuple[tuple[float, ...], float]:
    """The best value on each axis, and the sharpness that calibrates the model they give.

    The last axis is C; `pose` takes a value from each of the others. Settings are compared on as
    many folds as it takes to hold out `search_cells`.
    """
    splits = _splits(codes, groups)
    pose = lru_cache(maxsize=1)(pose)

    @cache
    def held_out_scores(settings: tuple[float, ...], split: int) -> Array:
        problem, (train, test) = pose(*settings[:-1]), splits[split]
        scores: Array = problem.matrix[test] @ problem.solve(train, settings[-1], ROUGH).T
        return scores

    @cache
    def calibrate(settings: tuple[float, ...], count: int) -> tuple[float, float]:
        scores = [held_out_scores(settings, split) for split in range(count)]
        return fit_sharpness(np.concatenate(scores), np.concatenate(tested[:count]))

    if not splits:
        unscored = np.empty((0, codes.max() + 1))
        return tuple(axis.default for axis in axes), fit_sharpness(unscored, codes[:0])[0]
    tested = [codes[test] for _, test in splits]
    count = _folds_holding(search_cells, tested)
    best = _walk_downhill(lambda settings: calibrate(settings, count)[1], axes)
    return best, calibrate(best, _folds_holding(_CALIBRATION_CELLS, tested))[0]


def _splits(codes: Indices, groups: Indices | None) -> list[tuple[Indices, Indices]]:
    """For each fold, the rows to train on and the held-out rows whose class is among them."""
    usable = groups is not None and can_hold_out(codes, groups)
    fold = assign_folds(codes, groups if usable else None)
    splits = []
    for number in range(fold.max() + 1):
        train = np.flatnonzero(fold != number)
        learnt = np.bincount(codes[train], minlength=codes.max() + 1) > 0
        test = np.flatnonzero((fold == number) & learnt[codes])
        if len(test) and learnt.sum() > 1:
            splits.append((train, test))
    return splits


def _folds_holding(cells: int, tested: list[Indices]) -> int:
    """How many folds it takes to hold out this many cells, and every class that can be."""
    codes = np.concatenate(tested)
    needed = max(min(cells, len(codes)), np.unique(codes, return_index=True)[1].max() + 1)
    return int(np.searchsorted(np.cumsum([len(fold) for fold in tested]), needed)) + 1


def _walk_downhill(
    loss: Callable[[tuple[float, ...]], float], axes: Sequence[Axis]
) -> tuple[float, ...]:
    """Along each axis in turn, until none improves. One broad valley needs no full grid."""
    best, settled = tuple(axis.default for axis in axes), None
    while best != settled:
        settled = best
        for number, (values, _) in enumerate(axes):
            here = values.index(best[number])
            for onward in (values[:here][::-1], values[here + 1 :]):
                for value in onward:
                    step = (*best[:number], value, *best[number + 1 :])
                    if loss(best) - loss(step) < _WORTH_A_STEP:
                        break
                    best = step
                if best[number] != values[here]:
                    break
    return best
