"""Hyperparameter search, by the log loss of calibrated posteriors on held-out cells."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import softmax

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.calibration import fit_inverse_temperature
from napari_cellpheno.classifiers.folds import FOLDS, assign_folds, can_hold_out
from napari_cellpheno.classifiers.solver import SEARCH_TOLERANCE, SvmProblem

Hyperparameters: TypeAlias = tuple[float, ...]
FoldSet: TypeAlias = frozenset[int]

_CALIBRATION_CELLS = 3000
# Nats that a step must gain. With less the settings are equally good, and the default stays.
_MIN_GAIN, _MIN_GAIN_PER_CELL = 1.0, 0.015
_KEPT_BYTES = 100e6  # of cached problems


class GridAxis(NamedTuple):
    """A setting's candidates in order, and the one that the search starts from."""

    values: Sequence[float]
    default: float


class ParameterSearch(ABC):
    """A cross-validated search for hyperparameters, which trains no model twice.

    Parameters
    ----------
    axes : sequence of GridAxis
        The settings to choose.
    codes, groups : (cells,) arrays of int
        Each cell's class, and its well or field if there is one.
    search_cells : int
        Settings are compared on as many folds as it takes to hold out this many cells.
    """

    def __init__(
        self, axes: Sequence[GridAxis], codes: Indices, groups: Indices | None, search_cells: int
    ) -> None:
        usable = groups is not None and can_hold_out(codes, groups)
        self.fold = assign_folds(codes, groups if usable else None)
        self.axes = axes
        self._codes = codes
        self._search_cells = search_cells
        # Cells of one well are not independent, so it takes more of them.
        self._nested_calibration_cells = _CALIBRATION_CELLS if usable else _CALIBRATION_CELLS // 3
        self._cached_values: dict[tuple[FoldSet, Hyperparameters], Array] = {}

    @abstractmethod
    def _decision_values(self, left_out: FoldSet, settings: Hyperparameters) -> Array:
        """Decision values, a row for every cell. Only those of the folds left out are read."""

    def tune(
        self, hidden: int | None = None, calibration_cells: int = _CALIBRATION_CELLS
    ) -> tuple[Hyperparameters, float]:
        """The best value on each axis and its inverse temperature, blind to the fold `hidden`."""
        tests = self._tests(hidden)
        if not tests:
            defaults = tuple(axis.default for axis in self.axes)
            no_scores = np.empty((0, self._codes.max() + 1))
            prior, _ = fit_inverse_temperature(no_scores, self._codes[:0])
            return defaults, prior
        tested = [self._codes[rows] for _, rows in tests]

        @cache
        def calibrate(settings: Hyperparameters, count: int) -> tuple[float, float]:
            scores = [self._scores(left_out, settings)[rows] for left_out, rows in tests[:count]]
            return fit_inverse_temperature(np.concatenate(scores), np.concatenate(tested[:count]))

        count = _folds_holding(self._search_cells, tested)
        min_gain = _MIN_GAIN + _MIN_GAIN_PER_CELL * sum(map(len, tested[:count]))
        best = _coordinate_search(
            lambda settings: calibrate(settings, count)[1], self.axes, min_gain
        )
        return best, calibrate(best, _folds_holding(calibration_cells, tested))[0]

    def held_out_posteriors(self) -> Array:
        """Each fold's posteriors, from a model scaled, tuned and calibrated on the others.

        A model that leaves out two folds tunes for each of them on the other, so this nested
        cross-validation trains on ten sets more than `tune` did, and not twenty-five.
        """
        posteriors = np.empty((len(self._codes), self._codes.max() + 1))
        for hidden in range(self.fold.max() + 1):
            settings, inverse_temperature = self.tune(hidden, self._nested_calibration_cells)
            left_out = frozenset([hidden])
            rows = self.fold == hidden
            scores = np.where(
                self._learnt(left_out), self._scores(left_out, settings)[rows], -np.inf
            )
            posteriors[rows] = softmax(inverse_temperature * scores.astype(float), axis=1)
        return posteriors

    def _tests(self, hidden: int | None) -> list[tuple[FoldSet, Indices]]:
        """For each other fold, what is left out and those of its rows whose class is learnt."""
        tests = []
        # In this order two folds that need only one partner tend to choose each other.
        for number in sorted(range(self.fold.max() + 1), key=lambda other: other ^ (hidden or 0)):
            left_out = frozenset([number] if hidden is None else [number, hidden])
            learnt = self._learnt(left_out)
            rows = np.flatnonzero((self.fold == number) & learnt[self._codes])
            if number != hidden and len(rows) and learnt.sum() > 1:
                tests.append((left_out, rows))
        return tests

    def _scores(self, left_out: FoldSet, settings: Hyperparameters) -> Array:
        if (left_out, settings) not in self._cached_values:
            self._cached_values[left_out, settings] = self._decision_values(left_out, settings)
        return self._cached_values[left_out, settings]

    def _rows_outside(self, left_out: FoldSet) -> Indices:
        kept = np.array([number not in left_out for number in range(FOLDS)])
        return np.flatnonzero(kept[self.fold])

    def _learnt(self, left_out: FoldSet) -> Array:
        """Whether each class still has a cell when these folds are left out."""
        seen = self._codes[self._rows_outside(left_out)]
        return np.bincount(seen, minlength=self._codes.max() + 1) > 0


