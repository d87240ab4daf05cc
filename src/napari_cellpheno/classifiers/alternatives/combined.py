"""What estimators that are made of other estimators share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from napari_cellpheno.classifiers.arrays import Array, Table
from napari_cellpheno.classifiers.base import RAW, training_cells
from napari_cellpheno.classifiers.training_data import Labelled


class Combined(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    classes_: Array

    @abstractmethod
    def _learn(self, cells: Labelled) -> None: ...

    @abstractmethod
    def _posteriors(self, X: Array) -> Array: ...

    def fit(self, X: Table, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Takes what `LinearSVM.fit` takes."""
        cells = training_cells(self, X, y, groups)
        self._learn(cells)
        self.classes_ = cells.classes
        return self

    def predict_proba(self, X: Table) -> Array:
        check_is_fitted(self, "classes_")
        return self._posteriors(validate_data(self, X, reset=False, ensure_min_samples=0, **RAW))

    def predict(self, X: Table) -> Array:
        codes = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[codes])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
