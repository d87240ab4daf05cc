"""The wells of one plate, time and condition, against its samples or its negative controls."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc, ndtr, stdtr, stdtrit

from napari_cellpheno.results.stats.intervals import Counts, Floats
from napari_cellpheno.results.stats.scoring.position import PositionModel, find_patch
from napari_cellpheno.results.stats.scoring.robust import (
    MAD_EFFICIENCY,
    TRIMMED_EFFICIENCY,
    mad,
    trimmed_variance,
)
from napari_cellpheno.results.stats.scoring.scales import Scaled

MIN_CONTROLS = 2
MIN_SAMPLES = 24
MIN_TREATMENTS = 12

Mask = NDArray[np.bool_]

_MIN_SAMPLES_ALONE = 8
_SERIES = 3
_ROUGH_STEPS, _FINE_STEPS, _MAX_PATCHES = 6, 4, 4
_OUTLIER_P_VALUE = 0.002


@dataclass(frozen=True, eq=False)
class Stratum:
    """The wells that are compared with each other. All have a value; the masks need enough cells.

    `treatment` and `replicates` number the wells from 0. `named` says whether the plate map names
    the treatments.
    """

    scale: Scaled
    row: Floats
    column: Floats
    sample: Mask
    negative: Mask
    treatment: Counts
    replicates: Counts
    dose: Floats
    named: bool

    @cached_property
    def is_dose_series(self) -> bool:
        """Whether most samples belong to treatments that are given at several doses."""
        dosed = self.sample & (self.dose > 0)
        treatment = self.treatment * self.named
        pairs = np.unique(treatment[dosed] + 1j * self.dose[dosed])
        doses = np.bincount(pairs.real.astype(int), minlength=len(treatment))
        return bool((doses[treatment[dosed]] >= _SERIES).sum() > self.sample.sum() / 2)

    @cached_property
    def is_confounded(self) -> bool:
        """Whether treatments or doses fill rows or columns that the controls do not reach."""
        if not np.isfinite(self.row).all() or not self.sample.any():
            return False
        kinds = [self.treatment]
        if self.is_dose_series:
            kinds.append(np.unique(np.nan_to_num(self.dose), return_inverse=True)[1])
        for line in (self.row.astype(int), self.column.astype(int)):
            lines = line[self.sample]
            unchecked = ~np.isin(lines, line[self.negative])
            for kind in kinds:
                pairs = lines * len(kind) + kind[self.sample]
                alike = np.bincount(pairs)[pairs]
                fills = (alike >= _SERIES) & (alike >= 0.4 * np.bincount(lines)[lines])
                if len(np.unique(kind[self.sample])) > 1 and fills.mean() > 0.5:
                    # Controls at the end of each row check the rows, but not the columns.
                    return bool(unchecked.mean() > 0.5 or not self.controls_are_scattered)
        return self.is_dose_series and self._doses_in_order and not self.controls_are_scattered

    @property
    def _doses_in_order(self) -> bool:
        """Whether the wells of a treatment lie side by side."""
        order = np.lexsort((self.column, self.row, self.treatment))
        order = order[self.sample[order]]
        steps = np.abs(np.diff(self.row[order])) + np.abs(np.diff(self.column[order]))
        return bool(np.median(steps) <= 2)

    @property
    def controls_are_scattered(self) -> bool:
        """Whether the controls reach a third of the samples' rows, and of their columns."""
        return all(
            np.isin(line[self.sample], line[self.negative]).mean() >= 1 / 3
            for line in (self.row, self.column)
        )


@dataclass(frozen=True, eq=False)
class Baseline:
    """What each well would read if its treatment did nothing, on the readout's scale.

    `level` includes `position`. True values scatter about it with the variance `scatter`, which has
    `dof` degrees of freedom. The level's own error has the variance `error` for each well apart,
    and `shared` for all together. `used` marks the reference wells.
    """

    reference: str
    level: Floats
    position: Floats
    scatter: float
    dof: float
    error: Floats
    shared: float
    used: Mask
    confounded: bool = False
    most_respond: bool = False


