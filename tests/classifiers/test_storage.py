import io
import json

import numpy as np
import pandas as pd
import pytest

from napari_cellpheno.classifiers import LinearSVM, RbfSVM, from_arrays, to_arrays
from napari_cellpheno.errors import CellphenoError
from tests.classifiers.cells import blobs

DESCRIPTION = {
    "kind": "rbf",
    "classes": ["flat", "round"],
    "features": None,
    "C": 8.0,
    "gamma": 0.5,
    "sharpness": 2.0,
}
ARRAYS = {
    "origin": np.array([1.0, 0.0]),
    "rate": np.array([2.0, 1.0]),
    "centre": np.array([0.5, 0.0]),
    "gain": np.array([1.0, 1.0]),
    "weight": np.array([2.0, 3.0]),
    "intercept": np.array([0.25, -0.25]),
    "coefficients": np.array([[-1.0, 0.5], [1.0, -0.5]]),
    "support_vectors": np.array([[1.0, -3.0], [0.0, 0.0]]),
}


@pytest.mark.parametrize("svm", [LinearSVM, RbfSVM])
@pytest.mark.parametrize("labels", [["b", "ä", "10"], [7, 2, 30], [True, False], [1.0, 2.0]])
def test_round_trip_is_exact(svm, labels):
    X = pd.DataFrame(blobs([20] * len(labels), gap=2)[0]).add_prefix("f")
    model = svm().fit(X, np.repeat(labels, 20))
    description, arrays = to_arrays(model)
    file = io.BytesIO()
    np.savez(file, **arrays)
    file.seek(0)
    with np.load(file, allow_pickle=False) as stored:
        loaded = from_arrays(json.loads(json.dumps(description)), stored)
    assert type(loaded) is svm
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize(
    ("kind", "decision"), [("linear", 1 + 1.5 - 0.25), ("rbf", 1 - 0.5 * np.exp(-5) - 0.25)]
)
def test_the_documented_format_by_hand(kind, decision):
    """Saved models depend on this arithmetic, so these values may never change."""
    cell = [[1 + (np.e - 1) / 2, -1000]]  # scales to (1, −3), the second by clipping
    posterior = from_arrays(DESCRIPTION | {"kind": kind}, ARRAYS).predict_proba(cell)[0, 1]
    assert posterior == pytest.approx(1 / (1 + np.exp(-4 * decision)), abs=1e-6)


@pytest.mark.parametrize("name", ARRAYS)
@pytest.mark.parametrize(
    "damage", [None, lambda a: a[:1], lambda a: a * np.nan, lambda a: a.astype(str)]
)
def test_damaged_arrays_are_refused(name, damage):
    arrays = {key: array for key, array in ARRAYS.items() if key != name}
    if damage:
        arrays[name] = damage(ARRAYS[name])
    with pytest.raises(CellphenoError, match="damaged"):
        from_arrays(DESCRIPTION, arrays)


@pytest.mark.parametrize(
    "change",
    [{"kind": "forest"}, {"gamma": None}, {"sharpness": -1}, {"classes": []}, {"features": ["x"]}],
)
def test_a_damaged_description_is_refused(change):
    with pytest.raises(CellphenoError, match="damaged"):
        from_arrays(DESCRIPTION | change, ARRAYS)
