"""The cells that classifiers get wrong again and again, whose labels deserve a second look."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.study.cells import StudyCells

MIN_FRACTION_WRONG = 0.8


def misclassified_cells(
    cells: StudyCells, runs: Mapping[str, Sequence[CrossValidation]]
) -> pd.DataFrame:
    """A row for each classifier and cell that it got wrong in most runs, surest first."""
    tables = []
    for name, repeats in runs.items():
        classes = repeats[0].classes
        scored = np.sum([each.scored for each in repeats], axis=0)
        wrong = np.sum([each.scored & (each.predicted != each.truth) for each in repeats], axis=0)
        rivals = np.mean([each.probabilities for each in repeats], axis=0)
        rivals[cells.y[:, None] == classes] = -1
        table = cells.listed(
            classifier=name,
            share_wrong=wrong / np.maximum(scored, 1),
            taken_for=classes[rivals.argmax(axis=1)],
            confidence=rivals.max(axis=1),
        )
        tables.append(table[table["share_wrong"] >= MIN_FRACTION_WRONG])
    return pd.concat(tables).sort_values("confidence", ascending=False, kind="stable")


def overlap(misclassified: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """How many of the cells that one classifier keeps getting wrong another does too."""
    wrong = {name: set(misclassified.index[misclassified["classifier"] == name]) for name in names}
    table = pd.DataFrame(
        [(a, b, len(wrong[a]), len(wrong[a] & wrong[b])) for a, b in permutations(names, 2)],
        columns=["classifier", "other", "misclassified", "also_by_other"],
    )
    return table.assign(share=table["also_by_other"] / table["misclassified"].replace(0, np.nan))
