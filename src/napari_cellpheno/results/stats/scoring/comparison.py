"""Every well of a screen against its baseline."""

import numpy as np
import pandas as pd
from scipy.special import digamma, ndtri, polygamma

from napari_cellpheno.results.stats.counts import FEW_CELLS
from napari_cellpheno.results.stats.intervals import Counts, Floats
from napari_cellpheno.results.stats.scoring.baseline.reference import baselines
from napari_cellpheno.results.stats.scoring.baseline.stratum import Baseline, Stratum
from napari_cellpheno.results.stats.scoring.layout import Layout
from napari_cellpheno.results.stats.scoring.scales import Scaled
from napari_cellpheno.results.stats.scoring.table import Readout

_NUMBERS = ("level", "position", "scatter", "dof", "error", "shared")
_FLAGS = ("used", "confounded", "most_respond")
_MAX_PRIOR_DOF = 400


def compare(layout: Layout, readout: Readout, scale: Scaled) -> pd.DataFrame:
    """The layout's wells with the fields of their `Baseline`, NaN where there is none.

    `noise` is a well's counting variance, and `reliable` whether it has the cells to serve as a
    reference or a control.
    """
    wells = layout.wells
    known = np.isfinite(scale.values)
    reliable = known.copy()
    if readout.name != "Cells":
        usual = pd.Series(readout.cells).groupby(wells["stratum"]).transform("median").to_numpy()
        reliable &= ~(readout.cells < np.minimum(FEW_CELLS, usual / 2))
    sample, negative = (reliable & (wells["role"] == r).to_numpy() for r in ("sample", "negative"))
    column = {name: wells[name].to_numpy() for name in wells.columns.drop("role")}
    places = wells[["row", "column"]]
    places = places - places.groupby(wells["plate"]).transform("min")
    place, extent = (
        places.to_numpy(),
        places.groupby(wells["plate"]).transform("max").to_numpy() + 1,
    )
    found = {name: np.full(len(wells), np.nan) for name in _NUMBERS}
    found |= {name: np.zeros(len(wells), bool) for name in _FLAGS}
    found["reference"] = np.full(len(wells), "", object)
    options: dict[int, tuple[Counts, list[Baseline]]] = {}
    for number, members in enumerate(wells.groupby("stratum").indices.values()):
        rows = np.asarray(members)[known[members]]
        stratum = Stratum(
            scale.take(rows),
            place[rows, 0],
            place[rows, 1],
            extent[members[0]],
            sample[rows],
            negative[rows],
            _renumbered(column["family"][rows]),
            _renumbered(column["replicates"][rows]),
            column["dose"][rows],
            named=layout.treatment is not None,
        )
        if len(rows) and (allowed := baselines(stratum)):
            options[number] = rows, allowed
    votes = {n: each[0].most_respond for n, (_, each) in options.items() if len(each) > 1}
    overruled = _overruled(wells, votes)
    overruled |= _like_library_plates(wells.assign(value=scale.values)[reliable], votes)
    for number, (rows, allowed) in options.items():
        for name, values in found.items():
            values[rows] = getattr(allowed[number in overruled], name)
    return wells.assign(
        **found, value=scale.values, reliable=reliable, noise=scale.noise(found["level"])
    )


def _overruled(wells: pd.DataFrame, most_respond: dict[int, bool]) -> set[int]:
    """The strata whose choice of reference most of their replicates contradict."""
    samples = wells[(wells["role"] == "sample") & wells["stratum"].isin(most_respond)]
    own = samples["stratum"].map(most_respond).astype(float)
    share = own.groupby(samples["replicates"]).transform("mean").groupby(samples["stratum"]).mean()
    return {n for n, vote in most_respond.items() if abs(share[n] - vote) > 0.55}


def _like_library_plates(wells: pd.DataFrame, most_respond: dict[int, bool]) -> set[int]:
    """The strata that seemed to respond, but look just like the many that do not.

    Among many plates with an offset from their controls, a few pass any limit by chance.
    """
    samples, controls = (wells[wells["role"] == role] for role in ("sample", "negative"))
    strata = samples.groupby("stratum")
    gaps = (samples["value"] - strata["value"].transform("median")).abs()
    looks = pd.DataFrame(
        {
            "offset": strata["value"].median() - controls.groupby("stratum")["value"].median(),
            "spread": gaps.groupby(samples["stratum"]).quantile(0.8) / ndtri(0.9),
        }
    ).reindex(list(most_respond))
    responds = pd.Series(most_respond, dtype=bool)
    condition = strata["condition"].first().reindex(looks.index)
    usual = looks.mask(responds, axis=0).groupby(condition).transform("median")
    alike = (looks["offset"] - usual["offset"]).abs() < 1.25 * usual["spread"]
    alike &= looks["spread"] < 1.6 * usual["spread"]
    few = responds.groupby(condition).transform("mean") < 0.5
    return set(looks.index[responds & few & alike])


def _renumbered(numbers: Counts) -> Counts:
    return np.unique(numbers, return_inverse=True)[1]


def with_gaps(wells: pd.DataFrame, scale: Scaled) -> pd.DataFrame:
    """Compared wells with their `gap` from the baseline, and its `variance` without `shared`.

    Plates of one condition lend each other their estimates of scatter, as far as they agree.
    """
    references = wells[wells["used"] & ~wells["left_out"]]
    strata = references.groupby("stratum").agg(
        {"scatter": "first", "dof": "first", "noise": "median"}
        | {"condition": "first", "reference": "first"}
    )
    strata["total"] = strata["scatter"] + strata["noise"]
    strata["moderated"] = strata["total"]
    for _, alike in strata.groupby(["condition", "reference"]):
        variance, dof = _moderated(alike["total"].to_numpy(), alike["dof"].to_numpy())
        strata.loc[alike.index, "moderated"], strata.loc[alike.index, "dof"] = variance, dof
    each = strata.reindex(wells["stratum"]).set_axis(wells.index)
    scatter = (each["moderated"] - each["noise"]).clip(lower=0).fillna(wells["scatter"])
    return wells.assign(
        gap=scale.gap(wells["level"].to_numpy(), (scatter + wells["error"]).to_numpy())
        if scale.cells is not None
        else wells["value"] - wells["level"],
        scatter=scatter,
        variance=scatter + wells["error"] + wells["noise"],
        shared=wells["shared"] * (each["moderated"] / each["total"]).fillna(1),
        dof=each["dof"].fillna(wells["dof"]),
    )


def _moderated(variances: Floats, dof: Floats) -> tuple[Floats, Floats]:
    """Variances drawn towards their common value, and their degrees of freedom (Smyth 2004)."""
    if len(variances) < 3:
        return variances, dof
    logs = np.log(variances) - digamma(dof / 2) + np.log(dof / 2)
    excess = logs.var(ddof=1) - polygamma(1, dof / 2).mean()
    # The trigamma function of x is near 1 / (x - 1/2).
    prior_dof = min(1 + 2 / max(excess, 1e-9), dof.sum() - dof.max(), _MAX_PRIOR_DOF)
    weight = 1 / (1 / dof + 1 / prior_dof)
    prior = np.average(variances, weights=weight / np.maximum(variances, np.median(variances)))
    return (prior_dof * prior + dof * variances) / (prior_dof + dof), dof + prior_dof
