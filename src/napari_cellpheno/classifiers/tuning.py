"""Choosing settings by the log loss of calibrated posteriors on held-out cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.calibration import fit_sharpness
from napari_cellpheno.classifiers.folds import assign_folds, can_hold_out
from napari_cellpheno.classifiers.solver import ROUGH, Problem

_WORTH_A_STEP = 1.0  # nats; without this much evidence a setting stays at its default


class Axis(NamedTuple):
    """A setting's candidates in order, and the one that the search starts from."""

    values: Sequence[float]
    default: float


@dataclass(frozen=True)
class Trials:
    """Folds to try settings on: rows to train on, and held-out rows whose class is among them."""

    splits: list[tuple[Indices, Indices]]

    @classmethod
    def plan(cls, codes: Indices, groups: Indices | None, enough: int) -> Self:
        """Folds are added until `enough` cells, and every class that can be, have been held out."""
        usable = groups is not None and can_hold_out(codes, groups)
        fold = assign_folds(codes, groups if usable else None)
        splits = []
        for number in range(fold.max() + 1):
            train = np.flatnonzero(fold != number)
            learnt = np.bincount(codes[train], minlength=codes.max() + 1) > 0
            test = np.flatnonzero((fold == number) & learnt[codes])
            if len(test) and learnt.sum() > 1:
                splits.append((train, test))
        tested = [codes[test] for _, test in splits]
        for count in range(1, len(splits)):
            so_far = np.concatenate(tested[:count])
            if len(so_far) >= enough and np.isin(np.concatenate(tested), so_far).all():
                return cls(splits[:count])
        return cls(splits)

    def run(self, problem: Problem, C: float) -> tuple[float, float]:
        """The sharpness that calibrates the held-out cells, and the loss that remains."""
        scores: list[Array] = [np.empty((0, problem.n_classes))]
        codes = [problem.codes[:0]]
        for train, test in self.splits:
            scores.append(problem.matrix[test] @ problem.solve(train, C, ROUGH).T)
            codes.append(problem.codes[test])
        return fit_sharpness(np.concatenate(scores), np.concatenate(codes))


def search(
    trial: Callable[..., tuple[float, float]], *axes: Axis
) -> tuple[tuple[float, ...], float]:
    """Walk downhill along each axis in turn until none improves; the settings and their sharpness.

    The loss is smooth with one broad valley, so this visits a small part of the grid.
    """

    def settings(point: tuple[int, ...]) -> tuple[float, ...]:
        return tuple(axis.values[index] for axis, index in zip(axes, point, strict=True))

    @cache
    def outcome(point: tuple[int, ...]) -> tuple[float, float]:
        return trial(*settings(point))

    best, settled = tuple(axis.values.index(axis.default) for axis in axes), None
    while best != settled:
        settled = best
        for number, axis in enumerate(axes):
            for direction in (1, -1):
                while 0 <= best[number] + direction < len(axis.values):
                    step = (*best[:number], best[number] + direction, *best[number + 1 :])
                    if outcome(best)[1] - outcome(step)[1] < _WORTH_A_STEP:
                        break
                    best = step
    return settings(best), outcome(best)[0]
