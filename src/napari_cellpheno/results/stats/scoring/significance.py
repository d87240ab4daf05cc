"""P-values of wells, of their replicates and of genes, and the false discovery rate."""

import numpy as np
import pandas as pd
from scipy.special import betainc, chdtrc, expit, log_ndtr, ndtr, ndtri, stdtr
from scipy.stats import false_discovery_control

from napari_cellpheno.results.stats.intervals import Counts, Floats
from napari_cellpheno.results.stats.metadata import groups_of
from napari_cellpheno.results.stats.scoring.robust import robust_variance

_DISCORDANT = 3.3
_MIN_GROUPS = 50
_SMALLEST_P = 1e-300


def pooled_z(wells: pd.DataFrame, group: Counts) -> "pd.Series[float]":
    """The normal score of each group's weighted mean gap, by a t-test with wells as replicates."""
    weight = 1 / (wells["variance"] + wells["shared"])
    gap = wells["gap"].where(weight.groupby(group).transform("size") > 1, wells["lone_gap"])
    parts = pd.DataFrame(
        {"gap": weight * gap, "own": weight**2 * wells["variance"], "weight": weight}
    ).groupby([group, wells["stratum"].to_numpy()])
    plates = parts.sum()
    common = wells[["shared", "dof"]].groupby([group, wells["stratum"].to_numpy()]).first()
    # Wells of one plate share the error of its baseline; Satterthwaite joins the plates.
    plates["variance"] = plates["own"] + common["shared"] * plates["weight"] ** 2
    plates["satterthwaite"] = plates["variance"] ** 2 / common["dof"]
    sums = plates.groupby(level=0).sum()
    t = sums["gap"] / np.sqrt(sums["variance"])
    tail = stdtr(sums["variance"] ** 2 / sums["satterthwaite"], -t.abs())
    if "successes" in wells:
        tail = np.maximum(tail, _binomial_tail(wells, group, t.to_numpy() > 0))
    return pd.Series(-np.sign(t) * ndtri(np.clip(tail, _SMALLEST_P, 0.5)), sums.index)


def _binomial_tail(wells: pd.DataFrame, group: Counts, up: "np.typing.NDArray[np.bool_]") -> Floats:
    """How probable each group's count is by counting error alone, however few its cells."""
    counts = wells[["successes", "cells"]].assign(expected=wells["cells"] * expit(wells["level"]))
    some, cells, expected = counts.groupby(group).sum().to_numpy().T
    fraction = np.where(up, expected / cells, 1 - expected / cells)
    some = np.where(up, some, cells - some)
    return np.where(some > 0, betainc(np.maximum(some, 1e-9), cells - some + 1, fraction), 1)


def _concordant(wells: pd.DataFrame, group: Counts) -> "pd.Series[bool]":
    """All wells but each group's strongest, where its replicates do not bear it out."""
    weight = 1 / wells["variance"]
    total = weight.groupby(group).transform("sum")
    others = (total - weight).where(weight.groupby(group).transform("size") > 1)
    mean = (weight * wells["gap"]).groupby(group).transform("sum") / total
    of_others = (mean * total - weight * wells["gap"]) / others
    excess = np.sign(mean) * (wells["gap"] - of_others) / np.sqrt(wells["variance"] + 1 / others)
    strongest = excess == excess.groupby(group).transform("max")
    return pd.Series(~(strongest & (excess > _DISCORDANT)), dtype=bool)


def _replicated_z(wells: pd.DataFrame, group: Counts) -> "pd.Series[float]":
    """`pooled_z` for replicates, widened where inactive treatments repeat their small effects."""
    kept = _concordant(wells, group).to_numpy()
    z = pooled_z(wells, group)
    if not kept.all():
        without = pooled_z(wells[kept], group[kept]).reindex(z.index)
        z = without.where(without.abs() < z.abs(), z)
    library = (wells["reference"] == "samples").groupby(group)
    replicated = library.all() & (library.size() > 1)
    if replicated.sum() >= _MIN_GROUPS:
        z[replicated] /= np.sqrt(max(robust_variance(z[replicated].to_numpy()), 1))
    return z


def _two_sided(z: "pd.Series[float]") -> "pd.Series[float]":
    return pd.Series(2 * ndtr(-z.abs()), z.index)


def _simes(p: "pd.Series[float]", group: Counts) -> "pd.Series[float]":
    """The p-value of each group for an effect in any of its members."""
    members = p.groupby(group)
    return (p * members.transform("size") / members.rank(method="first")).groupby(group).min()


def well_p_values(wells: pd.DataFrame) -> "pd.Series[float]":
    """The two-sided p-value of each well."""
    return _two_sided(pooled_z(wells, wells.index.to_numpy()))


def _treatment_z(wells: pd.DataFrame, group: Counts) -> "pd.Series[float]":
    """Each group's score. One of several doses or conditions may act, or all a little."""
    sets = groups_of(wells.assign(group=group), "group", "replicates")
    owner = pd.Series(group).groupby(sets).first().to_numpy()
    each = _replicated_z(wells, sets)
    strongest = each[each.abs().groupby(owner).idxmax()].set_axis(np.unique(owner))
    several = each.groupby(owner).size() > 1
    if not several.any():
        return strongest
    anywhere, overall = _simes(_two_sided(each), owner), _replicated_z(wells, group)
    sign = np.sign(overall.where(_two_sided(overall) < anywhere, strongest))
    tail = np.clip(np.minimum(anywhere, _two_sided(overall)), _SMALLEST_P, 0.5)
    return strongest.mask(several, -sign * ndtri(tail))


def group_p_values(wells: pd.DataFrame, group: Counts, *, genes: bool) -> pd.DataFrame:
    """`P` for each group. For genes, also their `Reagents` and the `ReagentsAgreeing`.

    A gene's `P` is for an effect of at least two reagents in one direction: Fisher's combination
    of all but the strongest (Benjamini and Heller 2008).
    """
    if not genes:
        return pd.DataFrame({"P": _two_sided(_treatment_z(wells, group))})
    reagent = groups_of(wells.assign(group=group), "group", "reagent")
    gene = pd.Series(group).groupby(reagent).first().to_numpy()
    z = _treatment_z(wells, reagent)
    count = z.groupby(gene).size()
    tails, agreeing = [], []
    for sign in (1, -1):
        evidence = pd.Series(-2 * log_ndtr(-sign * z.to_numpy())).groupby(gene)
        rest = evidence.sum() - evidence.max().where(count > 1, 0)
        tails.append(chdtrc(2 * np.maximum(count - 1, 1), rest.clip(lower=0)))
        agreeing.append((sign * z > ndtri(0.995)).groupby(gene).sum())
    return pd.DataFrame(
        {
            "P": np.minimum(2 * np.minimum(*tails), 1),
            "Reagents": count,
            "ReagentsAgreeing": np.where(tails[0] < tails[1], *agreeing),
        },
        count.index,
    )


def q_values(p: "pd.Series[float]", time: Counts) -> "pd.Series[float]":
    """Benjamini and Hochberg's adjustment within each time point, and then among time points."""
    known = p.dropna()
    if known.empty:
        return p
    times = time[p.notna().to_numpy()]
    within = known.groupby(times).transform(lambda each: false_discovery_control(each.to_numpy()))
    # A time point's smallest q-value is its p-value for having any hit at all.
    best = within.groupby(times).min()
    among = pd.Series(false_discovery_control(best.to_numpy()), best.index)
    return within.clip(lower=among[times].to_numpy()).reindex(p.index)
