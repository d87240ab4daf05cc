"""Which phenotypes are confused with which, and what merging them gains (Abbas, Figures 1, 2)."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.evaluation.cross_validation import ValidationPlan
from napari_cellpheno.classifiers.folds import encode


def dendrogram(confusions: Iterable[Indices]) -> Array:
    """The dendrogram of the phenotypes by UPGMA, as SciPy's linkage matrix.

    The mean confusion matrix is added to its transpose, and each row is divided by its sum. That
    is no longer symmetric, so the two fractions of each pair are averaged.
    """
    mean = np.mean(list(confusions), axis=0)
    both_ways = mean + mean.T
    fractions = both_ways / np.maximum(both_ways.sum(axis=1, keepdims=True), 1e-12)
    dissimilarity = 1 - (fractions + fractions.T) / 2
    return np.asarray(linkage(squareform(dissimilarity, checks=False), "average"))


def merged_groups(tree: Array) -> list[tuple[list[int], list[int]]]:
    """The classes on the two sides of each merge."""
    members = [[code] for code in range(len(tree) + 1)]
    steps = []
    for left, right in tree[:, :2].astype(int):
        steps.append((members[left], members[right]))
        members.append(members[left] + members[right])
    return steps


def named_merges(tree: Array, names: Sequence[str]) -> list[list[list[str]]]:
    """The names of the phenotypes on the two sides of each merge."""
    return [[[names[code] for code in side] for side in step] for step in merged_groups(tree)]


def merge_table(tree: Array, names: Sequence[str]) -> pd.DataFrame:
    """A row for each merge: its two sides, their dissimilarity and the phenotypes left."""
    sides = [[" + ".join(side) for side in step] for step in named_merges(tree, names)]
    table = pd.DataFrame(sides, columns=["first", "second"])
    return table.assign(dissimilarity=tree[:, 2], phenotypes_left=np.arange(len(tree), 0, -1))


def merged_plans(plan: ValidationPlan, tree: Array) -> dict[int, ValidationPlan]:
    """The same cells after each merge but the last, by the number of phenotypes left."""
    cells = plan.cells
    group = np.arange(len(tree) + 1)
    labels = np.searchsorted(cells.classes, np.asarray(plan.y))
    found = {}
    for left, right in merged_groups(tree)[:-1]:
        group[right] = group[left[0]]
        codes = encode(group)
        merged = replace(cells, codes=codes[cells.codes], classes=np.unique(codes))
        found[len(merged.classes)] = replace(plan, cells=merged, y=codes[labels])
    return found
