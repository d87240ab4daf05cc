import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.utils.estimator_checks import parametrize_with_checks

from napari_cellpheno.classifiers import LinearSVM
from napari_cellpheno.classifiers.alternatives import (
    REGISTRY,
    Forest,
    GentleBoosting,
    KernelSVM,
    LinearDiscriminant,
    MajorityVote,
    MixtureOfExperts,
    Networks,
    Stepwise,
    entry,
    fit,
    pack,
    unpack,
)
from napari_cellpheno.errors import CellphenoError
from tests.classifiers.cells import blobs

QUICK = [name for name in REGISTRY if not name.endswith(("vote", "abbas-rbf"))]


@parametrize_with_checks(
    [
        KernelSVM("exprbf", "dag"),
        LinearDiscriminant(),
        GentleBoosting(10),
        Forest(3),
        Networks(hidden=4),
        MixtureOfExperts(2, 2),
        Stepwise(LinearSVM(), 2),
        MajorityVote([LinearDiscriminant("unit", shrink=False), GentleBoosting(5, joint=True)]),
    ]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def dirty(sizes, seed):
    X, y = blobs(sizes, features=6, gap=7, seed=seed)
    spoilt = np.where(np.arange(len(X)) % 7 == 0, np.inf, X[:, 5] * 1e200)
    return np.c_[X[:, :5], spoilt, 2 * X[:, 0], np.ones(len(X)), np.full(len(X), np.nan)], y


@pytest.mark.parametrize("name", [*QUICK, "vote"])
def test_each_learns_from_dirty_dependent_columns_beside_a_class_of_one(name):
    model = entry(name).make()
    if name == "vote":
        model.candidates = model.candidates[:3]
    fit(model, *dirty([25, 25, 25, 1], 0), groups=np.arange(76) % 2)
    X, y = dirty([30, 30, 30], 1)
    posteriors = model.predict_proba(X)
    assert posteriors.sum(axis=1) == pytest.approx(1)
    assert (model.classes_[posteriors.argmax(axis=1)] == y).mean() > 0.9
    assert posteriors.max(axis=1).mean() > 0.6


@pytest.mark.parametrize("name", ["exprbf-maxwin", "poly-dag", "gentle", "network", "experts"])
def test_curved_boundaries_are_learnt(name):
    X, y = make_circles(400, noise=0.1, factor=0.3, random_state=0)
    assert entry(name).make().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.95


@pytest.mark.parametrize("name", ["lda", "rbf-pairwise", "gentle", "network"])
def test_confidence_matches_accuracy(name):
    model = entry(name).make().fit(*blobs([150] * 3, features=5, gap=1.5))
    X, y = blobs([700] * 3, features=5, gap=1.5, seed=1)
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.06)


@pytest.mark.parametrize("name", ["linear", "sda+rbf", "joint-50", "network"])
def test_a_packed_classifier_comes_back_the_same(name, tmp_path):
    X, y = dirty([20, 20, 20], 0)
    table, wells = pd.DataFrame(X).add_prefix("f"), np.array(["B02", "B03", "B04"] * 20)
    model = fit(entry(name).make(), table, y, wells)
    description, arrays = pack(name, model, table, y, wells)
    np.savez(tmp_path / "model.npz", allow_pickle=False, **arrays)
    with np.load(tmp_path / "model.npz") as stored:
        again = unpack(json.loads(json.dumps(description)), stored)
    np.testing.assert_array_equal(again.predict_proba(table), model.predict_proba(table))
    assert again.classes_.tolist() == ["a", "b", "c"]
    assert ("X" in arrays) == (name != "linear")


@pytest.mark.parametrize(
    ("said", "held", "message"),
    [
        ({"name": "os.system"}, {}, "no classifier called 'os.system'"),
        ({"classes": ["a"]}, {}, "damaged"),
        ({"features": ["one"]}, {}, "features do not match"),
        ({}, {"X": np.zeros(3)}, "no training table"),
        ({}, {"codes": np.arange(10)}, "labels do not match"),
        ({}, {"codes": np.arange(4) % 2}, "labels do not match"),
        ({}, {"groups": np.arange(3)}, "groups"),
    ],
)
def test_a_damaged_package_is_refused(said, held, message):
    X, y = blobs([5, 5])
    description, arrays = pack("lda", LinearDiscriminant().fit(X, y), X, y)
    with pytest.raises(CellphenoError, match=message):
        unpack(description | said, arrays | held)


def test_names_are_listed_without_numpy():
    code = (
        "import sys; from napari_cellpheno.study.settings import StudySettings as S;"
        "assert 'vote' in S(classifiers=['all']).compared; assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
