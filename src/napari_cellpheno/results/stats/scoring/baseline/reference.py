"""Choosing a plate's reference: its samples where most are inactive, or else its controls."""

from dataclasses import replace

import numpy as np
from scipy.special import fdtrc, ndtr

from napari_cellpheno.results.stats.intervals import Floats
from napari_cellpheno.results.stats.scoring.baseline.from_controls import (
    edge_effects,
    from_controls,
    position_among_replicates,
    typical_controls,
)
from napari_cellpheno.results.stats.scoring.baseline.from_samples import from_samples
from napari_cellpheno.results.stats.scoring.baseline.stratum import (
    MIN_CONTROLS,
    MIN_SAMPLES,
    Baseline,
    Stratum,
)

_MIN_TREATMENTS = 12
_MIN_TREATMENTS_ALONE = 8
_ROUGHNESS_OF_DRIFT = 0.08
_LARGEST_TREND = 5.5
_LARGEST_OFFSET = 3.5
"""In standard deviations of a well. Samples further from the controls are taken to respond."""


def baselines(wells: Stratum) -> list[Baseline]:
    """The baselines that a plate allows, the best first. There may be none."""
    has_controls = wells.negative.sum() >= MIN_CONTROLS
    treatments, free = (len(np.unique(wells.treatment[m])) for m in (wells.sample, wells.library))
    library = wells.library.sum() >= MIN_SAMPLES and free >= _MIN_TREATMENTS
    if library and not wells.is_dose_series and not wells.is_confounded:
        by_samples = from_samples(wells, with_position=True)
        return _for_library(wells, by_samples) if has_controls else [by_samples]
    if has_controls and wells.is_confounded:
        return [replace(from_controls(wells, wells.negative), confounded=True)]
    if has_controls:
        return [from_controls(wells, wells.negative, position_among_replicates(wells))]
    if wells.is_dose_series:
        lowest = wells.sample & (wells.dose <= np.nanquantile(wells.dose[wells.sample], 0.2))
        if lowest.sum() >= MIN_CONTROLS:
            found = from_controls(wells, lowest)
            return [replace(found, reference="lowest doses", confounded=True)]
    return [from_samples(wells, with_position=False)] if treatments >= _MIN_TREATMENTS_ALONE else []


def _for_library(wells: Stratum, by_samples: Baseline) -> list[Baseline]:
    """The baselines from the samples and from the controls, in the order that the plate favours."""
    by_controls = from_controls(wells, wells.negative, edge_effects(wells))
    scale, sample = wells.scale, wells.sample
    spread = np.sqrt(by_controls.scatter + scale.noise(by_controls.level) + by_controls.shared)
    z = (scale.gap(by_controls.level, by_controls.scatter) / spread)[sample]
    # Inactive samples show that the controls' level holds elsewhere on the plate.
    verified = (np.sign(np.median(z)) * z < 1).mean() > 0.02
    unremoved = ((by_samples.position - by_controls.position) / spread)[sample].std()
    uneven = unremoved > max(0.75, 0.4 * z.std())
    confounded = (uneven or not verified) and not wells.controls_are_scattered
    by_controls = replace(by_controls, confounded=bool(confounded), most_respond=True)
    limit = np.maximum(_LARGEST_OFFSET, scale.slight(by_controls.level) / spread[sample])
    far = wells.negative.sum() > 4 and (np.abs(z) > limit).mean() > 0.5
    far = far and not _is_drift(wells, by_samples)
    doses = _looks_like_doses(wells, by_samples, by_controls.position)
    if far or doses or _most_respond(wells, by_samples):
        return [by_controls, by_samples]
    return [by_samples, by_controls]


def _is_drift(wells: Stratum, found: Baseline) -> bool:
    """Whether different treatments follow one slope or bowl, as their effects would not."""
    position = found.position[wells.sample]
    if wells.may_hide_doses or not position.any():
        return False
    row, column = wells.row[wells.sample], wells.column[wells.sample]
    terms = np.column_stack([row**i * column**j for i in range(3) for j in range(3 - i)])
    rest = position - terms @ np.linalg.lstsq(terms, position, rcond=None)[0]
    return bool(rest.var() < _ROUGHNESS_OF_DRIFT * position.var())


def _looks_like_doses(wells: Stratum, found: Baseline, edges: Floats) -> bool:
    """Whether samples that may be doses change over the plate by more than position explains."""
    change = np.ptp(np.quantile((found.position - edges)[wells.sample], [0.1, 0.9]))
    spread = np.sqrt(found.scatter + np.median(wells.scale.noise(found.level)))
    limit = max(_LARGEST_TREND * spread, 1.5 * wells.scale.slight(found.level))
    return wells.may_hide_doses and bool(change > limit)


def _most_respond(wells: Stratum, found: Baseline) -> bool:
    """Whether too many samples respond to serve as a reference.

    A mere offset moves all samples alike and by little. A response spreads them out, or leaves
    some behind among the controls.
    """
    gap = wells.scale.gap(found.level, found.scatter)
    samples, controls = gap[wells.sample], gap[wells.negative]
    noise = float(np.median(wells.scale.noise(found.level)[wells.negative]))
    offset, of_samples = np.median(controls), np.sqrt(found.scatter + noise)
    typical = typical_controls(controls, noise)
    kept = controls[typical]
    # Responses that were mistaken for position effects would spread the controls too.
    uncorrected = kept + found.position[wells.negative][typical]
    of_controls = np.sqrt(max(min(kept.var(ddof=1), uncorrected.var(ddof=1)), noise))
    wider = fdtrc(found.dof, len(kept) - 1, (of_samples / of_controls) ** 2) < 0.005
    spread = of_controls if wider else of_samples
    # Where the samples' effects do not reach, the controls' level is known only roughly.
    doubt = np.sqrt(np.median(found.error[wells.negative]) + spread**2 / len(kept))
    distance = max(abs(offset) - doubt, 0) / spread
    # Half of the inactive samples lie just beyond the controls, where hits seldom do.
    past_controls = np.sign(offset) * (samples - offset) / of_controls
    beyond = np.mean((past_controls > 0) & (past_controls < 2))
    expected = ndtr(-abs(offset) / of_samples)
    left_behind = beyond > 2 * expected + 0.04 and distance > 2
    widened = wider and of_samples > of_controls * (1.3 if distance > 1.5 else 2)
    far = distance > _LARGEST_OFFSET and abs(offset) > wells.scale.slight(found.level)
    return bool(far or left_behind or widened)
