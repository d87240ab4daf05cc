"""What a study found, and what to do about it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.alternatives.registry import REGISTRY, entry
from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.classifiers.folds import encode
from napari_cellpheno.study.cells import StudyCells
from napari_cellpheno.study.merging import named_merges
from napari_cellpheno.study.pairs import correct, p_value, upper_bound

_NEGLIGIBLE = 0.01
_SIGNIFICANT = 0.05
_PREFERRED = list(dict.fromkeys(["rbf", *REGISTRY]))  # the usual final model, then the simplest


@dataclass(frozen=True, eq=False)
class Study:
    """The result of `run_study`: every classifier's scores, the analyses, and which to use.

    Attributes
    ----------
    cells : StudyCells
        The cells that were studied, which may be a sample.
    scores : dict
        The cross-validation of each classifier that worked, the most accurate first.
    failures : dict
        Why each of the others did not.
    tree : array
        The dendrogram of `phenotypes`, as a linkage matrix of SciPy.
    tables : dict of DataFrame
        One for each analysis that was made. docs/study.md lists their columns.
    """

    cells: StudyCells
    scores: dict[str, CrossValidation]
    failures: dict[str, str]
    tree: Array
    tables: dict[str, pd.DataFrame]

    @property
    def best(self) -> str:
        """The name of the most accurate classifier."""
        return next(iter(self.scores))

    @property
    def phenotypes(self) -> list[str]:
        """The names of the phenotypes, sorted."""
        return [str(name) for name in self.scores[self.best].classes]

    @property
    def merges(self) -> list[list[list[str]]]:
        """The phenotypes on the two sides of each step of the dendrogram."""
        return named_merges(self.tree, self.phenotypes)

    @property
    def upper_bound(self) -> float:
        """The fraction of cells that at least one classifier gets right."""
        return upper_bound(self.scores)

    @cached_property
    def recommended(self) -> str:
        """The simplest classifier that may trail the best by chance alone.

        It trails by less than a standard error, or a point, and the paired test finds nothing.
        """
        top = self.scores[self.best]
        units = encode(top.units[top.scored])
        margin = max(np.ptp(top.accuracy_interval) / 4, _NEGLIGIBLE)

        def as_good(name: str) -> bool:
            lead = correct(top) - correct(self.scores[name])
            return bool(lead.mean() < margin and p_value(lead, units) >= _SIGNIFICANT)

        candidates = [name for name in [*_PREFERRED, self.best] if name in self.scores]
        return next(filter(as_good, candidates))

    @property
    def verdict(self) -> str:
        """Which classifier to use, in a sentence or two."""
        scores, top = self.scores[self.recommended], self.scores[self.best]
        title = entry(self.recommended).title
        low, high = scores.accuracy_interval
        result = (
            f"right for {scores.accuracy:.1%} of {scores.scored.sum():,} cells (95% interval "
            f"{low:.1%} to {high:.1%}), in {scores.folds} folds with {scores.held_out} held out"
        )
        if scores.across_plates:
            result += f", and for {scores.across_plates.accuracy:.1%} with plates held out"
        majority_accuracy = scores.confusion.sum(axis=1).max() / scores.scored.sum()
        chance_level = 1 / np.count_nonzero(scores.confusion.sum(axis=1))
        if low <= majority_accuracy and scores.balanced_accuracy_interval[0] <= chance_level:
            return (
                f"No classifier is clearly better than guessing: the {title} is {result}. "
                "Label more cells, in more wells, and check the labels."
            )
        if top.accuracy == scores.accuracy:
            return f"Use the {title}: it is {result}."
        return (
            f"Use the {title}: it is {result}. The {entry(self.best).title} reaches "
            f"{top.accuracy:.1%}, a lead small enough to be chance."
        )

    @property
    def warnings(self) -> list[str]:
        """Sentences on what limits the study, and on classifiers that failed."""
        scores = self.scores[self.best]
        found = list(self.cells.notes)
        unscored = sorted(set(scores.truth) - set(scores.truth[scores.scored]))
        if unscored:
            found.append(
                f"Not scored, as their labels lie in too few wells or fields to be held out: "
                f"{', '.join(unscored)}. Label more of them, in other wells."
            )
        if scores.held_out == "cells":
            found.append(
                "Single cells were held out. Cells of one well resemble each other, so accuracy "
                "in new wells is likely to be lower."
            )
        for name, reason in self.failures.items():
            found.append(f"The {entry(name).title} failed: {reason}")
        return found
