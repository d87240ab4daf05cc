"""The base class of classifiers that are made of other classifiers."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from napari_cellpheno.classifiers.arrays import Array, FeatureTable
from napari_cellpheno.classifiers.base import RAW_INPUT, validate_training_data
from napari_cellpheno.classifiers.training_data import TrainingData


class MetaClassifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Base class of classifiers that check their input and leave the rest to inner ones."""

    classes_: Array

    @abstractmethod
    def _learn(self, cells: TrainingData) -> None:
        """Set the fitted attributes."""

    @abstractmethod
    def _posteriors(self, X: Array) -> Array:
        """(cells, classes) posteriors of checked, raw features."""

    def fit(self, X: FeatureTable, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit on raw features, labels and optional groups, as `LinearSVM.fit` does."""
        cells = validate_training_data(self, X, y, groups)
        self._learn(cells)
        self.classes_ = cells.classes
        return self

    def predict_proba(self, X: FeatureTable) -> Array:
        """(cells, classes) posteriors, in the order of `classes_`."""
        check_is_fitted(self, "classes_")
        raw = validate_data(self, X, reset=False, ensure_min_samples=0, **RAW_INPUT)
        return self._posteriors(raw)

    def predict(self, X: FeatureTable) -> Array:
        """The most probable class of each cell."""
        codes = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[codes])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
