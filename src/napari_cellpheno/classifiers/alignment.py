"""Aligning one plate's features to another's, by the median and spread of comparable cells."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices

_MAD_TO_SD = 1.4826
# Standard errors for normal values, times √n: of the median in SDs, and of the MAD's logarithm.
_MEDIAN_ERROR, _MAD_ERROR = 1.253, 1.166
_NOISE, _CERTAIN = 2, 3  # standard errors at which a correction starts, and is made in full
_SHIFT_ERRORS, _SHIFT_SDS, _SHIFT_FEATURES = 4, 0.2, 0.02


class Profile(NamedTuple):
    """The distribution of each feature among some cells of a plate.

    Attributes
    ----------
    centre, spread : (features,) array
        The median, and the standard deviation from the median absolute deviation (MAD).
    cells : (features,) array
        How many cells have a value.
    field_error : (features,) array
        The standard error of `centre`, from how much whole fields differ.
    """

    centre: Array
    spread: Array
    cells: Array
    field_error: Array

    @classmethod
    def of(cls, fields: Sequence[Array]) -> Self:
        """From a (cells, features) array for each field. NaN and infinities are passed over."""
        values = np.vstack(fields)
        _, between, count = _centre_and_spread(np.array([_median(each)[0] for each in fields]))
        return cls(*_centre_and_spread(values), _MEDIAN_ERROR * between / np.sqrt(count.clip(1)))

    def take(self, columns: Indices) -> Self:
        """The profile of some features."""
        return type(self)(*(values[columns] for values in self))

    @property
    def error(self) -> Array:
        """The standard error of `centre`, from the sampling of cells alone."""
        error: Array = _MEDIAN_ERROR * self.spread / np.sqrt(self.cells.clip(1))
        return error

    def is_shifted_from(self, reference: Self) -> bool:
        """Whether one feature in fifty differs by more than the plates' own fields explain."""
        errors = np.hypot(*(np.fmax(each.error, each.field_error) for each in (self, reference)))
        least = np.maximum(_SHIFT_ERRORS * errors, _SHIFT_SDS * reference.spread)
        return bool(np.mean(abs(self.centre - reference.centre) > least) >= _SHIFT_FEATURES)


class Alignment(NamedTuple):
    """A scale and an offset for each feature, which make one profile like another.

    >>> dim = np.random.default_rng(0).normal(100, 10, size=(2000, 1))
    >>> alignment = Alignment.between(Profile.of([1.3 * dim]), Profile.of([dim]))
    >>> alignment.apply(np.array([[260.0]])).round().tolist()
    [[200.0]]
    """

    scale: Array
    offset: Array

    @classmethod
    def between(cls, profile: Profile, reference: Profile) -> Self | None:
        """The alignment to a reference, or None if the profiles differ by no more than noise.

        It equates robust z-scores, leaving alone what sampling can explain. Staining multiplies,
        and a ratio of medians is far more precise than one of MADs, so it is the scale of a
        positive feature unless the MADs contradict it.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            error = np.hypot(profile.error, reference.error)
            target = profile.centre + _beyond_noise(reference.centre - profile.centre, error)
            positive = (profile.centre > profile.spread) & (reference.centre > reference.spread)
            gain = np.where(positive, target / profile.centre, 1)
            error = _MAD_ERROR * np.sqrt(1 / profile.cells + 1 / reference.cells)
            excess = np.log(reference.spread / (gain * profile.spread))
            scale = gain * np.exp(_beyond_noise(excess, error))
        offset = np.nan_to_num(target - scale * profile.centre)
        if (scale == 1).all() and not offset.any():
            return None
        return cls(scale.astype(np.float32), offset.astype(np.float32))

    def apply(self, X: Array) -> Array:
        """Aligned rows of features."""
        with np.errstate(over="ignore"):
            aligned: Array = X * self.scale
        aligned += self.offset
        return aligned


def _beyond_noise(difference: Array, error: Array) -> Array:
    """A difference where it is certain, 0 where it is noise or undefined, and a part between."""
    weight = ((abs(difference) / error - _NOISE) / (_CERTAIN - _NOISE)).clip(0, 1)
    certain: Array = np.nan_to_num(difference * weight, posinf=0, neginf=0)
    return certain


def _centre_and_spread(values: Array) -> tuple[Array, Array, Array]:
    """Each column's median, its standard deviation from the MAD, and its number of values."""
    centre, count = _median(values)
    return centre, _MAD_TO_SD * _median(abs(values - centre.astype(values.dtype)))[0], count


def _median(values: Array) -> tuple[Array, Array]:
    """Each column's median of its finite values (NaN with none), and their number."""
    # Sorting puts NaN last, and is many times as fast as `nanmedian`.
    columns = np.where(np.isfinite(values), values, np.nan).T.copy()
    columns.sort(axis=1)
    count = np.count_nonzero(~np.isnan(columns), axis=1)
    middle = np.column_stack([np.maximum(count - 1, 0) // 2, count // 2])
    return np.take_along_axis(columns, middle, axis=1).mean(axis=1, dtype=float), count
