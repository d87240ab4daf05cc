"""The scale on which wells are compared: log odds, logarithms or the values themselves."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit, xlogy

from napari_cellpheno.results.stats.intervals import Counts, Floats
from napari_cellpheno.results.stats.scoring.table import Readout

_NEWTON_STEPS = 4
_FEW_EXPECTED = 5
_SLIGHT_LOG_ODDS, _SLIGHT_SHARE = 0.6, 0.1


@dataclass(frozen=True, eq=False)
class Scaled:
    """Wells' values on a scale where plate effects add up and scatter is near normal.

    `cells` is given for fractions whose counts are known. `floor` is the least variance that any
    other value can have, from counting or rounding.
    """

    kind: Literal["log odds", "log", "linear"]
    values: Floats
    floor: Floats
    cells: Floats | None = None
    successes: Floats | None = None

    def take(self, rows: Counts) -> Self:
        """The same, for some of the wells."""
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **{name: each[rows] for name, each in arrays.items()})  # type: ignore[arg-type]

    def bounded(self, level: Floats) -> Floats:
        """Levels, kept above half a cell in all of these wells."""
        if self.cells is None:
            return level
        limit = np.log(2 * self.cells.sum() + 1)
        return np.asarray(np.clip(level, -limit, limit))

    def noise(self, level: Floats) -> Floats:
        """The variance that counting gives each well, if its true value is `level`."""
        if self.cells is None:
            return self.floor
        fraction = expit(level)
        return np.asarray(1 / (self.cells * fraction * (1 - fraction)))

    def gap(self, level: Floats, scatter: float | Floats) -> Floats:
        """How far each well lies from `level`, if true values scatter with that variance.

        For counts it is the signed root of the likelihood ratio, times the standard deviation.
        Unlike a difference of log odds, that stays near normal when few cells are counted.
        """
        if self.cells is None or self.successes is None:
            return self.values - level
        cells, some = self.cells, self.successes
        scatter = np.maximum(scatter, 1e-9)
        precision = (some + 0.5) * (cells - some + 0.5) / (cells + 1)
        true = level + (self.values - level) * precision / (precision + 1 / scatter)
        for _ in range(_NEWTON_STEPS):
            fraction = expit(true)
            slope = some - cells * fraction - (true - level) / scatter
            true = true + np.clip(slope / (cells * fraction * (1 - fraction) + 1 / scatter), -1, 1)
        deviance = 2 * (
            xlogy(some, some / (cells * expit(true)))
            + xlogy(cells - some, (cells - some) / (cells * expit(-true)))
        )
        squared = np.maximum(deviance, 0) + (true - level) ** 2 / scatter
        sign = np.sign(some - cells * expit(level))
        return np.asarray(sign * np.sqrt(squared * (scatter + self.noise(level))))

    def unbiased(self, gap: Floats, level: Floats) -> Floats:
        """Gaps that average zero at the true level, which those of a few cells do not."""
        if self.cells is None or self.successes is None:
            return gap
        noise = self.noise(level)
        linear = (self.successes - self.cells * expit(level)) * noise
        limit = 2 * np.abs(gap)
        return np.where(noise > 1 / _FEW_EXPECTED, np.clip(linear, -limit, limit), gap)

    def slight(self, level: Floats) -> float:
        """A distance that handling alone may cause, however steady the wells are."""
        if self.kind == "log odds":
            return _SLIGHT_LOG_ODDS
        return _SLIGHT_SHARE * (1 if self.kind == "log" else float(np.median(np.abs(level))))

    def shifted(self, raw: Floats, shift: Floats) -> Floats:
        """Raw values, moved by a distance on this scale."""
        if self.kind == "log odds":
            return np.where(shift == 0, raw, expit(logit(raw) + shift))
        return raw * np.exp(shift) if self.kind == "log" else raw + shift


def scaled(readout: Readout, stratum: Counts) -> Scaled:
    """A readout on the scale that suits it."""
    values, cells = readout.values, readout.cells
    known = values[np.isfinite(values)]
    tiny = np.full(len(values), 1e-12)
    if readout.is_fraction and np.isfinite(cells).any():
        successes = values * cells
        log_odds = np.log((successes + 0.5) / (cells - successes + 0.5))
        return Scaled("log odds", log_odds, tiny, cells, successes)
    if readout.is_fraction:
        # The fraction nearest to 0 or 1 is the best guess of what one cell amounts to.
        cell = np.minimum(known, 1 - known)
        cell = cell[cell > 0].min(initial=0.01)
        inside = np.clip(values, cell / 2, 1 - cell / 2)
        return Scaled("log odds", logit(inside), tiny + ((known == 0) | (known == 1)).mean())
    if readout.name == "Cells":
        usual = pd.Series(values).groupby(stratum).transform("median").to_numpy()
        return Scaled("log", np.log(values + 0.5), 1 / (usual + 1))
    if (known == np.round(known)).all():
        floor = np.full(len(values), 0.25)
    else:
        floor = tiny * np.median(np.abs(known[known != 0])) ** 2
    if (known > 0).all() and _skew(np.log(values), stratum) < _skew(values, stratum):
        usual = pd.Series(values).groupby(stratum).transform("median").to_numpy()
        return Scaled("log", np.log(values), floor / usual**2)
    return Scaled("linear", values, floor)


def _skew(values: Floats, stratum: Counts) -> float:
    """How lopsided the middle of the values is, about their plates' medians."""
    gaps = pd.Series(values) - pd.Series(values).groupby(stratum).transform("median")
    low, high = gaps.quantile([0.1, 0.9])
    return float(abs(high + low) / (high - low)) if high > low else 0.0
