import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

from napari_cellpheno.classifiers import (
    CrossValidation,
    LinearSVM,
    choose_groups,
    cross_validate,
    retrain,
)
from napari_cellpheno.classifiers.folds import assign_folds, encode
from napari_cellpheno.errors import CellphenoError
from tests.classifiers.cells import blobs, wells_without_phenotypes

either_way = pytest.mark.parametrize(
    "validate",
    [
        lambda *cells, **places: cross_validate(LinearSVM(), *cells, **places),
        lambda *cells, **places: retrain(*cells, **places)[1],
    ],
    ids=["cross_validate", "retrain"],
)


def result_of(truth, probabilities, units=None):
    truth, probabilities = np.asarray(truth), np.asarray(probabilities)
    units = np.arange(len(truth)) if units is None else units
    classes = np.arange(probabilities.shape[1])
    return CrossValidation("cells", 5, classes, truth, probabilities, truth >= 0, units)


@pytest.mark.parametrize(
    ("y", "wells", "fields", "expected"),
    [
        ("aaabbb", "112122", "123456", "wells"),
        ("aaabbb", "112333", "123456", "fields"),
        ("aaabbb", "111222", "112333", "cells"),
        ("aaabbbc", "1121223", "1234567", "wells"),
        ("ab", "12", "12", "cells"),
    ],
)
def test_the_largest_unit_that_labels_allow_is_held_out(y, wells, fields, expected):
    held_out, groups = choose_groups(list(y), list(wells), list(fields))
    assert held_out == expected
    assert (groups if groups is None else "".join(groups)) == {
        "wells": wells,
        "fields": fields,
    }.get(expected)


def test_folds_keep_wells_whole_and_spread_each_class():
    wells = np.repeat(np.arange(15), np.arange(15) + 5)
    fold = assign_folds(wells % 3, wells)
    assert (pd.crosstab(wells, fold) > 0).sum(axis=1).eq(1).all()
    assert (pd.crosstab(wells % 3, fold).to_numpy() > 0).sum() == 3 * 5


@either_way
@pytest.mark.parametrize("sizes", [[1, 1], [2, 2, 2], [50, 2]])
def test_the_readout_waits_until_it_can_mean_something(validate, sizes):
    assert validate(*blobs(sizes)) is None


@either_way
def test_a_single_example_neither_blocks_nor_counts(validate):
    result = validate(*blobs([20, 1, 20], gap=8))
    assert result.accuracy == result.balanced_accuracy == 1
    np.testing.assert_array_equal(result.recall, [1, np.nan, 1])
    assert np.flatnonzero(~result.scored).tolist() == [20]
    assert result.probabilities[20, 1] == 0
    assert not len(result.disputed())


@either_way
def test_shuffled_labels_give_chance_and_know_it(validate):
    results = [validate(*blobs([20] * 3, 1000, gap=0, seed=seed)) for seed in range(10)]
    assert np.mean([r.accuracy for r in results]) == pytest.approx(1 / 3, abs=0.05)
    assert np.mean([r.probabilities.max(axis=1) for r in results]) < 0.45


@either_way
def test_holding_out_wells_exposes_a_well_effect(validate):
    X, y, wells = wells_without_phenotypes(wells=30)
    assert validate(X, y).accuracy > 0.9
    result = validate(X, y, wells=wells)
    assert (result.held_out, result.folds) == ("wells", 5)
    assert result.accuracy_interval[0] < 0.5 < result.accuracy_interval[1]


@either_way
def test_a_held_out_cell_has_no_say_in_the_model_that_scores_it(validate):
    X, y = blobs([60] * 3, features=64, gap=2)
    wells = np.arange(180) % 5
    before = validate(X, y, wells=wells).probabilities
    X[::10, 1::4] *= 50  # half of well 0, in columns that do not decide the order of the rows
    after = validate(X, y, wells=wells).probabilities
    np.testing.assert_array_equal(after[5::10], before[5::10])
    assert (after[1::5] != before[1::5]).any()


