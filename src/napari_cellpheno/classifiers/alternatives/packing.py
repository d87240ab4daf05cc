"""Any classifier of the registry as JSON values and plain arrays, and back."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from napari_cellpheno.classifiers.alternatives.registry import entry
from napari_cellpheno.classifiers.arrays import Array, FeatureTable, as_matrix
from napari_cellpheno.classifiers.base import fit
from napari_cellpheno.classifiers.folds import encode
from napari_cellpheno.classifiers.svm.linear import LinearSVM
from napari_cellpheno.classifiers.svm.rbf import RbfSVM
from napari_cellpheno.classifiers.svm.storage import (
    StoredClasses,
    checked_description,
    damaged_model_error,
    from_arrays,
    to_arrays,
)

__all__ = ["fit", "pack", "unpack"]


class _Refitted(pydantic.BaseModel):
    """The JSON part of a classifier that is stored as its training table."""

    kind: Literal["refitted"] = "refitted"
    name: str
    classes: StoredClasses
    features: list[str] | None


def pack(
    name: str, estimator: Any, X: FeatureTable, y: ArrayLike, groups: ArrayLike | None = None
) -> tuple[dict[str, Any], dict[str, Array]]:
    """A fitted classifier of the registry as plain values, which can be saved without pickle.

    The two main SVMs are stored as by `to_arrays`, and any other as its name and training table.

    Parameters
    ----------
    name : str
        The classifier's name in the registry.
    estimator : classifier
        The fitted classifier.
    X, y, groups
        What it was fitted on.

    Returns
    -------
    description : dict
        Fit for `json.dumps`.
    arrays : dict of numeric arrays
        Fit for `numpy.savez`.

    Examples
    --------
    >>> X = [[1.0], [2.0], [3.0], [11.0], [12.0], [13.0]]
    >>> y = ["small"] * 3 + ["large"] * 3
    >>> description, arrays = pack("lda", entry("lda").make().fit(X, y), X, y)
    >>> unpack(description, arrays).predict([[12.5]]).tolist()
    ['large']
    """
    if isinstance(estimator, LinearSVM | RbfSVM):
        return to_arrays(estimator)
    features = list(getattr(estimator, "feature_names_in_", [])) or None
    description = _Refitted(name=name, classes=estimator.classes_.tolist(), features=features)
    arrays = {"X": as_matrix(X), "codes": encode(y)}
    if groups is not None:
        arrays["groups"] = encode(groups)
    return description.model_dump(), arrays


def unpack(description: Mapping[str, Any], arrays: Mapping[str, Array]) -> Any:
    """The classifier that `pack` was given.

    All but the two main SVMs are fitted again, which takes as long as it did the first time.

    Parameters
    ----------
    description, arrays : mapping
        What `pack` returned.

    Returns
    -------
    estimator : classifier

    Raises
    ------
    CellphenoError
        If the values are damaged, or name no classifier.
    """
    if description.get("kind") != "refitted":
        return from_arrays(description, arrays)
    stored = checked_description(_Refitted, description)
    X, codes = (np.asarray(arrays.get(name, ())) for name in ("X", "codes"))
    if X.ndim != 2 or X.dtype.kind != "f" or not X.size:
        raise damaged_model_error("it has no training table")
    one_each = codes.dtype.kind == "i" and codes.shape == (len(X),)
    if not (one_each and np.array_equal(np.unique(codes), range(len(stored.classes)))):
        raise damaged_model_error("its labels do not match its classes")
    if stored.features and len(stored.features) != X.shape[1]:
        raise damaged_model_error("its features do not match its training table")
    estimator = fit(
        entry(stored.name).make(), X, np.array(stored.classes)[codes], arrays.get("groups")
    )
    if stored.features:
        estimator.feature_names_in_ = np.array(stored.features, dtype=object)
    return estimator