class SvmSearch(ParameterSearch):
    """A search among SVMs, whose last axis is C.

    `make_problem` takes the rows to learn a scaling from, and a value from each other axis.
    """

    def __init__(
        self,
        make_problem: Callable[..., SvmProblem],
        axes: Sequence[GridAxis],
        codes: Indices,
        groups: Indices | None,
        search_cells: int,
    ) -> None:
        super().__init__(axes, codes, groups, search_cells)
        self._make_problem = make_problem
        self._problems: dict[tuple[FoldSet, Hyperparameters], SvmProblem] = {}

    def _decision_values(self, left_out: FoldSet, settings: Hyperparameters) -> Array:
        problem = self._problem(left_out, settings[:-1])
        weights = problem.solve(self._rows_outside(left_out), settings[-1], SEARCH_TOLERANCE)
        decisions: Array = problem.matrix @ weights.T
        return decisions

    def _problem(self, left_out: FoldSet, settings: Hyperparameters) -> SvmProblem:
        if (left_out, settings) not in self._problems:
            while sum(kept.matrix.nbytes for kept in self._problems.values()) > _KEPT_BYTES:
                del self._problems[next(iter(self._problems))]
            rows = self._rows_outside(left_out)
            self._problems[left_out, settings] = self._make_problem(rows, *settings)
        return self._problems[left_out, settings]


def _folds_holding(cells: int, tested: list[Indices]) -> int:
    """How many folds it takes to hold out this many cells, and every class that can be."""
    codes = np.concatenate(tested)
    needed = max(min(cells, len(codes)), np.unique(codes, return_index=True)[1].max() + 1)
    return int(np.searchsorted(np.cumsum([len(fold) for fold in tested]), needed)) + 1


def _coordinate_search(
    loss: Callable[[Hyperparameters], float], axes: Sequence[GridAxis], min_gain: float
) -> Hyperparameters:
    """The settings reached by stepping along each axis in turn while the loss falls by `min_gain`.

    One broad valley needs no full grid.
    """
    best = tuple(axis.default for axis in axes)
    settled = None
    while best != settled:
        settled = best
        for number, (values, _) in enumerate(axes):
            here = values.index(best[number])
            for onward in (values[:here][::-1], values[here + 1 :]):
                for value in onward:
                    step = (*best[:number], value, *best[number + 1 :])
                    if loss(best) - loss(step) < min_gain:
                        break
                    best = step
                if best[number] != values[here]:
                    break
    return best
