"""A baseline from the samples of a library plate, most of which are inactive."""

import numpy as np

from napari_cellpheno.results.stats.intervals import Floats
from napari_cellpheno.results.stats.scoring.baseline.position import PositionModel, find_patches
from napari_cellpheno.results.stats.scoring.baseline.stratum import Baseline, Stratum
from napari_cellpheno.results.stats.scoring.robust import TRIMMED_EFFICIENCY, mad, trimmed_variance

_ROUGH_STEPS, _FINE_STEPS = 7, 5
_PATCH_STEPS = (0, 3)
_ERROR_ALLOWANCE = 1.4
"""The fit's own error leaves out that the variances of the effects are estimated too."""


def from_samples(wells: Stratum, *, with_position: bool) -> Baseline:
    """A robust fit to the samples. Each is compared with the fit to all the others."""
    scale, sample = wells.scale, wells.library if with_position else wells.sample
    origin = np.median(scale.values[sample])
    level = scale.bounded(np.full(len(sample), origin))
    noise = float(np.median(scale.noise(level)[sample]))
    total = max(mad(scale.values[sample] - level[sample]) ** 2, noise)
    scatter, error = total - noise, np.zeros(len(sample))
    model = PositionModel.of(wells, total, "all" if with_position else "none")
    steps = _ROUGH_STEPS + _FINE_STEPS
    for step in range(steps):
        gap, noises = scale.gap(level, scatter), scale.noise(level)
        scatter = _refined(scatter, gap[sample], noises[sample], error[sample], step)
        z = gap / np.sqrt(scatter + noises + error)
        if with_position and step in _PATCH_STEPS:
            scores = np.where(sample, z, np.nan)
            for patch in find_patches(wells.row, wells.column, scores, wells.treatment):
                model.add(patch, 10 * total)
        # Outliers are at first only doubted, so that a row that is far off can still be fitted.
        trust = 1 / (1 + z**2 / 4) if step < _ROUGH_STEPS else _trust(wells, z)
        weight = sample * trust / (scatter + noises)
        values = level - origin + scale.unbiased(gap, level)
        sizes, root = model.fit(values, weight, model.shapes)
        fitted, error = model.shapes @ sizes, ((model.shapes @ root) ** 2).sum(axis=1)
        leverage = np.minimum(error * weight, 0.9)
        level = scale.bounded(origin + (fitted - leverage * values) / (1 - leverage))
        error = error / (1 - leverage)
    gap, noises = scale.gap(level, scatter), scale.noise(level)
    return Baseline(
        reference="samples",
        level=level,
        position=fitted - np.median(fitted[sample]),
        scatter=_refined(scatter, gap[sample], noises[sample], error[sample], steps),
        dof=TRIMMED_EFFICIENCY * (sample.sum() - leverage.sum()),
        error=_ERROR_ALLOWANCE * error,
        shared=0,
        used=sample,
        confounded=wells.sample & ~sample if with_position else wells.is_confounded,
    )


def _refined(scatter: float, gap: Floats, noise: Floats, error: Floats, step: int) -> float:
    """A better estimate of the scatter. If hits crowd one side, it comes from the other."""
    z = gap / np.sqrt(scatter + noise + error)
    above, below = (z > 2).sum(), (z < -2).sum()
    if step > _PATCH_STEPS[-1] and abs(above - below) > max(
        3 * np.sqrt(above + below), 0.07 * len(z)
    ):
        z = z[z * (above - below) <= 0]
    excess = mad(z) ** 2 if step < _ROUGH_STEPS else trimmed_variance(z)
    usual = np.median(noise)
    return float(max((scatter + usual) * np.clip(excess, 0.1, 10) - usual, 0))


def _trust(wells: Stratum, z: Floats) -> Floats:
    """Weights that leave out hits. A treatment's wells may lie together, so they count as one."""
    members = np.maximum(np.bincount(wells.treatment, wells.sample), 1)
    together = np.bincount(wells.treatment, z * wells.sample) / np.sqrt(members)
    strength = np.maximum(np.abs(z), np.abs(together)[wells.treatment] - 1)
    return np.asarray(np.clip(3.2 - strength, 1e-6, 1))
