"""Any classifier of the registry as JSON values and plain arrays, and back."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from napari_cellpheno.classifiers.alternatives.registry import entry
from napari_cellpheno.classifiers.arrays import Array, Table, as_matrix
from napari_cellpheno.classifiers.base import fit
from napari_cellpheno.classifiers.folds import encode
from napari_cellpheno.classifiers.svm.linear import LinearSVM
from napari_cellpheno.classifiers.svm.rbf import RbfSVM
from napari_cellpheno.classifiers.svm.storage import damaged, from_arrays, to_arrays

__all__ = ["fit", "pack", "unpack"]


class _Refitted(pydantic.BaseModel):
    kind: Literal["refitted"] = "refitted"
    name: str
    classes: Annotated[
        list[str] | list[int] | list[bool] | list[float], pydantic.Field(min_length=2)
    ]
    features: list[str] | None


def pack(
    name: str, estimator: Any, X: Table, y: ArrayLike, groups: ArrayLike | None = None
) -> tuple[dict[str, Any], dict[str, Array]]:
    """What `to_arrays` gives where it can; else the name, and the table that `fit` was given."""
    if isinstance(estimator, LinearSVM | RbfSVM):
        return to_arrays(estimator)
    features = list(getattr(estimator, "feature_names_in_", [])) or None
    description = _Refitted(name=name, classes=estimator.classes_.tolist(), features=features)
    arrays = {"X": as_matrix(X), "codes": encode(y)}
    return description.model_dump(), arrays | ({} if groups is None else {"groups": encode(groups)})


def unpack(description: Mapping[str, Any], arrays: Mapping[str, Array]) -> Any:
    """The estimator that `pack` was given. Refitting takes as long as fitting did."""
    if description.get("kind") != "refitted":
        return from_arrays(description, arrays)
    try:
        stored = _Refitted.model_validate(description)
    except pydantic.ValidationError as error:
        raise damaged(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None
    X, codes = (np.asarray(arrays.get(name, ())) for name in ("X", "codes"))
    if X.ndim != 2 or X.dtype.kind != "f" or not X.size:
        raise damaged("it has no training table")
    one_each = codes.dtype.kind == "i" and codes.shape == (len(X),)
    if not (one_each and np.array_equal(np.unique(codes), range(len(stored.classes)))):
        raise damaged("its labels do not match its classes")
    if stored.features and len(stored.features) != X.shape[1]:
        raise damaged("its features do not match its training table")
    estimator = fit(
        entry(stored.name).make(), X, np.array(stored.classes)[codes], arrays.get("groups")
    )
    if stored.features:
        estimator.feature_names_in_ = np.array(stored.features, dtype=object)
    return estimator
