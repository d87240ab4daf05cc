import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.datasets import make_circles
from sklearn.utils.estimator_checks import parametrize_with_checks

from napari_cellpheno.classifiers import LinearSVM, RbfSVM, cross_validate, training_data
from napari_cellpheno.classifiers.calibration import fit_inverse_temperature
from napari_cellpheno.classifiers.svm import rbf
from napari_cellpheno.errors import CellphenoError
from tests.classifiers.cells import blobs, wells_without_phenotypes

both = pytest.mark.parametrize("svm", [LinearSVM, RbfSVM])


@parametrize_with_checks([LinearSVM(), RbfSVM()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@both
def test_posteriors_are_close_to_the_true_ones(svm):
    model = svm().fit(*blobs([400] * 3, features=5, gap=1.5))
    X, _ = blobs([500] * 3, features=5, gap=1.5, seed=1)
    posteriors = model.predict_proba(X)
    assert abs(posteriors - softmax(1.5 * X[:, :3], axis=1)).mean() < 0.04
    np.testing.assert_array_equal(model.predict(X), model.classes_[posteriors.argmax(axis=1)])


def test_the_inverse_temperature_is_that_of_greatest_likelihood():
    X, _ = blobs([1000] * 3, features=3, gap=1)
    codes = np.repeat(np.arange(3), 1000)
    best = minimize_scalar(lambda s: -log_softmax(s * X / 4, axis=1)[np.arange(3000), codes].sum())
    assert fit_inverse_temperature(X / 4, codes)[0] == pytest.approx(best.x, rel=0.02)


@both
@pytest.mark.parametrize("classes", [2, 3, 16, 24])
@pytest.mark.parametrize("examples", [1, 2])
def test_a_click_or_two_per_class_is_right_but_not_certain(svm, classes, examples):
    X, y = blobs([examples] * classes, features=600, gap=0)
    model = svm().fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    confidence = model.predict_proba(X).max(axis=1)
    assert 1.1 / classes < confidence.min() <= confidence.max() < 0.9


@both
def test_a_single_example_beside_full_classes_is_learnt(svm):
    X, y = blobs([150, 150, 1], features=50, gap=6)
    assert svm().fit(X, y).predict(X[-1:]) == ["c"]


@both
def test_dirty_columns_cost_little(svm):
    X, y = blobs([200] * 3)
    random = np.random.default_rng(0)
    for value in (np.nan, np.inf, -np.inf, 1e300, -1e15):
        X[random.random(X.shape) < 0.004] = value
    table = pd.DataFrame(X).add_prefix("f").assign(empty=np.nan, constant=3)
    assert svm().fit(table[::2], y[::2]).score(table[1::2], y[1::2]) > 0.93


@both
def test_a_few_telling_features_are_found_among_a_thousand(svm):
    model = svm().fit(*blobs([25] * 4, features=1000))
    assert model.score(*blobs([100] * 4, features=1000, seed=1)) > 0.9


@both
def test_features_that_say_nothing_give_doubt(svm):
    X, y = blobs([30, 30], features=1000, gap=0)
    others = blobs([200], features=1000, gap=0, seed=1)[0]
    models = [svm().fit(X, np.random.default_rng(seed).permutation(y)) for seed in range(8)]
    assert np.mean([model.predict_proba(others).max(axis=1) for model in models]) < 0.6
    np.testing.assert_allclose(svm().fit(X * np.nan, y).predict_proba(others), 0.5, atol=0.05)


@both
def test_groups_keep_a_wells_look_from_passing_for_a_phenotype(svm):
    X, y, wells = wells_without_phenotypes()
    unseen = wells_without_phenotypes(seed=1)[0]
    assert svm().fit(X, y).predict_proba(unseen).max(axis=1).mean() > 0.8
    assert svm().fit(X, y, wells).predict_proba(unseen).max(axis=1).mean() < 0.7


@both
def test_one_group_per_class_still_fits(svm):
    X, y = blobs([40, 40])
    assert svm().fit(X, y, groups=y).predict_proba(X).max(axis=1).mean() > 0.9


@pytest.mark.parametrize("exact_cells", [10_000, 100])
def test_the_rbf_svm_bends_with_all_cells_or_with_landmarks(monkeypatch, exact_cells):
    monkeypatch.setattr(rbf, "_EXACT_CELLS", exact_cells)
    monkeypatch.setattr(rbf, "_LANDMARKS", 60)
    X, y = make_circles(800, noise=0.08, factor=0.5, random_state=0)
    model = RbfSVM().fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.98
    assert len(model.support_vectors_) < 200


def test_gamma_follows_the_scale_of_the_pattern():
    X = np.random.default_rng(0).uniform(0, 4, (1600, 2))
    y = X.astype(int).sum(axis=1) % 2
    model = RbfSVM().fit(X[:800], y[:800])
    assert model.gamma_ >= 4
    assert model.score(X[800:], y[800:]) > 0.9


def test_c_falls_as_labels_get_noisier():
    noisy, clean = (LinearSVM().fit(*blobs([300] * 3, 200, gap)) for gap in (1, 8))
    assert 2**-5 <= noisy.C_ < clean.C_ <= 2**6


def test_too_many_labels_are_thinned_without_losing_a_rare_class(monkeypatch):
    monkeypatch.setattr(training_data, "MAX_LABELS", 200)
    X, y = blobs([2000, 2000, 5], gap=6)
    result = cross_validate(LinearSVM(), X, y)
    assert result.confusion.sum(axis=1).tolist() == [99, 99, 5]
    assert result.balanced_accuracy > 0.9


@both
def test_neither_order_nor_threads_nor_company_changes_a_result(svm):
    X, y = blobs([70] * 3, gap=2)
    orders = [np.random.default_rng(seed).permutation(len(y)) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        models = list(threads.map(lambda order: svm().fit(X[order], y[order]), orders))
    for model in models:
        np.testing.assert_array_equal(model.predict_proba(X[:7]), models[0].predict_proba(X)[:7])


@both
def test_prediction_needs_little_memory_beside_its_result(svm):
    X, y = blobs([100, 100], features=100)
    model = svm().fit(X, y)
    many = np.tile(X.astype(np.float32), (1000, 1))
    tracemalloc.start()
    posteriors = model.predict_proba(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < many.nbytes / 3
    np.testing.assert_allclose(posteriors[-200:], posteriors[:200], atol=1e-5)


@both
def test_long_and_empty_tables_keep_their_rows(svm):
    X, y = blobs([10, 10])
    table = pd.DataFrame(X, index=np.arange(20)[::-1] / 2).add_prefix("f")
    model = svm().fit(table, y)
    np.testing.assert_array_equal(model.predict(pd.concat([table] * 700)), np.tile(y, 700))
    assert model.predict_proba(table[:0]).shape == (0, 2)


@both
@pytest.mark.parametrize(
    ("y", "groups", "message"),
    [
        (["mitotic"] * 300, None, "'mitotic'.*second phenotype"),
        (np.arange(300), None, "300 phenotypes"),
        (np.arange(300) / 7, None, "continuous"),
        (["a", "b", None] * 100, None, "100 of the 300 labels are missing"),
        (pd.Series(["a", "b", None] * 100, dtype="string"), None, "labels are missing"),
        ([0, 1, np.nan] * 100, None, "labels are missing"),
        (pd.Series(["a", 1] * 150), None, "mix names and numbers"),
        (np.arange(300) % 2, [1, 2], "300 cells but the groups"),
    ],
)
def test_unusable_labels_are_explained(svm, y, groups, message):
    with pytest.raises(CellphenoError, match=message):
        svm().fit(np.zeros((300, 2)), y, groups)


def test_cross_validation_explains_missing_labels_too():
    with pytest.raises(CellphenoError, match="labels are missing"):
        cross_validate(LinearSVM(), np.zeros((30, 2)), ["a", "b", None] * 10)


def test_pandas_gaps_in_features_and_wells_count_as_missing():
    X, y = blobs([30, 30], gap=2)
    X[::7, 0] = np.nan
    wells = ["A01", "A02", None] * 20
    found = cross_validate(LinearSVM(), pd.DataFrame(X, dtype="Float64"), y, wells=wells)
    expected = cross_validate(LinearSVM(), X, y, wells=[0, 1, 2] * 20)
    np.testing.assert_array_equal(found.probabilities, expected.probabilities)


@both
def test_columns_in_another_order_are_refused(svm):
    X, y = blobs([10, 10])
    table = pd.DataFrame(X).add_prefix("f")
    with pytest.raises(ValueError, match="same order"):
        svm().fit(table, y).predict(table.iloc[:, ::-1])


@both
def test_a_rare_class_keeps_its_fraction(svm):
    model = svm().fit(*blobs([1000, 10], gap=3))
    X, y = blobs([10_000, 100], gap=3, seed=1)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.01, abs=0.004)
    assert (model.predict(X[y == "b"]) == "b").mean() > 0.6


@pytest.mark.parametrize(("svm", "least"), [(LinearSVM, 0.84), (RbfSVM, 0.86)])
def test_murphy_hela(real_data, svm, least):
    with np.load(real_data / "phenotypes" / "murphy-hela-slf7dna.npz") as data:
        result = cross_validate(svm(), data["features"], data["labels"])
    assert result.accuracy > least
    assert result.probabilities.max(axis=1).mean() == pytest.approx(result.accuracy, abs=0.03)
    assert (np.diff(result.confidence_curve().accuracy[[0, 50, 70, 90]]) > 0).all()
