"""Where the screen's own inactive wells stray further than a normal distribution allows."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, ndtri, stdtr

from napari_cellpheno.results.stats.intervals import Floats
from napari_cellpheno.results.stats.scoring.robust import TRIMMED_EFFICIENCY, robust_variance
from napari_cellpheno.results.stats.scoring.scales import Scaled
from napari_cellpheno.results.stats.scoring.table import Readout

_MIN_WELLS = 30
_MAX_WELLS = 20_000
_GROSS = 10.0
_COLUMN = 8
_BIASED = 1.0
_TAIL_DOFS = (3, 4, 5, 7, 10, 15, 25)
_NORMAL_DOF = 1000
_TAIL_EVIDENCE = 5.0
_SKEW_PRIOR = 0.06
_MAX_HITS_FOR_SKEW = 0.07
_MARGIN = 1.05
"""Allows for what is left of position effects, which the bulk of the wells does not show."""


def calibrated(wells: pd.DataFrame, readout: Readout, scale: Scaled) -> pd.DataFrame:
    """Wells with their `z`, and with `gap` and `variance` such that a normal test holds.

    `lone_gap` takes the place of `gap` for a well with no replicate to show that it is no accident.
    """
    variance = wells["variance"].to_numpy()
    gap = wells["gap"].to_numpy()
    library = (wells["used"] & ~wells["left_out"] & (wells["reference"] == "samples")).to_numpy()
    if scale.cells is None and readout.name != "Cells":
        variance = variance * _for_few_cells(wells, readout.cells, gap / np.sqrt(variance))
    variance = variance * _for_edges(wells, gap / np.sqrt(variance), library)
    variance = np.where(wells["reference"] == "samples", _MARGIN * variance, variance)
    z = gap / np.sqrt(variance)
    normal = _without_skew(z, wells, scale, library)
    alone = _without_heavy_tails(wells, normal)
    return wells.assign(
        z=gap / np.sqrt(variance + wells["shared"]),
        gap=(normal + alone) / 2 * np.sqrt(variance),
        lone_gap=alone * np.sqrt(variance),
        variance=variance,
    )


def _for_few_cells(wells: pd.DataFrame, cells: Floats, z: Floats) -> Floats:
    """How much more a mean of few cells varies. It is as much as the screen cannot rule out."""
    usual = pd.Series(cells).where(wells["used"]).groupby(wells["stratum"]).transform("median")
    fewer = np.nan_to_num(usual.to_numpy() / np.maximum(cells, 1) - 1).clip(min=0)
    seen = np.isfinite(z) & wells["role"].isin(["sample", "negative"]).to_numpy() & (fewer > 0.5)
    shares = np.geomspace(0.002, 1, 28)
    factors = 1 + shares[:, None] * fewer[seen][:_MAX_WELLS]
    fit = (stats.t.logpdf(z[seen][:_MAX_WELLS] / np.sqrt(factors), 10) - np.log(factors) / 2).sum(1)
    return np.asarray(1 + shares[fit >= fit.max() - 2].max() * fewer)


def _for_edges(wells: pd.DataFrame, z: Floats, library: "np.typing.NDArray[np.bool_]") -> Floats:
    """How much more, or less, the wells of the outer rings and the inner ones vary."""
    places = wells[["row", "column"]]
    by_plate = places.groupby(wells["plate"])
    inward = np.minimum(places - by_plate.transform("min"), by_plate.transform("max") - places)
    ring = np.minimum(np.asarray(inward).min(axis=1), 2)
    factors = np.ones(len(z))
    zones = [ring == each for each in range(3) if (library & (ring == each)).sum() >= _MIN_WELLS]
    variances = np.array([robust_variance(z[zone & library]) for zone in zones])
    errors = np.array([2 / (TRIMMED_EFFICIENCY * (zone & library).sum()) for zone in zones])
    if len(zones) < 2 or variances.min() < 0.1:
        return factors
    if (np.log(variances / variances[-1]) > 3 * np.sqrt(errors + errors[-1])).any():
        for zone, variance in zip(zones, variances, strict=True):
            factors[zone] = variance
    return factors


def _without_skew(
    z: Floats, wells: pd.DataFrame, scale: Scaled, library: "np.typing.NDArray[np.bool_]"
) -> Floats:
    """Scores with their longer tail drawn in, by Tukey's g distribution."""
    continuous = library & (wells["noise"] < wells["scatter"]).to_numpy() & (np.abs(z) < 3.5)
    prior, doubt = np.zeros(len(z)), _SKEW_PRIOR
    if scale.kind == "log odds":
        # Real fractions scatter on a scale between the log odds and the arcsine.
        prior = (np.sqrt(wells["scatter"]) * (2 * expit(wells["level"]) - 1) / 4).to_numpy()
    skew = prior
    crowded = (library & (np.abs(z) > 3)).sum() > _MAX_HITS_FOR_SKEW * library.sum()
    if continuous.sum() >= _MIN_WELLS and not crowded:
        low, middle, high = np.quantile(z[continuous], [0.07, 0.5, 0.93])
        if low < middle < high:
            found = np.log((high - middle) / (middle - low)) / ndtri(0.93)
            trust = doubt**2 / (doubt**2 + 2.5 / continuous.sum())
            skew = prior + trust * (found - prior[continuous].mean())
    stretch = np.maximum(skew * z, 1e-9)
    return np.asarray(z * np.log1p(stretch) / stretch)