def baseline(wells: Stratum) -> Baseline | None:
    """The baseline from the reference that suits the plate, or None if it has none."""
    samples, controls = wells.sample.sum(), wells.negative.sum()
    treatments = len(np.unique(wells.treatment[wells.sample]))
    library = samples >= MIN_SAMPLES and treatments >= MIN_TREATMENTS
    if library and not wells.is_dose_series and not wells.is_confounded:
        found = _from_samples(wells, with_position=True)
        if controls < MIN_CONTROLS:
            return found
        if _looks_like_doses(wells, found):
            return _from_controls(wells, wells.negative, confounded=True)
        respond, unverified = _most_respond(wells, found)
        if not respond:
            return found
        confounded = unverified and not wells.controls_are_scattered
        return _from_controls(wells, wells.negative, confounded=confounded, most_respond=True)
    if controls >= MIN_CONTROLS:
        return _from_controls(wells, wells.negative, confounded=wells.is_confounded)
    if wells.is_dose_series:
        lowest = wells.sample & (wells.dose <= np.nanquantile(wells.dose[wells.sample], 0.2))
        if lowest.sum() >= MIN_CONTROLS:
            return _from_controls(wells, lowest, confounded=True, name="lowest doses")
    if treatments >= _MIN_SAMPLES_ALONE:
        return _from_samples(wells, with_position=False)
    return None


def _from_samples(wells: Stratum, *, with_position: bool) -> Baseline:
    """A robust fit to the samples. Each is compared with the fit to all the others."""
    scale, sample = wells.scale, wells.sample
    level = scale.bounded(np.full(len(sample), np.median(scale.values[sample])))
    noise = float(np.median(scale.noise(level)[sample]))
    total = max(mad(scale.values[sample] - level[sample]) ** 2, noise)
    scatter, error, origin = total - noise, np.zeros(len(sample)), level[0]
    model = PositionModel.of(wells.row if with_position else level * np.nan, wells.column, total)
    members = np.maximum(np.bincount(wells.treatment, sample), 1)
    fitted, step, steps, patches = level, 0, _ROUGH_STEPS + _FINE_STEPS, 0
    while True:
        gap, noises = scale.gap(level, scatter), scale.noise(level)
        z = gap / np.sqrt(scatter + noises + error)
        excess = mad(z[sample]) ** 2 if step < _ROUGH_STEPS else trimmed_variance(z[sample])
        noise = float(np.median(noises[sample]))
        scatter = max((scatter + noise) * np.clip(excess, 0.1, 10) - noise, 0)
        z = gap / np.sqrt(scatter + noises + error)
        if step == steps:
            break
        if step == steps - _FINE_STEPS and with_position and patches < _MAX_PATCHES:
            patch = find_patch(
                wells.row, wells.column, np.where(sample, z, np.nan), wells.treatment
            )
            if patch is not None:
                model.add(patch, 100 * (scatter + noise))
                steps, patches = steps + 3, patches + 1
        if step < steps - _FINE_STEPS:
            trust = 1 / (1 + z**2 / 6)
        else:
            # A treatment's wells may lie together, and must not pass for a position effect.
            together = np.bincount(wells.treatment, z * sample) / np.sqrt(members)
            strength = np.maximum(np.abs(z), np.abs(together)[wells.treatment] - 1)
            trust = np.clip(3.5 - strength, 0, 1)
        weight = sample * np.maximum(trust, 1e-6) / (scatter + noises)
        values = level - origin + scale.unbiased(gap, level)
        sizes, root = model.fit(values, weight, model.shapes)
        fitted, error = model.shapes @ sizes, ((model.shapes @ root) ** 2).sum(axis=1)
        leverage = np.minimum(error * weight, 0.9)
        level = scale.bounded(origin + (fitted - leverage * values) / (1 - leverage))
        error = error / (1 - leverage)
        step += 1
    dof = TRIMMED_EFFICIENCY * (sample.sum() - leverage.sum())
    position = fitted - np.median(fitted[sample])
    confounded = not with_position and wells.is_confounded
    return Baseline("samples", level, position, scatter, dof, error, 0, sample, confounded)


def _looks_like_doses(wells: Stratum, found: Baseline) -> bool:
    """Whether unnamed samples rise across the plate by more than position effects do."""
    if wells.named or not found.position.any():
        return False
    position = found.position[wells.sample]
    spread = np.sqrt(found.scatter + np.median(wells.scale.noise(found.level)))
    if np.ptp(np.quantile(position, [0.1, 0.9])) < 8 * spread:
        return False
    lines = (line[wells.sample] for line in (wells.row, wells.column))
    return any(np.ptp(line) and abs(np.corrcoef(line, position)[0, 1]) > 0.6 for line in lines)


