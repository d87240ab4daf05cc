"""From synthetic images of five protein patterns to a cross-validated model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import napari_cellpheno as cp
from napari_cellpheno.classifiers import cross_validate
from napari_cellpheno.demo.patterns import PATTERNS, PIXEL_SIZE, SPACING, draw_field
from napari_cellpheno.features import feature_set


def measured_field(seed, stack):
    images, drawn = draw_field(np.random.default_rng(seed), rows=4, stack=stack)
    spacing = SPACING if stack else PIXEL_SIZE
    nuclei = cp.segment_nuclei(images["DNA"], spacing=spacing)
    cells = cp.segment_cells(images["Body"], nuclei, spacing=spacing)
    families = ["haralick", "slf"] if stack else ["slf", "gabor", "wavelet"]
    known = {"spacing": spacing, "dna": "DNA", "pattern_channels": [3]}
    table = cp.measure_cells(images, {"Cells": cells}, families=families, **known)
    numbers = [nuclei[(cell.z, cell.y, cell.x)[-nuclei.ndim :]] for cell in drawn]
    assert sorted(numbers) == list(table.index)
    return table.loc[numbers].assign(field=seed, phenotype=[cell.pattern for cell in drawn])


@pytest.mark.parametrize(
    ("stack", "sets", "textures"),
    [(False, ["SLF8", "SLF13"], ["Gabor", "Wavelet"]), (True, ["SLF10", "SLF14"], ["Haralick"])],
    ids=["2D", "3D"],
)
def test_each_kind_of_feature_tells_the_patterns_apart(stack, sets, textures):
    table = pd.concat(measured_field(seed, stack) for seed in range(4))
    choices = {name: feature_set(table, name) for name in sets}
    choices |= {name: table.filter(regex=f"_{name}_.*_Protein").columns for name in textures}
    scores = {
        name: cross_validate(cp.LinearSVM(), table[columns], table.phenotype, fields=table.field)
        for name, columns in choices.items()
    }
    accuracies = {name: score.accuracy for name, score in scores.items()}
    assert min(accuracies.values()) > 0.7, accuracies


def test_drawing_is_seeded_and_shares_out_the_patterns():
    (images, cells), (again, same) = (draw_field(np.random.default_rng(1), rows=2) for _ in "ab")
    assert_array_equal(images["Protein"], again["Protein"])
    assert cells == same
    assert sorted(cell.pattern for cell in cells) == sorted(2 * PATTERNS)
    _, (only,) = draw_field(np.random.default_rng(1), ["Fibrous"], rows=1, columns=1)
    assert only.pattern == "Fibrous"
