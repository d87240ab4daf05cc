"""Cells unlike anything labelled, by their Mahalanobis distance to the nearest phenotype."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_cellpheno.classifiers.arrays import BLOCK_ROWS, Array, FeatureTable, Indices, as_matrix
from napari_cellpheno.classifiers.distances import squared_lengths
from napari_cellpheno.classifiers.folds import assign_folds, can_hold_out, encode, stratified_sample
from napari_cellpheno.classifiers.pca import leading_subspace
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.training_data import TrainingData

FAMILIAR = 0.95
"""The fraction of held-out labelled cells that lie within the threshold."""

FEWEST_LABELS = 20  # fewer have no 95th percentile
_MOST_LABELS = 1000
_FOLDS = 3  # it is learnt again after every click
_AXES = 24
_SHRINKAGE = 0.6  # of the covariance, towards a multiple of the identity


@dataclass(frozen=True, eq=False)
class UnfamiliarCells:
    """A detector of cells that are unlike every labelled phenotype.

    A classifier gives each cell one of the phenotypes that it knows, often confidently. This
    measures the Mahalanobis distance to the nearest of them, as in [1]_, against the 95th
    percentile of that distance among labelled cells of held-out wells.

    Attributes
    ----------
    scaling : Scaling
        From raw features to comparable ones.
    means : (phenotypes, features) array
        The mean of each phenotype's scaled features.
    axes : (features, axes) array
        The directions in which cells of one phenotype vary most, each scaled so that its square
        is the part of a squared distance that this variation explains.
    threshold : float
        The squared distance beyond which a cell is unfamiliar.

    References
    ----------
    .. [1] Lee, Lee, Lee and Shin (2018). A simple unified framework for detecting
       out-of-distribution samples and adversarial attacks. NeurIPS 31.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 30))
    >>> X[50:, :10] += 5
    >>> detector = UnfamiliarCells.learn(X, ["flat"] * 50 + ["round"] * 50)
    >>> (detector.unfamiliarity([[0.0] * 30, [-4.0] * 30]) > 1).tolist()
    [False, True]
    """

    scaling: Scaling
    means: Array
    axes: Array
    threshold: float = 1.0

    @classmethod
    def learn(cls, X: FeatureTable, y: ArrayLike, groups: ArrayLike | None = None) -> Self | None:
        """Learn what the labelled cells are like.

        Parameters
        ----------
        X : (cells, features) array or DataFrame
            Raw features. NaN and infinities count as missing.
        y : (cells,) array of str or int
            Each cell's phenotype.
        groups : (cells,) array, optional
            Each cell's well or field, which is held out whole to set the threshold.

        Returns
        -------
        UnfamiliarCells or None
            None until twenty labelled cells can be held out.
        """
        cells = TrainingData.of(as_matrix(X), y, groups)
        rows = stratified_sample(cells.codes, _MOST_LABELS)
        raw, codes = cells.X[rows], cells.codes[rows]
        units = None if cells.groups is None else encode(cells.groups[rows])
        usable = units is not None and can_hold_out(codes, units)
        fold = assign_folds(codes, units if usable else None, _FOLDS)
        distances: list[float] = []
        for number in range(fold.max() + 1):
            kept = fold != number
            # A cell whose phenotype has lost most of its examples is itself unfamiliar.
            known = 2 * np.bincount(codes, kept) >= np.bincount(codes)
            tested = ~kept & known[codes]
            if tested.any():
                distances.extend(cls._of(raw[kept], codes[kept])._squared_distances(raw[tested]))
        if len(distances) < FEWEST_LABELS:
            return None
        threshold = float(np.quantile(distances, FAMILIAR))
        return replace(cls._of(raw, codes), threshold=threshold) if threshold > 0 else None

    @classmethod
    def _of(cls, X: Array, codes: Indices) -> Self:
        """The phenotypes' means and pooled covariance, with no threshold yet."""
        scaling = Scaling.for_distances(X)
        # Values are clipped at about the labelled range, so that no one feature decides.
        scaling = replace(scaling, gain=2 * scaling.gain)
        scaled = scaling.apply(X)
        codes = encode(codes)
        means = np.array([scaled[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
        scaled -= means[codes]
        directions, variances = _principal_axes(scaled)
        width = X.shape[1]
        total = float(squared_lengths(scaled).mean())
        rest = max(total - variances.sum(), 0) / max(width - len(variances), 1)
        floor = _SHRINKAGE * total / width + 1e-12
        ratios = ((1 - _SHRINKAGE) * rest + floor) / ((1 - _SHRINKAGE) * variances + floor)
        axes = directions * np.sqrt(np.maximum(1 - ratios, 0))
        return cls(scaling, means, axes.astype(np.float32))

    def unfamiliarity(self, X: FeatureTable) -> Array:
        """Each cell's distance to the nearest phenotype, as a multiple of the threshold.

        Parameters
        ----------
        X : (cells, features) array or DataFrame
            Raw features, in the columns that `learn` was given.

        Returns
        -------
        (cells,) array of float32
            Above 1 for an unfamiliar cell.
        """
        return np.sqrt(self._squared_distances(as_matrix(X)) / np.float32(self.threshold))

    def _squared_distances(self, X: Array) -> Array:
        centres = self.means @ self.axes
        # |z − m|² − |(z − m) A|² is |z|² − |z A|², plus a linear function of z for each mean.
        slopes = 2 * (self.axes @ centres.T - self.means.T)
        intercepts = squared_lengths(self.means) - squared_lengths(centres)
        both = np.hstack([self.axes, slopes])
        distances = np.empty(math.ceil(len(X) / BLOCK_ROWS) * BLOCK_ROWS, np.float32)
        for start in range(0, len(X), BLOCK_ROWS):
            scaled = self.scaling.apply(X[start : start + BLOCK_ROWS])
            # Equal blocks keep a cell's result the same whichever cells it comes with.
            scaled = np.pad(scaled, ((0, BLOCK_ROWS - len(scaled)), (0, 0)))
            along, linear = np.hsplit(scaled @ both, [self.axes.shape[1]])
            nearest = (linear + intercepts).min(axis=1)
            distances[start : start + BLOCK_ROWS] = (
                squared_lengths(scaled) - squared_lengths(along) + nearest
            )
        return np.maximum(distances[: len(X)], 0)

    def to_arrays(self) -> dict[str, Array]:
        """The detector as plain arrays, by name, which `from_arrays` restores exactly."""
        own = {"means": self.means, "axes": self.axes, "threshold": np.array(self.threshold)}
        return asdict(self.scaling) | own

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The detector that `to_arrays` described.

        Parameters
        ----------
        arrays : mapping of str to array

        Raises
        ------
        KeyError, ValueError
            If an array is missing, or their shapes disagree.
        """
        scaling = {field.name: arrays[field.name] for field in fields(Scaling)}
        means, axes = arrays["means"], arrays["axes"]
        if len({means.shape[1:], axes.shape[:-1], *(a.shape for a in scaling.values())}) > 1:
            raise ValueError("the arrays that describe its labelled cells differ in size")
        return cls(Scaling(**scaling), means, axes, float(arrays["threshold"]))


def _principal_axes(centred: Array) -> tuple[Array, Array]:
    """The leading principal directions, as columns, and the variance along each."""
    axes = leading_subspace(centred, min(_AXES, *centred.shape))
    along = centred @ axes
    variances, rotation = np.linalg.eigh(along.T @ along / len(centred))
    return axes @ rotation, np.maximum(variances, 0)
