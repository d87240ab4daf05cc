"""The bias that a well has on every plate of a screen, whatever it holds."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from napari_cellpheno.results.stats.scoring.robust import mad

_PLACE = ["row", "column"]
_INACTIVE = 3
_MIN_PAIRS = 200
_OFF = 1.0
_BY_CHANCE = 0.015
_MIN_OTHERS = 3


def without_well_bias(wells: pd.DataFrame, *, unrelated: bool) -> pd.DataFrame:
    """Compared wells less the bias of their places. `biased` marks those with a large one.

    A well's bias is predicted from the other treatments that have stood in its place. A large
    one would be a hit if those were related, so it is removed only if they are `unrelated`.
    """
    library = wells[wells["used"] & ~wells["left_out"] & (wells["reference"] == "samples")]
    library = library.dropna(subset="row")
    if library.empty:
        return wells.assign(biased=False)
    spread = np.sqrt(library["scatter"] + library["noise"] + library["error"])
    z = (library["value"] - library["level"]) / spread
    groups = z.groupby([library[name] for name in (*_PLACE, "family")])
    means, group = groups.mean(), groups.ngroup().to_numpy()
    means.index = pd.Index(means.groupby(_PLACE).ngroup().to_numpy())
    small = _small_bias(means)
    large = _large_bias(means) * unrelated
    bias = large.where(large.abs() > small.abs(), small)

    def of_wells(values: "pd.Series[float]") -> "pd.Series[float]":
        each: pd.Series[float] = spread * values.to_numpy()[group]
        return each.reindex(wells.index, fill_value=0)

    shift = of_wells(bias)
    explained = (small**2).mean() * (spread**2).groupby(library["stratum"]).median()
    scatter = wells["scatter"] - wells["stratum"].map(explained).fillna(0)
    return wells.assign(
        level=wells["level"] + shift,
        position=wells["position"] + shift,
        scatter=scatter.clip(lower=0),
        biased=of_wells(1.0 * (large.abs() > _INACTIVE * mad(means.to_numpy()))) > 0,
    )


def _of_others(values: "pd.Series[float] | pd.Series[bool]") -> "pd.Series[float]":
    """For each treatment, the sum over the others in its place, whose number is the index."""
    place, own = values.index.to_numpy(), values.to_numpy(float)
    return pd.Series(np.bincount(place, np.where(np.isnan(own), 0, own))[place] - own, values.index)


def _small_bias(means: "pd.Series[float]") -> "pd.Series[float]":
    """The best linear prediction from the inactive others, if places correlate at all."""
    inactive = means.abs() < _INACTIVE * mad(means.to_numpy())
    own = (means - means[inactive].mean()).where(inactive, 0)
    others, total = _of_others(inactive), _of_others(own)
    pairs = others[inactive].sum()
    if pairs < _MIN_PAIRS or not (variance := (own**2)[inactive].mean()):
        return 0 * means
    correlation = min((own * total).sum() / pairs / variance, 0.9)
    if correlation < max(4 * np.sqrt(2 / pairs), 0.05):
        return 0 * means
    return pd.Series(correlation * total / (1 + correlation * (others - 1)))


def _large_bias(means: "pd.Series[float]") -> "pd.Series[float]":
    """The effect that most of the others share, where too many do for chance.

    It is never more than the treatment's own, so removing it cannot make a hit.
    """
    others = _of_others(means.notna()).astype(int)
    bias = 0 * means
    for sign in (1, -1):
        off = sign * means > _OFF * mad(means.to_numpy())
        agreeing = _of_others(off)
        chance = bdtrc(agreeing - 1, others, off.mean())
        shared = (others >= _MIN_OTHERS) & (agreeing > others / 2) & (chance < _BY_CHANCE)
        size = _of_others((sign * means).where(off, 0)) / agreeing.where(shared)
        bias += sign * size.clip(upper=(sign * means).clip(lower=0)).fillna(0)
    return bias
