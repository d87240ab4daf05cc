"""Many cross-validations at once, a fold to a thread."""

import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from napari_cellpheno.classifiers.alternatives.registry import entry
from napari_cellpheno.classifiers.arrays import BLOCK_ROWS, Array, Indices
from napari_cellpheno.classifiers.evaluation.cross_validation import ValidationPlan
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.progress import Progress

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class ValidationRun:
    """One cross-validation of a named classifier, which `adapt` may wrap in another."""

    name: str
    plan: ValidationPlan
    fold: Indices
    fraction: float = 1.0
    adapt: Callable[[Any], Any] = lambda estimator: estimator


class RunResult(NamedTuple):
    """The scores of a run, and how long it took.

    Times are one core's, and medians over the folds, which leaves out loading and compiling.
    """

    scores: CrossValidation
    train_seconds: float
    predict_seconds_per_million: float


class _Fold(NamedTuple):
    """One fold's held-out posteriors and times."""

    posteriors: Array
    train_seconds: float
    seconds_per_cell: float


@dataclass
class Scorer:
    """Scores runs in parallel, and remembers the classifiers that fail.

    `failures` has the reason for each. Such a classifier is not tried again.
    """

    workers: int | None
    progress: Progress
    failures: dict[str, str] = field(default_factory=dict)

    def score(self, step: str, runs: Mapping[_Key, ValidationRun]) -> dict[_Key, RunResult]:
        """The results of the classifiers that have not failed, in the order of `runs`."""
        jobs = [(key, n) for key, run in runs.items() for n in range(run.fold.max() + 1)]
        folds = {}
        self.progress(step, 0, len(jobs))
        results = in_parallel(lambda job: self._attempt(runs[job[0]], job[1]), jobs, self.workers)
        with closing(results):
            for job, fold in results:
                folds[job] = fold
                self.progress(step, len(folds), len(jobs))
        scored = {}
        for key, run in runs.items():
            if run.name not in self.failures:
                attempts = [folds[key, number] for number in range(run.fold.max() + 1)]
                scored[key] = _joined(run, [fold for fold in attempts if fold is not None])
        return scored

    def _attempt(self, run: ValidationRun, number: int) -> _Fold | None:
        """One fold of a run, or None if its classifier fails or has failed."""
        if run.name not in self.failures:
            try:
                return _score_fold(run, number)
            except Exception as error:  # noqa: BLE001  (one classifier must not stop the others)
                self.failures.setdefault(run.name, str(error).strip() or type(error).__name__)
        return None


def _score_fold(run: ValidationRun, number: int) -> _Fold:
    estimator = run.adapt(entry(run.name).make())
    test = np.flatnonzero(run.fold == number)
    # Whole blocks, as a screen has, so that the time for each cell is not that of a few.
    cells = run.plan.cells.X[np.resize(test, len(test) + -len(test) % BLOCK_ROWS)]
    start = time.thread_time()
    predict = run.plan.train(estimator, np.flatnonzero(run.fold != number), run.fraction)
    trained = time.thread_time()
    posteriors = predict(cells)[: len(test)]
    return _Fold(posteriors, trained - start, (time.thread_time() - trained) / len(cells))


def _joined(run: ValidationRun, folds: list[_Fold]) -> RunResult:
    """A run's result, from its folds in order."""
    parts, training, predicting = zip(*folds, strict=True)
    posteriors = np.empty((len(run.fold), parts[0].shape[1]))
    posteriors[np.argsort(run.fold, kind="stable")] = np.concatenate(parts)
    scores = run.plan.result(run.fold, posteriors)
    return RunResult(scores, float(np.median(training)), 1e6 * float(np.median(predicting)))


def summary(scored: RunResult) -> dict[str, float]:
    """The columns that every table of accuracies has."""
    low, high = scored.scores.accuracy_interval
    return {
        "accuracy": scored.scores.accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "balanced_accuracy": scored.scores.balanced_accuracy,
        "train_seconds": scored.train_seconds,
        "predict_seconds_per_million": scored.predict_seconds_per_million,
    }
