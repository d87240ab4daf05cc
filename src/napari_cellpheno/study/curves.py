"""The analyses that cross-validate again: on fewer labels, features or phenotypes, or anew."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.alternatives import Stepwise
from napari_cellpheno.classifiers.alternatives.registry import STEPWISE
from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.classifiers.folds import assign_folds
from napari_cellpheno.study.merging import merged_validations
from napari_cellpheno.study.scoring import Run, Scored, Scorer, summary

_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)


@dataclass(frozen=True)
class Further:
    """`runs` are those of the followed classifiers, whose results are already in `scored`."""

    scorer: Scorer
    runs: Sequence[Run]
    scored: Mapping[str, Scored]

    def sizes(self) -> pd.DataFrame:
        """Every size is scored on the same held-out cells."""
        codes, fold = self.runs[0].validation.cells.codes, self.runs[0].fold

        def cells_in(share: float) -> int:
            counts = [np.bincount(codes[fold != number]) for number in np.unique(fold)]
            return round(float(np.mean([np.ceil(share * each).sum() for each in counts])))

        changes = {cells_in(share): partial(replace, share=share) for share in _SHARES}
        return self._curve("Training on fewer cells", "training_cells", changes, cells_in(1))

    def features(self) -> pd.DataFrame:
        """Features are ranked inside each training fold."""
        width = self.runs[0].validation.cells.X.shape[1]

        def keeping(count: int, run: Run) -> Run:
            if run.name.startswith(STEPWISE):
                return replace(run, adapt=lambda selecting: selecting.set_params(count=count))
            return replace(run, adapt=partial(Stepwise, count=count))

        counts = [2**power for power in range((width - 1).bit_length())]
        changes = {count: partial(keeping, count) for count in [*counts, width]}
        return self._curve("Training on fewer features", "features", changes, None)

    def merging(self, tree: Array) -> pd.DataFrame:
        merged = merged_validations(self.runs[0].validation, tree)
        changes = {count: partial(replace, validation=each) for count, each in merged.items()}
        return self._curve("Merging phenotypes", "phenotypes", changes, len(tree) + 1)

    def repeated(self, repeats: int) -> dict[str, list[CrossValidation]]:
        """Each classifier's results with the cells dealt into folds in this many ways."""
        cells, count = self.runs[0].validation.cells, self.runs[0].fold.max() + 1
        folds = [assign_folds(cells.codes, cells.groups, count, seed) for seed in range(1, repeats)]
        changes = {seed: partial(replace, fold=fold) for seed, fold in enumerate(folds, 1)}
        found: dict[str, list[CrossValidation]] = {}
        for (name, _), scored in self._varied("Repeating with other folds", changes, 0).items():
            found.setdefault(name, []).append(scored.scores)
        return found

    def _curve(
        self, step: str, column: str, changes: Mapping[int, Callable[[Run], Run]], known: int | None
    ) -> pd.DataFrame:
        points = self._varied(step, changes, known).items()
        return pd.DataFrame(
            {"classifier": name, column: value, **summary(scored)}
            for (name, value), scored in sorted(points, key=lambda point: point[0][1])
        )

    def _varied(
        self, step: str, changes: Mapping[int, Callable[[Run], Run]], known: int | None
    ) -> dict[tuple[str, int], Scored]:
        """`known` is the value at which a run is unchanged, and need not be made again."""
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
