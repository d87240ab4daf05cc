"""Stepwise discriminant analysis (Jennrich 1977), with which Huang and Murphy chose features."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from napari_cellpheno.classifiers.arrays import Array, Indices

_TO_ENTER = 0.15  # and to stay
# Added to both scatters, so that a combination of the members gains nothing, and a feature that is
# constant within classes divides nothing by zero.
_RIDGE = 1e-8
_MOST_STEPS = 200


class Entered(NamedTuple):
    """A column, with its F statistic, that one's p-value and Wilks' lambda as it entered."""

    column: int
    F: float
    p: float
    wilks_lambda: float


class _Scatter:
    """A scatter matrix, of which only the members' rows are ever computed."""

    def __init__(self, deviations: Array) -> None:
        self._ridge = _RIDGE * len(deviations)
        self._diagonal: Array = (deviations**2).sum(axis=0) + self._ridge
        self._deviations = deviations
        self._rows: dict[int, Array] = {}

    def residuals(self, members: list[int]) -> Array:
        """The scatter of each column that the members other than itself do not explain."""
        if not members:
            return self._diagonal
        for column in set(members) - set(self._rows):
            self._rows[column] = self._deviations[:, column] @ self._deviations
        rows = np.array([self._rows[column] for column in members])
        inverse = np.linalg.inv(rows[:, members] + self._ridge * np.eye(len(members)))
        left: Array = self._diagonal - (rows * (inverse @ rows)).sum(axis=0)
        left[members] = 1 / inverse.diagonal()
        return left.clip(self._ridge)


def stepwise_discriminants(X: Array, codes: Indices) -> list[Entered]:
    """The columns of a finite X that are members at the end, in the order that they entered."""
    centred = X - X.mean(axis=0, dtype=float)
    centred /= np.where(np.ptp(X, axis=0) > 0, centred.std(axis=0), np.inf)
    means = np.array([centred[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
    within, total = _Scatter(centred - means[codes]), _Scatter(centred)
    members: dict[int, Entered] = {}
    wilks, between = 1.0, len(means) - 1
    for _ in range(_MOST_STEPS):
        inside, freedom = list(members), len(X) - len(means) - len(members)
        gain = total.residuals(inside) / within.residuals(inside)
        weakest = min(inside, key=gain.__getitem__, default=None)
        if weakest is not None and _test(gain[weakest], between, freedom + 1)[1] > _TO_ENTER:
            wilks *= gain[members.pop(weakest).column]
            continue
        gain[inside] = 1
        strongest = int(gain.argmax())
        F, p = _test(gain[strongest], between, freedom)
        if p > _TO_ENTER:
            break
        wilks /= gain[strongest]
        members[strongest] = Entered(strongest, F, p, float(wilks))
    return list(members.values())


def _test(gain: float, between: int, freedom: int) -> tuple[float, float]:
    """F and its p-value, for a feature that divides Wilks' lambda by `gain`."""
    F = max(gain - 1, 0) * freedom / between
    return float(F), float(fdtrc(between, freedom, F)) if freedom > 0 else 1.0
