"""Labels that carry no information must not score above chance, wherever they lie."""

import numpy as np
import pandas as pd
import pytest

from napari_cellpheno.classifiers import LinearSVM, cross_validate, retrain
from napari_cellpheno.classifiers.evaluation.groupings import Groupings
from tests.classifiers.test_validation import either_way


def alike_within(groups, seed=0):
    """Noise in which the cells of a group resemble each other, and nothing else matters."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(max(groups) + 1, 30))[groups] + 0.3 * rng.normal(size=(len(groups), 30))


def movie(sites):
    """Ten cells a site, each followed through six frames under a coin-flip label."""
    cell = np.arange(10 * sites).repeat(6)
    y = np.random.default_rng(1).permutation(np.arange(10 * sites) % 2)[cell]
    places = {"wells": 0 * cell, "fields": cell // 10, "times": np.arange(len(cell)) % 6}
    return alike_within(cell), y, places


def rare_class_in_one_well():
    wells = np.arange(30).repeat(12)
    y = np.where(np.arange(360) < 3, 2, wells % 2)
    return alike_within(wells), y, {"wells": wells, "fields": np.arange(360) // 4}


def a_well_for_each_class():
    wells = np.arange(80) // 40
    return alike_within(wells), wells, {"wells": wells, "fields": np.arange(80) // 10}


def obstacle(y, plates=None, wells=None, fields=None, times=None):
    return Groupings.of(y, plates, wells, fields, times).obstacle()


@either_way
def test_one_movie_gives_no_accuracy_and_several_give_chance(validate):
    X, y, places = movie(sites=1)
    assert validate(X, y).accuracy > 0.95
    assert validate(X, y, **places) is None
    assert "time points of a site" in obstacle(y, **places)
    X, y, places = movie(sites=8)
    scores = validate(X, y, **places)
    assert scores.held_out == "fields"
    assert scores.accuracy == pytest.approx(0.5, abs=0.15)


@either_way
def test_a_class_in_one_well_leaves_the_others_validated_by_wells(validate):
    X, y, places = rare_class_in_one_well()
    scores = validate(X, y, **places)
    assert scores.held_out == "wells"
    assert scores.accuracy < 0.7
    np.testing.assert_array_equal(scores.scored, y != 2)


@either_way
def test_classes_that_coincide_with_wells_fields_or_plates_get_no_accuracy(validate):
    X, y, places = a_well_for_each_class()
    for where, advice in [
        (places, "two wells each"),
        ({"wells": 0 * y, "fields": y}, "two fields each"),
        ({"plates": y, "wells": places["fields"]}, "on one plate"),
    ]:
        assert validate(X, y, **where) is None
        assert advice in obstacle(y, **where)


@either_way
def test_where_wells_cannot_be_held_out_only_one_well_is_scored(validate):
    wells = np.arange(200) // 40
    y = (wells == 4) & (np.arange(200) % 2 == 1)
    scores = validate(alike_within(wells), y, wells=wells, fields=np.arange(200) // 10)
    np.testing.assert_array_equal(scores.scored, wells == 4)
    assert scores.balanced_accuracy == pytest.approx(0.5, abs=0.17)


@pytest.mark.parametrize("seed", range(12))
def test_no_spread_of_labels_turns_well_effects_into_accuracy(seed):
    rng = np.random.default_rng(seed)
    wells = np.arange(rng.integers(2, 5)).repeat(40)
    mixed = rng.random(wells.max() + 1) < 0.4
    y = np.where(mixed[wells], rng.integers(2, size=len(wells)), wells == 0)
    scores = retrain(alike_within(wells, seed), y, wells=wells, fields=np.arange(len(y)) // 10)[1]
    assert scores is None or scores.balanced_accuracy_interval[0] < 0.5


def plates_that_disagree():
    """The one telling feature has its threshold at another value on each plate."""
    rng = np.random.default_rng(0)
    plates, y = np.arange(240) // 120, np.arange(240) % 2
    X = np.c_[4 * y + 12 * plates, 9 * plates] + rng.normal(0, 0.3, size=(240, 2))
    return X, y, {"plates": plates, "wells": np.arange(240) // 12}


@either_way
def test_held_out_plates_are_scored_as_well(validate):
    X, y, places = plates_that_disagree()
    scores = validate(X, y, **places)
    assert scores.accuracy > 0.95
    assert (scores.across_plates.held_out, scores.across_plates.folds) == ("plates", 2)
    assert scores.across_plates.accuracy == 0.5
    assert cross_validate(LinearSVM(), X, y, plates=0 * y).across_plates is None


@pytest.mark.parametrize(
    ("cells", "code", "said"),
    [
        (movie(sites=1), 1, "time points of a site"),
        (movie(sites=8), 0, "No classifier is clearly better than guessing"),
        (rare_class_in_one_well(), 0, "with wells held out"),
        (a_well_for_each_class(), 1, "Label two phenotypes in two wells each"),
        (plates_that_disagree(), 0, "50.0% with plates held out"),
    ],
)
def test_a_table_is_compared_by_the_same_rules(cellpheno, tmp_path, cells, code, said):
    X, y, places = cells
    headings = {"plates": "Plate", "wells": "Well", "fields": "Site", "times": "Timepoint"}
    table = pd.DataFrame(X).add_prefix("f").assign(Phenotype=y)
    table = table.assign(**{headings[name]: values + 1 for name, values in places.items()})
    table["Well"] = [f"B{well:02}" for well in table["Well"]]
    table["ImageNumber"] = table.groupby([headings[name] for name in places]).ngroup() + 1
    table.to_csv(tmp_path / "cells.csv", index=False)
    options = "-o", tmp_path / "study", "--classifiers", "linear", "--analyses", "none"
    printed = cellpheno("compare", tmp_path / "cells.csv", *options, code=code)
    assert said in " ".join(printed.split())
