import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import ttest_rel, zscore
from sklearn.decomposition import PCA

from napari_cellpheno.classifiers import CrossValidation
from napari_cellpheno.classifiers.folds import assign_folds
from napari_cellpheno.study.merging import dendrogram, merge_table
from napari_cellpheno.study.misclassified import misclassified_cells, overlap
from napari_cellpheno.study.pairs import compare_pairs, p_value, upper_bound
from napari_cellpheno.study.typicality import mahalanobis_distances, typic_distances
from tests.study.cells import study_cells


def scores_of(right, units=None):
    """Of cells that are all "a"."""
    right = np.asarray(right, float)
    units = np.arange(len(right)) if units is None else units
    truth, everyone = np.full(len(right), "a"), np.ones(len(right), bool)
    posteriors = np.c_[right, 1 - right]
    return CrossValidation("cells", 5, np.array(["a", "b"]), truth, posteriors, everyone, units)


def test_paired_tests_are_those_of_scipy():
    first, second = np.random.default_rng(0).random((2, 200)) < [[0.9], [0.8]]
    scores = {"x": scores_of(first), "y": scores_of(second)}
    row = compare_pairs(scores, np.arange(200) // 20).iloc[0]
    by_fold = [each.reshape(10, 20).mean(axis=1) for each in (first, second)]
    assert row["p_value"] == pytest.approx(ttest_rel(1.0 * first, 1.0 * second).pvalue)
    assert row["p_value_by_fold"] == pytest.approx(ttest_rel(*by_fold).pvalue)
    assert row["error_correlation"] == pytest.approx(np.corrcoef(~first, ~second)[0, 1])
    assert upper_bound(scores) == (first | second).mean()


def test_a_lead_in_one_well_is_not_significant():
    lead = np.repeat([1.0, 0, 0, 0, 0, 0], 50)
    assert p_value(lead, np.arange(300)) < 1e-6
    assert p_value(lead, np.arange(300) // 50) > 0.3
    assert p_value(np.zeros(9), np.arange(9)) == 1
    assert p_value(np.ones(6), np.arange(6) // 2) == 0.25


def test_the_dendrogram_by_hand():
    counts = np.array([[8, 2, 0], [2, 7, 1], [0, 0, 10]])
    table = merge_table(dendrogram([counts, counts]), ["a", "b", "c"])
    assert table[["first", "second"]].to_numpy().tolist() == [["a", "b"], ["c", "a + b"]]
    a_b, b_c = 1 - (4 / 20 + 4 / 19) / 2, 1 - (1 / 19 + 1 / 21) / 2
    assert table["dissimilarity"].tolist() == pytest.approx([a_b, (1 + b_c) / 2])


def test_typicality_is_the_mahalanobis_distance_on_principal_components():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 8)) @ random.normal(size=(8, 8))
    places = PCA(0.9).fit_transform(zscore(X))
    expected = cdist(
        places, [places.mean(axis=0)], "mahalanobis", VI=np.linalg.inv(np.cov(places.T))
    )
    np.testing.assert_allclose(mahalanobis_distances(np.c_[X, np.ones(200)]), expected[:, 0])


def test_typicality_tells_cells_apart_when_features_outnumber_them():
    X = np.random.default_rng(0).normal(size=(12, 300))
    X[3] = np.delete(X, 3, axis=0).mean(axis=0)
    assert mahalanobis_distances(X).argmin() == 3


def test_typic_distances_take_raw_features_and_measure_within_each_phenotype():
    area = np.array([1.0, 2, 3, 11, 12, 13])
    X = np.c_[1e6 * area, np.full(6, np.nan)]
    by_phenotype = typic_distances(X, np.repeat(["small", "large"], 3))
    np.testing.assert_allclose(by_phenotype, [1, 0, 1, 1, 0, 1], atol=0.01)
    assert typic_distances(X, np.array(["rare", *["common"] * 5]))[0] == 0


def test_misclassified_means_four_runs_in_five():
    cells = study_cells(np.zeros((3, 1)), ["a"] * 3)
    runs = {
        "x": [scores_of(right) for right in [[0, 0, 0]] * 3 + [[0, 0, 1], [0, 1, 1]]],
        "y": [scores_of([0, 1, 1])] * 5,
    }
    wrong = misclassified_cells(cells, runs)
    assert wrong.query("classifier == 'x'")["share_wrong"].to_dict() == {0: 1, 1: 0.8}
    shared = overlap(wrong, ["x", "y"])
    pd.testing.assert_series_equal(shared["share"], pd.Series([0.5, 1], name="share"))


@given(st.integers(2, 12), st.integers(1, 99), st.booleans())
def test_repeats_deal_other_folds_that_are_as_fair(count, seed, grouped):
    codes, wells = np.arange(240) % 2, np.arange(240) // 6
    first, other = (assign_folds(codes, wells if grouped else None, count, s) for s in (0, seed))
    assert (first != other).any()
    assert sorted(np.bincount(other)) == sorted(np.bincount(first))
    assert len(set(other)) == count
    assert not grouped or len(set(zip(wells, other, strict=True))) == 40
