import pandas as pd

from napari_cellpheno.classifiers import LinearSVM, cross_validate, driving_features, learning_curve
from tests.classifiers.cells import blobs


def test_a_hard_problem_wants_more_labels():
    X, y = blobs([32] * 4, features=300, gap=2.5)
    curve = learning_curve(X, y)
    assert curve.labels.tolist() == [8, 16, 32, 64, 128]
    assert curve.accuracy[-1] == cross_validate(LinearSVM(), X, y).accuracy
    assert curve.more_would_help


def test_a_solved_problem_does_not():
    assert not learning_curve(*blobs([32] * 2, gap=10)).more_would_help


def test_few_labels_give_a_short_curve_or_none():
    assert learning_curve(*blobs([3, 3])).labels.tolist() == [2, 4, 6]
    assert learning_curve(*blobs([3, 2])) is None


def test_drivers_have_names_and_signs_whatever_their_units():
    X, y = blobs([60] * 3, features=4)
    table = pd.DataFrame(X * [1e6, -1e-6, 1, 0], columns=["area", "texture", "spots", "constant"])
    drivers = driving_features(LinearSVM().fit(table, y), 10)
    leading = {name: (found[0].feature, found[0].weight > 0) for name, found in drivers.items()}
    assert leading == {"a": ("area", True), "b": ("texture", False), "c": ("spots", True)}
    assert len(drivers["a"]) == 3
    assert [driver.feature for driver in driving_features(LinearSVM().fit(X, y), 1)["c"]] == [2]
