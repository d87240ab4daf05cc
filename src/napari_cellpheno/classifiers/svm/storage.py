"""A fitted model as JSON values and plain arrays. docs/classifiers.md defines the format."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import pydantic
from sklearn.utils.validation import check_is_fitted

from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.svm.linear import LinearSVM
from napari_cellpheno.classifiers.svm.rbf import RbfSVM
from napari_cellpheno.errors import CellphenoError

_SCALING = ("origin", "rate", "centre", "gain", "weight")
_Schema = TypeVar("_Schema", bound=pydantic.BaseModel)
StoredClasses = Annotated[
    list[str] | list[int] | list[bool] | list[float], pydantic.Field(min_length=2)
]
_Positive = Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)]


class _Description(pydantic.BaseModel):
    """The JSON part of a stored SVM. Its keys and their order are part of a model's digest."""

    kind: Literal["linear", "rbf"]
    classes: StoredClasses
    features: list[str] | None
    C: _Positive
    gamma: _Positive | None
    sharpness: _Positive  # the inverse temperature


def to_arrays(model: LinearSVM | RbfSVM) -> tuple[dict[str, Any], dict[str, Array]]:
    """A fitted SVM as plain values, which can be saved without pickle.

    Parameters
    ----------
    model : LinearSVM or RbfSVM

    Returns
    -------
    description : dict
        Fit for `json.dumps`.
    arrays : dict of numeric arrays
        Fit for `numpy.savez`.

    Examples
    --------
    >>> description, arrays = to_arrays(LinearSVM().fit([[1.0], [9.0]], ["small", "large"]))
    >>> description["classes"], arrays["coefficients"].shape
    (['large', 'small'], (2, 1))
    """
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
        sharpness=model.inverse_temperature_,
    )
    return description.model_dump(), arrays


def from_arrays(description: Mapping[str, Any], arrays: Mapping[str, Array]) -> LinearSVM | RbfSVM:
    """The SVM that `to_arrays` was given, with the same posteriors to the last bit.

    Parameters
    ----------
    description, arrays : mapping
        What `to_arrays` returned.

    Returns
    -------
    model : LinearSVM or RbfSVM

    Raises
    ------
    CellphenoError
        If a value is missing, of the wrong shape or not finite.

    Examples
    --------
    >>> model = LinearSVM().fit([[1.0], [9.0]], ["small", "large"])
    >>> from_arrays(*to_arrays(model)).predict([[8.0]]).tolist()
    ['large']
    """
    stored = checked_description(_Description, description)
    n_classes = len(stored.classes)
    n_features = len(stored.features or ()) or np.size(arrays.get("origin", ()))

    model: LinearSVM | RbfSVM
    if stored.kind == "linear":
        model = LinearSVM()
        model.coef_ = _checked(arrays, "coefficients", np.float32, n_classes, n_features)
    elif stored.gamma is None:
        raise damaged_model_error("it has no gamma")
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
    model.C_ = stored.C
    model.inverse_temperature_ = stored.sharpness
    model.classes_ = np.array(stored.classes)
    model.n_features_in_ = n_features
    if stored.features:
        model.feature_names_in_ = np.array(stored.features, dtype=object)
    return model


def checked_description(schema: type[_Schema], description: Mapping[str, Any]) -> _Schema:
    """A stored description, parsed, or an error that names its first fault."""
    try:
        return schema.model_validate(description)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        raise damaged_model_error(f"{key}: {fault['msg']}") from None


def _checked(arrays: Mapping[str, Array], name: str, dtype: type, *shape: int) -> Array:
    """The named array as `dtype`, if it is there, has this shape and is finite."""
    if name not in arrays:
        raise damaged_model_error(f"it has no '{name}'")
    array = np.asarray(arrays[name])
    if array.shape != shape or not array.size:
        raise damaged_model_error(f"'{name}' has shape {array.shape} where {shape} is needed")
    if array.dtype.kind != "f" or not np.isfinite(array).all():
        raise damaged_model_error(f"'{name}' holds values that are not finite numbers")
    return np.array(array, dtype, order="C")


def damaged_model_error(cause: str) -> CellphenoError:
    """The error for a stored model that cannot be used."""
    return CellphenoError(f"The model is damaged ({cause}). Restore its file, or train it again.")
