"""Z′: how well an assay separates its negative and positive controls."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.evaluation.proportions import ratio
from napari_cellpheno.plates.wells import as_well, parse_well
from napari_cellpheno.results.stats.intervals import Floats
from napari_cellpheno.results.stats.metadata import METADATA, PLATE, WELL, matching

_MIN_CONTROLS = 2
_MIN_OWN_CONTROLS = 4
_COLUMNS = [
    *("PositiveControl", "ZPrime", "NegativeWells", "NegativeMean"),
    *("PositiveWells", "PositiveMean", "HeldOutWells"),
]


def z_prime(negative: Floats, positive: Floats) -> float:
    """The Z′ factor: how well an assay separates its negative and positive controls.

    It is 1 − 3 × (sum of the standard deviations) / (distance between the means).

    Parameters
    ----------
    negative, positive : (wells,) array
        One readout for each control well, such as the fraction of a phenotype.

    Returns
    -------
    float
        At most 1, and above 0.5 for an excellent assay. NaN without two wells of each kind, or if
        the means are equal.

    References
    ----------
    Zhang, Chung and Oldenburg (1999). A simple statistical parameter for use in evaluation and
    validation of high throughput screening assays. J Biomol Screen 4, 67-73.

    Examples
    --------
    >>> round(z_prime(np.array([0.0, 0.02, 0.04]), np.array([0.78, 0.82, 0.86])), 3)
    0.775
    """
    if min(len(negative), len(positive)) < _MIN_CONTROLS:
        return np.nan
    spread = negative.std(ddof=1) + positive.std(ddof=1)
    return float(1 - 3 * ratio(spread, abs(positive.mean() - negative.mean())))


def z_prime_table(
    wells: pd.DataFrame, treatment: str | None, times: Sequence[str], conditions: Sequence[str]
) -> pd.DataFrame:
    """Z′ of the wells' `Value` for each plate, time, condition and kind of positive control."""
    matched = [METADATA + name for name in conditions]
    keys = [PLATE, *times, *matched]
    rows = []
    for _, plate in wells.groupby([PLATE, *times], sort=False, dropna=False):
        positives = plate[plate["Role"] == "positive"]
        for key, alike in positives.groupby(keys, sort=False, dropna=False):
            negatives = matching(plate[plate["Role"] == "negative"], alike, matched)
            kinds = _kinds(alike, treatment) if len(negatives) else {}
            for kind, chosen in kinds.items():
                own = negatives
                if treatment and len(chosen) < len(alike):
                    own = _own_negatives(plate, negatives, METADATA + treatment, kind)
                a, b = own["Value"].to_numpy(), chosen["Value"].to_numpy()
                held_out = own["HeldOut"].sum() + chosen["HeldOut"].sum()
                numbers = z_prime(a, b), len(a), a.mean(), len(b), b.mean(), held_out
                rows.append((*key, kind, *numbers))
    return pd.DataFrame(rows, columns=[*keys, *_COLUMNS])


def _own_negatives(
    plate: pd.DataFrame, negatives: pd.DataFrame, column: str, treatment: str
) -> pd.DataFrame:
    """The negative controls in the rows or columns that a treatment has to itself, or else all.

    Such a block, with its own samples and both kinds of control, is an assay of its own.
    """
    treated = plate[plate["Role"].isin(["sample", "positive"])]
    own = (treated[column].astype(str) == treatment).to_numpy(bool)
    if not (own & (treated["Role"] == "sample")).any() or not all(map(as_well, plate[WELL])):
        return negatives
    places = [np.array(list(map(parse_well, each[WELL]))).T for each in (treated, negatives)]
    for lines, of_negatives in zip(*places, strict=True):
        beside = np.isin(of_negatives, lines[own])
        if beside.sum() >= _MIN_OWN_CONTROLS and not np.isin(lines[~own], lines[own]).any():
            return negatives[beside]
    return negatives


def _kinds(positives: pd.DataFrame, treatment: str | None) -> dict[str, pd.DataFrame]:
    """The positive controls of each treatment and, unless they have just one, all together."""
    groups = positives.groupby(METADATA + treatment, sort=False) if treatment else ()
    named = {str(name): members for name, members in groups}
    alike = any(len(members) == len(positives) for members in named.values())
    return named if alike else {"all": positives} | named
