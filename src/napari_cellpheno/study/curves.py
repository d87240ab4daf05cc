"""The analyses that cross-validate again: on fewer labels, features or phenotypes, or anew."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.alternatives.registry import STEPWISE
from napari_cellpheno.classifiers.alternatives.selection import Stepwise
from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.classifiers.folds import assign_folds
from napari_cellpheno.study.merging import merged_plans
from napari_cellpheno.study.scoring import RunResult, Scorer, ValidationRun, summary

_FRACTIONS = (1 / 16, 1 / 8, 1 / 4, 1 / 2)

_Changes: TypeAlias = Mapping[int, Callable[[ValidationRun], ValidationRun]]
"""From each value on a curve's axis to the change that gives a run that value."""


@dataclass(frozen=True)
class FurtherAnalyses:
    """The analyses that repeat the runs of the followed classifiers with one thing changed.

    `scored` already holds the results of the unchanged `runs`.
    """

    scorer: Scorer
    runs: Sequence[ValidationRun]
    scored: Mapping[str, RunResult]

    def sizes(self) -> pd.DataFrame:
        """Accuracy against the number of training cells, on the same held-out cells."""
        codes = self.runs[0].plan.cells.codes
        fold = self.runs[0].fold

        def training_size(fraction: float) -> int:
            counts = [np.bincount(codes[fold != number]) for number in np.unique(fold)]
            return round(float(np.mean([np.ceil(fraction * each).sum() for each in counts])))

        changes = {
            training_size(fraction): partial(replace, fraction=fraction) for fraction in _FRACTIONS
        }
        return self._curve("Training on fewer cells", "training_cells", changes, training_size(1))

    def features(self) -> pd.DataFrame:
        """Accuracy against the number of features, which are ranked in each training fold."""
        width = self.runs[0].plan.cells.X.shape[1]

        def keeping(count: int, run: ValidationRun) -> ValidationRun:
            if run.name.startswith(STEPWISE):
                return replace(run, adapt=lambda selecting: selecting.set_params(count=count))
            return replace(run, adapt=partial(Stepwise, count=count))

        counts = [2**power for power in range((width - 1).bit_length())]
        changes = {count: partial(keeping, count) for count in [*counts, width]}
        return self._curve("Training on fewer features", "features", changes, None)

    def merging(self, tree: Array) -> pd.DataFrame:
        """Accuracy against the number of phenotypes, as the dendrogram `tree` merges them."""
        merged = merged_plans(self.runs[0].plan, tree)
        changes = {count: partial(replace, plan=each) for count, each in merged.items()}
        return self._curve("Merging phenotypes", "phenotypes", changes, len(tree) + 1)

    def repeated(self, repeats: int) -> dict[str, list[CrossValidation]]:
        """Each classifier's results with the cells split into folds in this many ways."""
        cells = self.runs[0].plan.cells
        count = self.runs[0].fold.max() + 1
        folds = [assign_folds(cells.codes, cells.groups, count, seed) for seed in range(1, repeats)]
        changes = {seed: partial(replace, fold=fold) for seed, fold in enumerate(folds, 1)}
        found: dict[str, list[CrossValidation]] = {}
        for (name, _), scored in self._varied("Repeating with other folds", changes, 0).items():
            found.setdefault(name, []).append(scored.scores)
        return found

    def _curve(self, step: str, column: str, changes: _Changes, known: int | None) -> pd.DataFrame:
        """A row for each classifier and each value of `column`, in rising order of the value."""
        points = self._varied(step, changes, known).items()
        return pd.DataFrame(
            {"classifier": name, column: value, **summary(scored)}
            for (name, value), scored in sorted(points, key=lambda point: point[0][1])
        )

    def _varied(
        self, step: str, changes: _Changes, known: int | None
    ) -> dict[tuple[str, int], RunResult]:
        """The result of every run under every change, by classifier and the change's value.

        `known` is the value at which a run is unchanged, and need not be made again.
        """
        runs = {
            (run.name, value): change(run)
            for run in self.runs
            for value, change in changes.items()
            if value != known
        }
        results = self.scorer.score(step, runs)
        if known is None:
            return results
        return {(run.name, known): self.scored[run.name] for run in self.runs} | results
