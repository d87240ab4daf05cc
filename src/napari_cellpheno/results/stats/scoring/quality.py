"""Whether each plate worked: its controls, its scatter, and its agreement with its replicates."""

import numpy as np
import pandas as pd

from napari_cellpheno.results.stats.hits import z_prime
from napari_cellpheno.results.stats.scoring.baseline.stratum import MIN_CONTROLS
from napari_cellpheno.results.stats.scoring.robust import MAD_TO_SD
from napari_cellpheno.results.stats.scoring.table import Readout

_NOISY = 2.5
_SPARSE = 0.15
_SEPARATED = 3.0
_STRONG = 4.0
_MIN_CONFIRMED = 5
_KNOWN, _WELL_KNOWN = 7, 30
"""The degrees of freedom of a plate's scatter."""


def failures(wells: pd.DataFrame, readout: Readout) -> "pd.Series[str]":
    """Why each plate failed, or "", by its number. Plates are judged against their like."""
    strata = wells.groupby("stratum")[["plate", "condition"]].first()
    tests = {
        "it has lost nearly all of its cells": _sparse(wells, readout, strata),
        "its positive controls did not respond as on the other plates": _flat(wells, strata),
        "its wells scatter far more than those of the other plates": _noisy(wells, strata),
        "it does not show the effects on which its replicates agree": _unresponsive(wells),
    }
    reasons = pd.Series("", strata["plate"].unique(), dtype=object)
    for reason, failed in tests.items():
        whole = failed.reindex(strata.index, fill_value=False).groupby(strata["plate"]).mean() > 0.5
        reasons[whole & (reasons == "")] = reason
    return reasons


def _usual(
    values: "pd.Series[float]", kind: "pd.Series[int]", quantile: float
) -> "pd.Series[float]":
    return values.groupby(kind).transform("quantile", quantile)


def _centre_and_spread(wells: pd.DataFrame, role: str) -> pd.DataFrame:
    """The median and scaled MAD of each stratum's controls, free of position effects."""
    controls = wells[(wells["role"] == role) & wells["reliable"]]
    values = controls["value"] - controls["position"].fillna(0)
    strata = values.groupby(controls["stratum"])
    gaps = (values - strata.transform("median")).abs().groupby(controls["stratum"])
    found = pd.DataFrame({"centre": strata.median(), "spread": MAD_TO_SD * gaps.median()})
    found["treatment"] = controls.groupby("stratum")["treatment"].min()
    return found[strata.size() >= MIN_CONTROLS]


def _sparse(wells: pd.DataFrame, readout: Readout, strata: pd.DataFrame) -> "pd.Series[bool]":
    seeded = pd.Series(readout.density).where(wells["role"] != "empty")
    of_controls = seeded.where(wells["role"] == "negative").groupby(wells["stratum"]).median()
    cells = seeded.groupby(wells["stratum"]).median().combine(of_controls, np.fmax)
    return pd.Series(cells < _SPARSE * _usual(cells, strata["condition"], 0.5))


def _flat(wells: pd.DataFrame, strata: pd.DataFrame) -> "pd.Series[bool]":
    negative, positive = (
        _centre_and_spread(wells, role).reindex(strata.index) for role in ("negative", "positive")
    )
    window = positive["centre"] - negative["centre"]
    spread = positive["spread"] + negative["spread"]
    kind = strata.groupby(["condition", positive["treatment"].fillna(-1)]).ngroup()
    window = window * np.sign(window.groupby(kind).transform("sum"))
    usual = _usual(window, kind, 0.75)
    works = usual > _SEPARATED / 2 * _usual(spread, kind, 0.5)
    return pd.Series(works & (window < usual / 3) & (window < _SEPARATED * spread))


