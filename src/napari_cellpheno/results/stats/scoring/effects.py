"""The customary measures of an effect: robust z, B-score, SSMD and toxicity."""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from napari_cellpheno.results.stats.intervals import Counts, Floats
from napari_cellpheno.results.stats.metadata import groups_of
from napari_cellpheno.results.stats.scoring.baseline.stratum import MIN_CONTROLS, MIN_SAMPLES
from napari_cellpheno.results.stats.scoring.robust import MAD_TO_SD
from napari_cellpheno.results.stats.scoring.scales import Scaled
from napari_cellpheno.results.stats.scoring.table import Readout

_POLISH_SWEEPS = 10
_TOXIC, _SURELY_TOXIC = 0.7, 0.5


def _median_of(
    values: "pd.Series[float]", wells: pd.DataFrame, among: "pd.Series[bool]"
) -> "pd.Series[float]":
    """For each well, the median of some wells of its stratum."""
    return values.where(among).groupby(wells["stratum"]).transform("median")


def _standardised(
    values: "pd.Series[float]", wells: pd.DataFrame, among: "pd.Series[bool]"
) -> "pd.Series[float]":
    gap = values - _median_of(values, wells, among)
    spread = MAD_TO_SD * _median_of(gap.abs(), wells, among)
    return gap / spread.where(spread > 0)


def _padded_rows(group: Counts) -> Counts:
    """The rows of each group, as a row of a matrix that is filled up with -1."""
    sizes = np.bincount(group)
    rows = np.full((len(sizes), sizes.max()), -1)
    rows[np.arange(sizes.max()) < sizes[:, None]] = np.argsort(group, kind="stable")
    return rows


def _b_scores(values: "pd.Series[float]", wells: pd.DataFrame) -> "pd.Series[float]":
    """The residuals of Tukey's median polish of the samples, over their scaled MAD."""
    sample = (wells["role"] == "sample") & wells["row"].notna() & values.notna()
    enough = sample.groupby(wells["stratum"]).transform("sum") >= MIN_SAMPLES
    residual = values[sample & enough]
    if residual.empty:
        return pd.Series(np.nan, values.index)
    # Grouping once saves most of the time.
    lines = [
        _padded_rows(groups_of(wells[sample & enough], "stratum", line))
        for line in ("row", "column")
    ]
    polished = np.append(residual.to_numpy(float), np.nan)
    for rows in lines * _POLISH_SWEEPS:
        ordered, sizes = np.sort(polished[rows], axis=1), (rows >= 0).sum(axis=1, keepdims=True)
        middle = np.take_along_axis(ordered, np.hstack([(sizes - 1) // 2, sizes // 2]), axis=1)
        polished[rows] -= middle.mean(axis=1, keepdims=True)
    residual = pd.Series(polished[:-1], residual.index)
    return _standardised(residual.reindex(values.index), wells, sample)


def well_effects(wells: pd.DataFrame, readout: Readout, scale: Scaled) -> pd.DataFrame:
    """The columns that describe each well's effect, beside its test."""
    raw = pd.Series(readout.values)
    position = wells["position"].fillna(0).to_numpy()
    corrected = pd.Series(scale.shifted(readout.values, -position))
    density = pd.Series(readout.density)
    negative = (wells["role"] == "negative") & density.notna()
    has_controls = negative.groupby(wells["stratum"]).transform("sum") >= MIN_CONTROLS
    healthy = negative.where(has_controls, wells["role"] == "sample")
    healthy = healthy.mask(wells["reference"] == "samples", wells["used"])
    usual = _median_of(density, wells, healthy)
    viability = density / usual.where(usual > 0)
    return pd.DataFrame(
        {
            "Value": raw,
            "Corrected": corrected,
            "Baseline": _median_of(corrected, wells, wells["used"]),
            "RobustZ": _standardised(raw, wells, wells["used"]),
            "BScore": _b_scores(raw, wells),
            "SSMD": _standardised(corrected, wells, wells["used"]) / np.sqrt(2),
            "Viability": viability,
            "ViabilitySpread": MAD_TO_SD * _median_of((viability - 1).abs(), wells, healthy),
        }
    )


def toxic(viability: "pd.Series[float]", spread: "pd.Series[float]") -> "pd.Series[bool]":
    """Whether half of the cells are lost, or 30 % where counts are too steady for chance."""
    return (viability < _SURELY_TOXIC) | ((viability < _TOXIC) & (1 - viability > 3 * spread))


def replicate_ssmd(effects: pd.DataFrame, group: Counts) -> "pd.Series[float]":
    """Each group's SSMD: Zhang's unbiased estimate from three wells or more, else their mean."""
    gaps = (effects["Corrected"] - effects["Baseline"]).groupby(group)
    count = gaps.count().where(gaps.count() > 2)
    factor: Floats = np.exp(gammaln((count - 1) / 2) - gammaln((count - 2) / 2))
    paired = factor * np.sqrt(2 / (count - 1)) * gaps.mean() / gaps.std().where(gaps.std() > 0)
    return pd.Series(paired).fillna(effects["SSMD"].groupby(group).mean())
