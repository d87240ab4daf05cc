"""A fitted model as JSON values and plain arrays. docs/classifiers.md defines the format."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from sklearn.utils.validation import check_is_fitted

from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.svm.linear import LinearSVM
from napari_cellpheno.classifiers.svm.rbf import RbfSVM
from napari_cellpheno.errors import CellphenoError

_SCALING = ("origin", "rate", "centre", "gain", "weight")
_Positive = Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)]


class _Description(pydantic.BaseModel):
    kind: Literal["linear", "rbf"]
    classes: Annotated[
        list[str] | list[int] | list[bool] | list[float], pydantic.Field(min_length=2)
    ]
    features: list[str] | None
    C: _Positive
    gamma: _Positive | None
    sharpness: _Positive


def to_arrays(model: LinearSVM | RbfSVM) -> tuple[dict[str, Any], dict[str, Array]]:
    """A description fit for `json.dumps`, and numeric arrays fit for `numpy.savez`."""
    check_is_fitted(model)
    arrays = {name: getattr(model.scaling_, name) for name in _SCALING}
    arrays["intercept"] = model.intercept_
    if isinstance(model, RbfSVM):
        arrays |= {"coefficients": model.dual_coef_, "support_vectors": model.support_vectors_}
    else:
        arrays["coefficients"] = model.coef_
    description = _Description(
        kind="rbf" if isinstance(model, RbfSVM) else "linear",
        classes=model.classes_.tolist(),
        features=list(getattr(model, "feature_names_in_", [])) or None,
        C=model.C_,
        gamma=getattr(model, "gamma_", None),
        sharpness=model.sharpness_,
    )
    return description.model_dump(), arrays


def from_arrays(description: Mapping[str, Any], arrays: Mapping[str, Array]) -> LinearSVM | RbfSVM:
    """The model that `to_arrays` was given, with the same posteriors to the last bit."""
    try:
        stored = _Description.model_validate(description)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        raise damaged(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    n_classes = len(stored.classes)
    n_features = len(stored.features or ()) or np.size(arrays.get("origin", ()))

    model: LinearSVM | RbfSVM
    if stored.kind == "linear":
        model = LinearSVM()
        model.coef_ = _checked(arrays, "coefficients", np.float32, n_classes, n_features)
    elif stored.gamma is None:
        raise damaged("it has no gamma")
    else:
        model = RbfSVM()
        vectors = np.size(arrays.get("coefficients", ())) // n_classes
        model.dual_coef_ = _checked(arrays, "coefficients", np.float32, n_classes, vectors)
        model.support_vectors_ = _checked(
            arrays, "support_vectors", np.float32, vectors, n_features
        )
        model.gamma_ = stored.gamma
    model.scaling_ = Scaling(*(_checked(arrays, name, np.float64, n_features) for name in _SCALING))
    model.intercept_ = _checked(arrays, "intercept", np.float32, n_classes)
    model.C_, model.sharpness_ = stored.C, stored.sharpness
    model.classes_, model.n_features_in_ = np.array(stored.classes), n_features
    if stored.features:
        model.feature_names_in_ = np.array(stored.features, dtype=object)
    return model


def _checked(arrays: Mapping[str, Array], name: str, dtype: type, *shape: int) -> Array:
    if name not in arrays:
        raise damaged(f"it has no '{name}'")
    array = np.asarray(arrays[name])
    if array.shape != shape or not array.size:
        raise damaged(f"'{name}' has shape {array.shape} where {shape} is needed")
    if array.dtype.kind != "f" or not np.isfinite(array).all():
        raise damaged(f"'{name}' holds values that are not finite numbers")
    return np.array(array, dtype, order="C")


def damaged(cause: str) -> CellphenoError:
    return CellphenoError(f"The model is damaged ({cause}). Restore its file, or train it again.")
