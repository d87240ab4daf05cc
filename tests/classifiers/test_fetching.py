import numpy as np
import pandas as pd
import pytest

from napari_cellpheno.classifiers import (
    LinearSVM,
    confused_between,
    most_uncertain,
    similar_to,
    suggested,
    unlike_labelled,
)
from napari_cellpheno.errors import CellphenoError
from tests.classifiers.cells import blobs

KNOWN, LABELS = blobs([30] * 3, gap=3)
POOL, _ = blobs([1000] * 3, gap=3, seed=1)
FETCHES = {
    "uncertain": most_uncertain,
    "confused": lambda model, pool, n: confused_between(model, pool, "a", "b", n),
    "similar": lambda model, pool, n: similar_to(pool, KNOWN[0], n),
    "unlike": lambda model, pool, n: unlike_labelled(pool, KNOWN, n),
    "suggested": lambda model, pool, n: suggested(model, pool, KNOWN, LABELS, n),
    "first": lambda model, pool, n: suggested(None, pool, KNOWN[:0], [], n),
}


@pytest.fixture(scope="module")
def model():
    return LinearSVM().fit(KNOWN, LABELS)


def screen_with_a_rare_phenotype(features):
    """Two common phenotypes, then 10 rare cells in 5,000 that differ in a tenth of the features."""
    X, y = blobs([2500, 2490, 10], features)
    X[y == "c", -features // 10 :] += 6
    return X, y


@pytest.mark.parametrize("name", FETCHES)
@pytest.mark.parametrize(
    "pool",
    [POOL, POOL[:7], POOL[:1], POOL[:0], np.ones((30, 10)), np.where(POOL > 1, np.nan, POOL)],
    ids=["large", "small", "one", "empty", "identical", "gaps"],
)
def test_every_fetch_gives_distinct_rows_and_the_same_again(model, name, pool):
    rows = FETCHES[name](model, pool, 20)
    assert len(set(rows)) == len(rows) == min(20, len(pool))
    np.testing.assert_array_equal(FETCHES[name](model, pd.DataFrame(pool), 5), rows[:5])
    assert not len(FETCHES[name](model, pool, 0))


def test_uncertain_cells_are_doubtful_and_not_repeats(model):
    rows = most_uncertain(model, POOL, 20)
    assert model.predict_proba(POOL[rows]).max() < 0.65
    copies = POOL[rows[0]] + np.random.default_rng(0).normal(0, 0.001, (500, 10))
    assert np.count_nonzero(most_uncertain(model, np.vstack([copies, POOL]), 20) < 500) <= 1


def test_confused_cells_lie_between_the_two_asked_for(model):
    posteriors = model.predict_proba(POOL[confused_between(model, POOL, "a", "c", 10)])
    assert posteriors[:, [0, 2]].min() > 0.3
    with pytest.raises(CellphenoError, match="'a' and 'z'"):
        confused_between(model, POOL, "a", "z", 10)


@pytest.mark.parametrize("features", [30, 600])
def test_one_rare_cell_leads_to_the_others_whatever_the_units(features):
    X, y = screen_with_a_rare_phenotype(features)
    X[:, 3] *= 1e9
    rows = similar_to(X, X[-1], 10)
    assert rows[0] == len(X) - 1
    assert set(y[rows]) == {"c"}


@pytest.mark.parametrize("features", [30, 600])
def test_an_unseen_phenotype_turns_up_in_the_first_few(features):
    X, y = screen_with_a_rare_phenotype(features)
    known, labels = X[:4990:100], y[:4990:100]
    assert y[unlike_labelled(X, known, 1)] == ["c"]
    assert "c" in y[suggested(LinearSVM().fit(known, labels), X, known, labels, 8)]
    assert set(y[suggested(None, X, known[:0], [], 8)]) == {"a", "b", "c"}


def test_lone_debris_does_not_crowd_out_a_rare_phenotype():
    X, y = screen_with_a_rare_phenotype(30)
    X[:40] = np.random.default_rng(0).normal(0, 5, (40, 30))
    assert "c" in y[suggested(None, X, X[100::100], y[100::100], 8)]


def test_labelled_cells_are_not_suggested_again(model):
    assert suggested(model, np.vstack([KNOWN, POOL]), KNOWN, LABELS, 50).min() >= len(KNOWN)


def test_suggestions_teach_more_than_twice_as_many_random_cells():
    X, y = blobs([3000, 3000, 60, 60], features=20)
    test = blobs([200] * 4, features=20, seed=1)
    rows, model = np.arange(0), None
    for _ in range(6):
        rows = np.append(rows, suggested(model, X, X[rows], y[rows], 20))
        model = LinearSVM().fit(X[rows], y[rows])
    drawn = np.random.default_rng(0).choice(len(y), 240, replace=False)
    assert model.score(*test) > LinearSVM().fit(X[drawn], y[drawn]).score(*test)


def test_other_columns_are_refused():
    with pytest.raises(CellphenoError, match="10 features"):
        unlike_labelled(POOL, KNOWN[:, :4], 5)


def test_named_columns_are_matched_by_name():
    pool, known = (pd.DataFrame(X).add_prefix("f") for X in (POOL, KNOWN))
    found = unlike_labelled(pool, known.iloc[:, ::-1], 5)
    assert found.tolist() == unlike_labelled(POOL, KNOWN, 5).tolist()
    assert similar_to(pool, pool.iloc[7, ::-1], 1).tolist() == [7]