@either_way
def test_two_wells_for_each_class_make_two_folds(validate):
    X, y = blobs([40, 40])
    result = validate(X, y, wells=np.arange(80) // 20)
    assert (result.held_out, result.folds) == ("wells", 2)
    assert result.accuracy > 0.95


def test_retraining_is_fitting_and_cross_validating_in_any_order():
    X, y = blobs([80] * 3, gap=2.5)
    wells, order = np.arange(240) % 12, np.random.default_rng(0).permutation(240)
    model, result = retrain(X, y, wells=wells)
    alone = LinearSVM().fit(X, y, wells)
    np.testing.assert_array_equal(model.predict_proba(X), alone.predict_proba(X))
    apart = cross_validate(LinearSVM(), X, y, wells=wells)
    assert abs(result.probabilities - apart.probabilities).mean() < 0.02
    shuffled = retrain(X[order], y[order], wells=wells[order])[1]
    np.testing.assert_array_equal(shuffled.probabilities, result.probabilities[order])


@either_way
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 6)), min_size=6, max_size=30))
@example(labels=[(0, 0), (0, 2), (0, 2), (0, 2), (1, 1), (1, 1)])
def test_any_spread_of_labels_over_wells_gives_valid_scores(validate, labels):
    y, wells = np.array([(0, 0), (1, 0), *labels]).T
    result = validate(blobs([len(y)])[0], y, wells=wells)
    assert (result is None) == (np.count_nonzero(np.bincount(y) >= 3) < 2)
    if result is not None:
        np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
        assert result.scored[np.bincount(y)[y] >= 3].all()
        low, high = result.balanced_accuracy_interval
        assert 0 <= low <= result.balanced_accuracy <= high <= 1


def test_scores_are_scikit_learns_for_any_classifier():
    X, y = blobs([60, 30, 15], gap=2)
    result = cross_validate(KNeighborsClassifier(), pd.DataFrame(X), pd.Series(y))
    pair = y, result.predicted
    np.testing.assert_array_equal(result.confusion, metrics.confusion_matrix(*pair))
    np.testing.assert_allclose(result.recall, metrics.recall_score(*pair, average=None))
    np.testing.assert_allclose(result.precision, metrics.precision_score(*pair, average=None))
    assert result.accuracy == metrics.accuracy_score(*pair)
    assert result.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(*pair))


def test_each_fold_is_reported():
    reports = []
    cross_validate(KNeighborsClassifier(), *blobs([10, 10]), progress=lambda *r: reports.append(r))
    assert reports == [("Cross-validating", done, 5) for done in range(6)]


def test_cancelling_leaves_the_remaining_folds_unfitted():
    fitted = []

    class Counting(KNeighborsClassifier):
        def fit(self, X, y):
            fitted.append(len(X))
            return super().fit(X, y)

    def cancel_after_two(step, done, total):
        if done == 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        cross_validate(Counting(), *blobs([10, 10]), progress=cancel_after_two)
    assert fitted == [16, 16]


def test_the_interval_is_wilsons_and_widens_when_wells_fail_together():
    truth, calls = np.zeros(200, int), np.eye(2)[encode(np.arange(200) >= 160)]
    wilson = binomtest(160, 200).proportion_ci(method="wilson")
    assert result_of(truth, calls).accuracy_interval == pytest.approx(wilson, abs=0.002)
    low, high = result_of(truth, calls, np.arange(200) // 20).accuracy_interval
    assert high - low > 3 * (wilson.high - wilson.low)


def test_confidence_curve_and_disputes_by_hand():
    result = result_of([0, 0, 1, 1], [[0.95, 0.05], [0.45, 0.55], [0.3, 0.7], [0.8, 0.2]])
    curve = result.confidence_curve()
    places = [0, 60, 75, 90, 100]
    np.testing.assert_allclose(curve.thresholds[places], [0, 0.6, 0.75, 0.9, 1])
    np.testing.assert_allclose(curve.share_kept[places], [1, 0.75, 0.5, 0.25, 0])
    np.testing.assert_allclose(curve.accuracy[places], [0.5, 2 / 3, 0.5, 1, np.nan])
    assert (curve.first_to_vanish, curve.vanishes_at) == (1, 0.7)
    assert result.disputed().tolist() == [3, 1]


@either_way
def test_planted_mistakes_are_disputed_first(validate):
    X, y = blobs([60, 60], gap=5)
    y[[3, 100]] = "b", "a"
    assert set(validate(X, y).disputed()[:2]) == {3, 100}


@either_way
def test_wells_must_match_the_cells(validate):
    with pytest.raises(CellphenoError, match="20 cells but the wells"):
        validate(*blobs([10, 10]), wells=["A01"])