def _noisy(wells: pd.DataFrame, strata: pd.DataFrame) -> "pd.Series[bool]":
    fits = wells[wells["used"]].groupby("stratum")
    spread = np.sqrt(fits["scatter"].first()).reindex(strata.index)
    total = np.sqrt(fits["scatter"].first() + fits["noise"].median()).reindex(strata.index)
    dof = fits["dof"].first().reindex(strata.index)
    # A whole replicate may have failed, so plates whose scatter is well known set a higher bar.
    steady = total.where(dof >= _WELL_KNOWN).groupby(strata["condition"])
    usual = steady.transform("quantile", 0.25, interpolation="lower").where(dof >= _WELL_KNOWN)
    usual = usual.fillna(_usual(total, strata["condition"], 0.5))
    # Active samples widen a plate too, but leave its controls alone.
    controls = _centre_and_spread(wells, "negative")["spread"].reindex(strata.index)
    noisy = (dof >= _KNOWN) & (spread > _NOISY * usual)
    return pd.Series(noisy & ~(controls < _NOISY / 1.5 * usual))


def _with_others(wells: pd.DataFrame) -> pd.DataFrame:
    """Each set of replicates on each plate: its `effect`, and the mean of the `others`."""
    samples = wells[(wells["role"] == "sample") & wells["reliable"] & wells["level"].notna()]
    effect = samples["value"] - samples["level"]
    z = effect / np.sqrt(samples["scatter"] + samples["noise"])
    sets = samples.assign(effect=effect, up=z > _STRONG, down=z < -_STRONG)
    sets = sets.groupby(["replicates", "stratum"])[["effect", "up", "down", "plate"]].mean()
    everywhere = sets.groupby("replicates")
    plates = everywhere["effect"].transform("size") - 1
    others = (everywhere.transform("sum") - sets).div(plates.where(plates > 0), axis=0)
    confirmed = (others[["up", "down"]].max(axis=1) > 0.6) & (plates > 1)
    return sets.assign(others=others["effect"], confirmed=confirmed).dropna().reset_index()


def _unresponsive(wells: pd.DataFrame) -> "pd.Series[bool]":
    sets = _with_others(wells)
    sets = sets[sets["confirmed"]]
    shares = (sets["effect"] / sets["others"]).groupby(sets["stratum"])
    return (shares.size() >= _MIN_CONFIRMED) & (shares.quantile(0.75) < 0.3)


def plate_quality(wells: pd.DataFrame, effects: pd.DataFrame) -> pd.DataFrame:
    """A row for each stratum: its reference, Z′, position effect and replicate correlation."""
    strata = wells.groupby("stratum")
    table = pd.DataFrame({"Reference": strata["reference"].max()})
    values = {}
    for role in ("negative", "positive"):
        chosen = (wells["role"] == role) & wells["reliable"]
        controls = effects["Value"][chosen].groupby(wells["stratum"])
        table[f"{role.title()}Wells"] = controls.size().reindex(table.index, fill_value=0)
        table[f"{role.title()}Mean"] = controls.mean()
        values[role] = {stratum: each.to_numpy() for stratum, each in controls}
    both = values["negative"].keys() & values["positive"].keys()
    table["ZPrime"] = pd.Series(
        {each: z_prime(values["negative"][each], values["positive"][each]) for each in both},
        dtype=float,
    )
    position = (wells["position"] / np.sqrt(wells["scatter"] + wells["noise"])).where(
        wells["role"] == "sample"
    )
    table["PositionEffect"] = position.groupby(wells["stratum"]).std()
    table["ReplicateCorrelation"] = _correlations(_with_others(wells))
    table["Confounded"] = strata["confounded"].any()
    return table


def _correlations(sets: pd.DataFrame) -> "pd.Series[float]":
    """Pearson's correlation of each stratum's effects with those of its replicates elsewhere."""
    pairs = sets[["effect", "others"]]
    centred = pairs - pairs.groupby(sets["stratum"]).transform("mean")
    sums = (centred**2).assign(both=centred.prod(axis=1), count=1).groupby(sets["stratum"]).sum()
    norm = (sums["effect"] * sums["others"]) ** 0.5
    return (sums["both"] / norm.where(norm > 0)).where(sums["count"] >= _MIN_CONFIRMED)


def replicate_pairs(wells: pd.DataFrame) -> pd.DataFrame:
    """The `First` and `Second` wells' z-scores, for each set of replicate samples."""
    samples = wells[wells["tested"]]
    order = samples.groupby("replicates").cumcount()
    first, second = (samples[order == n].set_index("replicates")["z"] for n in (0, 1))
    return pd.DataFrame({"First": first, "Second": second}).dropna().reset_index(drop=True)
