import numpy as np
import pandas as pd
import pytest

from napari_cellpheno.classifiers import (
    LearningCurve,
    LinearSVM,
    cross_validate,
    driving_features,
    learning_curve,
)
from tests.classifiers.cells import blobs


def test_a_hard_problem_wants_more_labels():
    X, y = blobs([32] * 4, features=300, gap=2.5)
    curve = learning_curve(X, y)
    assert curve.labels.tolist() == [8, 16, 32, 64, 128]
    assert curve.accuracy[-1] == cross_validate(LinearSVM(), X, y).accuracy
    assert curve.more_would_help


def test_a_solved_problem_does_not():
    assert not learning_curve(*blobs([32] * 2, gap=10)).more_would_help


@pytest.mark.parametrize(
    ("percentages", "slope", "gain", "helps"),
    [
        ([96, 98, 99.8], 1.9, 0.2, False),  # still rising, but with nothing left to gain
        ([70, 75, 80], 5, 5, True),
        ([88, 93, 98], 5, 2, True),
        ([40, 60, 80, 80.5, 81], 0.5, 0.5, False),  # only the last two doublings count
        ([80, 81.1, 82.2], 1.1, 1.1, True),
        ([85, 84, 83], -1, 0, False),
    ],
)
def test_more_labels_help_if_the_curve_rises_and_has_room_to(percentages, slope, gain, helps):
    scores = np.array(percentages) / 100
    curve = LearningCurve(25 * 2 ** np.arange(len(scores)), scores, scores, np.c_[scores, scores])
    assert 100 * curve.gain_per_doubling == pytest.approx(slope)
    assert 100 * curve.expected_gain == pytest.approx(gain)
    assert curve.more_would_help is helps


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