def _without_heavy_tails(wells: pd.DataFrame, z: Floats) -> Floats:
    """The normal scores that are as improbable as `z`, where controls and replicates stray far."""
    strays = _strays(wells, z)
    for sign in (1, -1):
        if fit := _student(sign * strays[sign * strays > 0]):
            # The few wells far out say little, so the tail is taken to be a little heavier.
            dof, width = 0.8 * fit[0], 0.97 * fit[1]
            tail = np.maximum(stdtr(dof, -np.abs(z) / width), 1e-300)
            z = np.where(sign * z > 0, sign * np.minimum(-ndtri(tail), np.abs(z)), z)
    return z


def _strays(wells: pd.DataFrame, z: Floats) -> Floats:
    """How far controls, and the replicates of inactive treatments, lie from their like."""
    usable = wells["reliable"] & ~wells["left_out"] & (wells["reference"] == "samples")
    scores = pd.Series(z).where(usable & (wells["noise"] < 3 * wells["scatter"]))
    controls = scores.where(wells["role"] == "negative")
    # The fit to the samples does not reach the controls' columns, so each has its own level.
    columns = controls.groupby([wells["stratum"], wells["column"]])
    on_plate = controls.groupby(wells["stratum"]).transform("median")
    controls -= columns.transform("median").where(columns.transform("count") >= _COLUMN, on_plate)
    # A control that is off on every plate shows a bias of its place, and no accident.
    elsewhere = _mean_of_others(controls, [wells["row"], wells["column"]])
    of_controls = controls[~(elsewhere.abs() > _BIASED)].dropna()
    # Replicates are judged by their own scores: a gap from their mean would blunt the tails.
    samples = scores.where(wells["role"] == "sample")
    of_samples = samples[_mean_of_others(samples, [wells["replicates"]]).abs() < 1]
    return np.concatenate([of_samples, of_controls])[:_MAX_WELLS]


def _mean_of_others(scores: "pd.Series[float]", keys: "list[pd.Series[int]]") -> "pd.Series[float]":
    """For each score, the mean of the rest of its group, if that is two or more."""
    groups = scores.groupby(keys)
    size = groups.transform("count")
    return (groups.transform("sum") - scores) / (size - 1).where(size > 2)


def _student(gaps: Floats) -> tuple[int, float] | None:
    """The degrees of freedom and width of Student's distribution, if it fits better than normal."""
    gaps = gaps[gaps < _GROSS]
    if len(gaps) < 3 * _MIN_WELLS:
        return None
    dofs, widths = np.array([*_TAIL_DOFS, _NORMAL_DOF])[:, None], np.linspace(0.6, 1.3, 15)
    squares = (gaps / widths[:, None]) ** 2
    fits = len(gaps) * (stats.t.logpdf(0, dofs) - np.log(widths))
    fits -= (dofs + 1) / 2 * np.log1p(squares / dofs[..., None]).sum(axis=2)
    dof, width = np.unravel_index(fits.argmax(), fits.shape)
    heavy = fits.max() > fits[-1].max() + _TAIL_EVIDENCE
    return (_TAIL_DOFS[dof], float(widths[width])) if heavy else None
