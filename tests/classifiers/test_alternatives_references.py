"""What is written here, beside published values and plain versions."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import f as f_distribution
from scipy.stats import norm, rankdata
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from napari_cellpheno.classifiers import LinearSVM, cross_validate
from napari_cellpheno.classifiers.alternatives import (
    GentleBoosting,
    KernelSVM,
    LinearDiscriminant,
    MajorityVote,
    Stepwise,
    entry,
    stepwise_discriminants,
)
from napari_cellpheno.classifiers.alternatives.boosting import boost
from napari_cellpheno.classifiers.alternatives.experts import Mixture
from napari_cellpheno.classifiers.alternatives.kernel_svm import kernel_values, pairwise_scores
from napari_cellpheno.classifiers.alternatives.scalers import learn_scaling
from napari_cellpheno.classifiers.alternatives.voting import best_subset
from tests.classifiers.cells import blobs


def coded(*args, **kwargs):
    X, y = blobs(*args, **kwargs)
    return X.astype(np.float32), np.unique(y, return_inverse=True)[1]


def plain_boosting(X, targets, base, rounds):
    scores = np.zeros(targets.shape)
    for _ in range(rounds):
        weights = base * np.exp(-targets * scores)
        weights /= weights.sum(axis=0)
        steps = []
        for column in X.T:
            for threshold in np.unique(column)[:-1]:
                step = np.empty(targets.shape)
                for side in (column > threshold, column <= threshold):
                    step[side] = np.average(targets[side], axis=0, weights=weights[side])
                steps.append(step)
        scores += min(steps, key=lambda step: (weights * (targets - step) ** 2).sum())
    return scores


@pytest.mark.parametrize("joint", [False, True])
def test_boosting_is_that_of_a_search_over_every_stump(joint):
    X, codes = coded([30, 15, 10], features=3, gap=1)
    X[:, 2] = X[:, 2].round()
    targets = np.where(codes[:, None] == np.arange(3), 1.0, -1.0)
    if joint:
        expected = plain_boosting(X, targets, 1 / np.bincount(codes)[codes, None], 6)
    else:
        expected = np.hstack([plain_boosting(X, targets[:, [k]], 1, 6) for k in range(3)])
    np.testing.assert_allclose(boost(X, codes, 6, joint)(X), expected, atol=1e-9)


def test_a_class_that_one_stump_separates_does_not_stall_joint_boosting():
    X, codes = coded([40] * 5, features=5, gap=2)
    X[codes == 0, 0] += 100
    assert (boost(X, codes, 40, True)(X).argmax(axis=1) == codes).mean() > 0.95


@pytest.mark.parametrize("joint", [False, True])
def test_the_rules_are_the_whole_model_in_the_users_units(joint):
    X, y = blobs([150] * 3, features=3, gap=2)
    table = pd.DataFrame(1000 + 50 * X, columns=["Area", "Mean", "Entropy"]).astype(np.float32)
    model, totals = (
        GentleBoosting(12, joint).fit(table, y),
        pd.DataFrame(0.0, table.index, [*"abc"]),
    )
    for rule in model.rules():
        name, cut, above, below = re.fullmatch(
            r"If (\w+) > (.*) then (.*); else (.*)", rule
        ).groups()
        passed = table[name] > np.float32(cut)
        for cells, gains in ((passed, above), (~passed, below)):
            for phenotype, gain in map(str.split, gains.split(", ")):
                totals.loc[cells, phenotype] += float(gain)
    centred = totals.sub(totals.mean(axis=1), axis=0)
    np.testing.assert_allclose(centred, model.decision_function(table), atol=0.01)


def test_kernels_follow_their_formulas():
    u, v = np.random.default_rng(0).normal(size=(2, 5, 4))
    expected = {
        "linear": u @ v.T,
        "rbf": np.exp(-0.3 * cdist(u, v) ** 2),
        "exprbf": np.exp(-0.3 * cdist(u, v)),
        "poly": (0.3 * u @ v.T + 1) ** 2,
    }
    for kernel, values in expected.items():
        np.testing.assert_allclose(kernel_values(kernel, 0.3, u, v), values)


@pytest.mark.parametrize("classes", [2, 5])
def test_pairwise_votes_are_those_of_libsvm(classes):
    (X, codes), unseen = coded([30] * classes, 5, 1), coded([200] * classes, 5, 1, seed=1)[0]
    ours = KernelSVM("rbf", "pairwise")._train(X, codes, 4, 0.3)(unseen).argmax(axis=1)
    assert (ours == SVC(C=4, gamma=0.3).fit(X, codes).predict(unseen)).mean() > 0.998


def test_schemes_settle_a_circle_of_wins_their_own_way():
    circle = np.array([[1.0, -3.0, 2.0]])  # 0 beats 1, 2 beats 0 and 1 beats 2
    assert pairwise_scores(circle, "pairwise").argmax() == 0  # a tie goes to the earliest
    assert pairwise_scores(circle, "dag").argmax() == 1  # 0 is out against 2, and 2 against 1


def test_the_dag_is_the_walk_down_a_list():
    decided = np.random.default_rng(0).normal(size=(50, 15))
    for row, scores in zip(decided, pairwise_scores(decided, "dag"), strict=True):
        margin, left = (
            dict(zip(zip(*np.triu_indices(6, 1), strict=True), row, strict=True)),
            [*range(6)],
        )
        while len(left) > 1:
            left.pop(-1 if margin[left[0], left[-1]] > 0 else 0)
        assert scores.argmax() == left[0]


def test_abbas_grid_finds_the_optimum_of_a_grid_search():
    X, y = blobs([15, 15], features=4, gap=1.5)
    model = entry("abbas-rbf").make()
    cells, trials = model._fit(X, y, None)
    C, gamma = model.settings_
    grid = {"svc__C": [0.5, C, 64], "svc__gamma": [2**-5, gamma, 2]}
    search = GridSearchCV(
        make_pipeline(MinMaxScaler(), SVC()), grid, cv=PredefinedSplit(trials.fold)
    )
    scores = search.fit(cells.X, cells.codes).cv_results_["mean_test_score"]
    assert scores[4] == pytest.approx(scores.max())


def test_lda_with_dependent_features_is_lda_without_them():
    X, y = load_iris(return_X_y=True)
    X, y = X[20:], y[20:]
    more = np.c_[X, X[:, 0] + X[:, 1], X[:, 2]]
    ours = LinearDiscriminant("unit", shrink=False).fit(more, y).decision_function(more)
    theirs = LinearDiscriminantAnalysis("lsqr").fit(X, y).decision_function(X)
    np.testing.assert_allclose(ours, theirs - theirs.mean(axis=1, keepdims=True), atol=0.02)


@pytest.mark.parametrize("name", ["lda", "linear-whitened"])
def test_wide_tables_are_learnt_from_through_their_leading_axes(name):
    X, y = blobs([200, 200], features=300, gap=0)
    X[y == "a", :30] += 1
    assert entry(name).make().fit(X[::3], y[::3]).score(X, y) > 0.95


def test_normal_scores_are_those_of_ranks():
    X = np.random.default_rng(0).lognormal(size=(500, 1))
    scaled = learn_scaling("normal", X, np.arange(500) % 2).apply(X)[:, 0]
    assert abs(scaled - norm.ppf((rankdata(X) - 0.5) / 500)).mean() < 0.01


def test_the_gradient_of_the_mixture_is_the_slope_of_its_loss():
    X, codes = coded([5, 5, 5], features=3)
    mixture, inputs = Mixture.random(3, 2, 4, 3), Mixture.inputs(X)
    slope = approx_fprime(
        mixture.weights, lambda w: replace(mixture, weights=w).loss_and_gradient(inputs, codes)[0]
    )
    loss, gradient = mixture.loss_and_gradient(inputs, codes)
    np.testing.assert_allclose(gradient, slope, atol=1e-4)
    decay = mixture.weights @ mixture.weights / 2
    assert loss == pytest.approx(decay - mixture(X)[np.arange(15), codes].sum())


def test_stepwise_analysis_of_the_irises():
    columns, F, p, wilks = zip(*stepwise_discriminants(*load_iris(return_X_y=True)), strict=True)
    assert columns == (2, 1, 3, 0)
    assert pytest.approx((1180.16, 43.04, 34.57, 4.72), abs=0.005) == F
    assert wilks == pytest.approx((0.058628, 0.036884, 0.024976, 0.023439), abs=5e-7)
    assert [each < 1e-4 for each in p] == [True, True, True, False]


def plain_stepwise(X, codes):
    def wilks(columns):
        within = sum(np.atleast_2d(np.cov(X[codes == k][:, columns].T)) * 39 for k in range(3))
        return np.linalg.det(within) / np.linalg.det(np.atleast_2d(np.cov(X[:, columns].T)) * 119)

    def p(column, others):
        ratio, freedom = (
            (wilks(others) if others else 1) / wilks([*others, column]),
            117 - len(others),
        )
        return f_distribution.sf((ratio - 1) * freedom / 2, 2, freedom)

    members, removals = [], 0
    while True:
        staying = {c: p(c, [other for other in members if other != c]) for c in members}
        entering = {c: p(c, members) for c in range(X.shape[1]) if c not in members}
        if max(staying.values(), default=0) > 0.15:
            members.remove(max(staying, key=staying.get))
            removals += 1
        elif min(entering.values(), default=1) <= 0.15:
            members.append(min(entering, key=entering.get))
        else:
            return members, removals


def test_stepwise_analysis_removes_a_feature_that_later_ones_explain():
    X, codes = blobs([40] * 3, features=6, gap=0)[0], np.repeat(np.arange(3), 40)
    X[:, :2] += np.array([[0, 0], [2, 0], [2, 2]])[codes]
    X[:, 5] = X[:, 0] + X[:, 1] + 0.4 * X[:, 5]
    members, removals = plain_stepwise(X, codes)
    assert removals
    assert [member.column for member in stepwise_discriminants(X, codes)] == members


def test_a_feature_that_is_constant_within_classes_is_selected():
    X, y = blobs([20, 20, 20], gap=0)
    X[:, 4], X[:, 7] = y == "a", y == "b"
    assert {4, 7} <= set(Stepwise(LinearSVM()).fit(X, y).columns_)


def test_selection_finds_nothing_in_noise():
    X, y = blobs([30, 30], features=1500, gap=0)
    assert cross_validate(Stepwise(LinearSVM(), 10), X, y).accuracy < 0.66


def test_the_best_subset_leaves_out_who_is_always_wrong():
    right = np.array([[0.9, 0.9, 0.3], [0.9, 0.3, 0.9], [0.3, 0.9, 0.9], [0.1, 0.1, 0.1]])
    assert best_subset(np.stack([right, 1 - right], axis=2), np.zeros(3, int)) == (0, 1, 2)


def test_two_votes_beat_one_that_is_surer():
    class Sure:
        def __init__(self, *posteriors):
            self.predict_proba = lambda X: np.array([posteriors])

    vote = MajorityVote([])
    vote.members_ = [Sure(0.55, 0.45), Sure(0.55, 0.45), Sure(0.01, 0.99)]
    posteriors = vote._posteriors(np.zeros((1, 1)))[0]
    assert posteriors[0] > posteriors[1] == pytest.approx(0.5, abs=0.001)
