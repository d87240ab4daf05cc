"""A baseline from the negative controls, for plates on which many samples may act."""

import numpy as np
from scipy.special import stdtr, stdtrit

from napari_cellpheno.results.stats.intervals import Counts, Floats
from napari_cellpheno.results.stats.scoring.baseline.position import PositionModel
from napari_cellpheno.results.stats.scoring.baseline.stratum import (
    MIN_SAMPLES,
    Baseline,
    Mask,
    Stratum,
)
from napari_cellpheno.results.stats.scoring.robust import MAD_EFFICIENCY, mad
from napari_cellpheno.results.stats.scoring.scales import Scaled

_STEPS, _POSITION_STEPS = 4, 10
_OUTLIER_P_VALUE = 0.002


def typical_controls(values: Floats, noise: float) -> Mask:
    """Which controls are no outliers, by Grubbs's test on each of the farthest quarter in turn."""
    order = np.argsort(-np.abs(values - np.median(values)))
    typical = np.ones(len(values), bool)
    for removed in range(min(len(values) // 4, len(values) - 4), 0, -1):
        rest = values[order[removed:]]
        spread = np.sqrt(max(rest.var(ddof=1), noise) * (1 + 1 / len(rest)))
        t = abs(values[order[removed - 1]] - rest.mean()) / spread
        if 2 * len(values) * stdtr(len(rest) - 1, -t) < _OUTLIER_P_VALUE / removed**2:
            typical[order[:removed]] = False
            break
    return typical


def from_controls(
    wells: Stratum, controls: Mask, effects: tuple[Floats, Floats] | None = None
) -> Baseline:
    """The controls' mean, plus position `effects`, which are given with their errors."""
    scale = wells.scale
    position, error = effects or (np.zeros(len(controls)), np.zeros(len(controls)))
    flat = scale.values - position
    level = scale.bounded(np.median(flat[controls]) + position)
    used = controls.copy()
    noise = float(scale.noise(level)[controls].mean())
    used[controls] = typical_controls(flat[controls], noise)
    scatter = max(flat[used].var(ddof=1) - noise, 0)
    for _ in range(_STEPS):
        gap, variance = scale.gap(level, scatter), scatter + scale.noise(level)
        shift = np.average(scale.unbiased(gap, level)[used], weights=1 / variance[used])
        level = scale.bounded(level + shift)
        noise = float(scale.noise(level)[used].mean())
        scatter = max(gap[used].var(ddof=1) - noise, 0)
    own = scatter + noise

    # Replicates, or the whole plate, may pin the scatter down better. They never lower it.
    tested = wells.sample | used
    estimates = [
        (own, used.sum() - 1),
        (mad(gap[tested]) ** 2, MAD_EFFICIENCY * tested.sum()),
        _among_replicates(scale, flat, _sets(wells, controls), tested, noise),
    ]
    variance, dof = min(
        ((max(each, own), dof) for each, dof in estimates if dof >= 1),
        key=lambda pair: pair[0] * stdtrit(pair[1], 0.9995) ** 2,
    )
    shared = variance / used.sum()
    return Baseline(
        "negative controls", level, position, variance - noise, dof, error, shared, used
    )


def _sets(wells: Stratum, controls: Mask) -> Counts:
    """Each well's set of replicates. The controls are one."""
    return np.where(controls, wells.replicates.max() + 1, wells.replicates)


def _means(group: Counts, values: Floats, weight: Floats) -> Floats:
    """For each well, the weighted mean of its group. `values` may have columns."""
    members = (group == np.unique(group)[:, None]) * weight
    means = members / np.maximum(members.sum(axis=1, keepdims=True), 1e-300) @ values
    return np.asarray(means[np.unique(group, return_inverse=True)[1]])


def _among_replicates(
    scale: Scaled, values: Floats, group: Counts, tested: Mask, noise: float
) -> tuple[float, float]:
    """The variance of a control as replicates show it, and its degrees of freedom."""
    mean = _means(group, values, tested.astype(float))
    noises = scale.noise(mean)
    informative = tested if scale.cells is None else tested & (noises < 1)
    share = 1 - 1 / np.maximum(np.bincount(group, tested)[group][informative], 1)
    if not share.any():
        return noise, 0
    excess = ((values - mean)[informative] ** 2 - share * noises[informative]).sum() / share.sum()
    return noise + excess, share.sum()


def position_among_replicates(wells: Stratum) -> tuple[Floats, Floats]:
    """Position effects relative to the controls, and their errors, whatever the treatments do."""
    controls = wells.negative
    scale, group, none = wells.scale, _sets(wells, controls), np.zeros(len(controls))
    usable = wells.sample | controls
    usable = usable & (np.bincount(group, usable)[group] > 1)
    dof = usable.sum() - len(np.unique(group[usable]))
    if dof < MIN_SAMPLES or not wells.sample[usable].any():
        return none, none
    trust = usable.astype(float)
    mean = _means(group, scale.values, trust)
    noise, gap = scale.noise(mean), scale.values - mean
    scatter = mad(gap[usable]) ** 2
    model = PositionModel.of(wells, scatter + float(np.median(noise)))
    for _ in range(_POSITION_STEPS):
        weight = trust / (scatter + noise)
        shapes = model.shapes - _means(group, model.shapes, weight)
        values = scale.values - _means(group, scale.values, weight)
        sizes, root = model.fit(values, weight, shapes)
        gap = values - shapes @ sizes
        free = max(dof - (weight * ((shapes @ root) ** 2).sum(axis=1)).sum(), 1)
        scatter = max(mad(gap[usable]) ** 2 * usable.sum() / free - np.median(noise[usable]), 0)
        trust = usable / (1 + gap**2 / (scatter + noise) / 9)
    return model.relative_to(controls, sizes, root)


def edge_effects(wells: Stratum) -> tuple[Floats, Floats]:
    """Edge effects relative to the controls, and their errors, from samples of which many act.

    No layout puts its active samples in rings, so rings alone can be told from biology.
    """
    values = wells.scale.values - np.median(wells.scale.values[wells.sample])
    limit = np.quantile(np.abs(values[wells.sample]), 0.9)
    values = np.clip(values, -2 * limit, 2 * limit)
    variance = max(values[wells.sample].var(), float(np.median(wells.scale.floor)))
    model = PositionModel.of(wells, variance, "edges")
    for _ in range(_POSITION_STEPS):
        sizes, root = model.fit(values, wells.sample / variance, model.shapes)
    return model.relative_to(wells.negative, sizes, root)