def _most_respond(wells: Stratum, found: Baseline) -> tuple[bool, bool]:
    """Whether too many samples respond to serve as a reference, and whether none is inactive.

    A mere offset moves all samples alike and by little. A response spreads them out, or leaves
    some behind among the controls.
    """
    gap = wells.scale.gap(found.level, found.scatter)
    samples, controls = gap[wells.sample], gap[wells.negative]
    noise = np.median(wells.scale.noise(found.level)[wells.negative])
    offset, of_samples = np.median(controls), np.sqrt(found.scatter + noise)
    kept = controls[_typical(controls, noise)]
    of_controls = np.sqrt(max(kept.var(ddof=1), noise))
    wider = fdtrc(found.dof, len(kept) - 1, (of_samples / of_controls) ** 2) < 0.01
    spread = of_controls if wider else of_samples
    # Where the samples' effects do not reach, the controls' level is known only roughly.
    doubt = np.sqrt(np.median(found.error[wells.negative]) + spread**2 / len(kept))
    distance = max(abs(offset) - doubt, 0) / spread
    beyond = np.mean(np.sign(offset) * samples > abs(offset))
    expected = ndtr(-abs(offset) / of_samples)
    left_behind = beyond > 2 * expected + 0.04 and distance > 2
    widened = wider and of_samples > of_controls * (1.3 if distance > 1.5 else 2)
    return bool(distance > 4 or left_behind or widened), bool(beyond < 0.02)


def _typical(values: Floats, noise: float) -> Mask:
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


def _from_controls(
    wells: Stratum,
    controls: Mask,
    *,
    confounded: bool,
    most_respond: bool = False,
    name: str = "negative controls",
) -> Baseline:
    """The controls' mean. Position effects are taken only from differences among replicates."""
    scale = wells.scale
    group = np.where(controls, wells.replicates.max() + 1, wells.replicates)
    position, error = np.zeros(len(controls)), np.zeros(len(controls))
    if not confounded:
        position, error = _position_among_replicates(wells, group, controls)
    flat = scale.values - position
    level = scale.bounded(np.median(flat[controls]) + position)
    used = controls.copy()
    noise = float(scale.noise(level)[controls].mean())
    used[controls] = _typical(flat[controls], noise)
    scatter = max(flat[used].var(ddof=1) - noise, 0)
    for _ in range(_FINE_STEPS):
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
        _among_replicates(scale, flat, group, tested, noise),
    ]
    variance, dof = min(
        ((max(each, own), dof) for each, dof in estimates if dof >= 1),
        key=lambda pair: pair[0] * stdtrit(pair[1], 0.9995) ** 2,
    )
    shared = variance / used.sum()
    return Baseline(
        name, level, position, variance - noise, dof, error, shared, used, confounded, most_respond
    )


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


def _position_among_replicates(
    wells: Stratum, group: Counts, controls: Mask
) -> tuple[Floats, Floats]:
    """Position effects relative to the controls, and their errors, whatever the treatments do."""
    scale, none = wells.scale, np.zeros(len(group))
    usable = wells.sample | controls
    usable = usable & (np.bincount(group, usable)[group] > 1)
    dof = usable.sum() - len(np.unique(group[usable]))
    if dof < MIN_SAMPLES or not wells.sample[usable].any():
        return none, none
    trust = usable.astype(float)
    mean = _means(group, scale.values, trust)
    noise, gap = scale.noise(mean), scale.values - mean
    scatter = mad(gap[usable]) ** 2
    model = PositionModel.of(wells.row, wells.column, scatter + np.median(noise))
    for _ in range(_ROUGH_STEPS + _FINE_STEPS):
        weight = trust / (scatter + noise)
        shapes = model.shapes - _means(group, model.shapes, weight)
        values = scale.values - _means(group, scale.values, weight)
        sizes, root = model.fit(values, weight, shapes)
        gap = values - shapes @ sizes
        free = max(dof - (weight * ((shapes @ root) ** 2).sum(axis=1)).sum(), 1)
        scatter = max(mad(gap[usable]) ** 2 * usable.sum() / free - np.median(noise[usable]), 0)
        trust = usable / (1 + gap**2 / (scatter + noise) / 9)
    shapes = model.shapes - model.shapes[controls].mean(axis=0)
    return shapes @ sizes, ((shapes @ root) ** 2).sum(axis=1)
