"""What a blind, stratified sample of cells says about the classifier on the whole screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from napari_cellpheno.classifiers.evaluation.proportions import ratio
from napari_cellpheno.results.stats.intervals import Counts, Floats


@dataclass(frozen=True, eq=False)
class AuditResult:
    """The estimates, and how many cells were answered, are waiting, were unclear or are gone."""

    table: pd.DataFrame
    answered: int
    waiting: int
    unclear: int
    lost: int
    fields_added: int

    @property
    def summary(self) -> str:
        remarks = {
            "{:,} cells of a random sample were answered blind.": self.answered,
            "{:,} more are waiting.": self.waiting,
            "{:,} were unclear, and are taken to be like the rest.": self.unclear,
            "{:,} are on no cell since the images were segmented again.": self.lost,
            "{:,} fields were added after it began, and are under-represented: discard it and "
            "draw another.": max(self.fields_added, 0),
        }
        return " ".join(words.format(count) for words, count in remarks.items() if count)


def allocate(sizes: Counts, cells: int) -> Counts:
    """How many of `cells` to draw from each stratum: half evenly and half by size.

    Rare strata give the precision; the large ones hide the cells that were missed.
    """
    claims = (sizes > 0) / max(int(np.count_nonzero(sizes)), 1) + sizes / max(sizes.sum(), 1)
    drawn = np.zeros_like(sizes)
    for _ in range(min(cells, sizes.sum())):
        drawn[np.argmax(np.where(drawn < sizes, claims / (drawn + 1e-3), -1))] += 1
    return drawn


class _Estimate(NamedTuple):
    """A value, and how far its 95 % interval reaches each way."""

    value: Floats
    below: Floats
    above: Floats

    def total(self, weights: Floats) -> "_Estimate":
        """A weighted sum down the rows, with Zou and Donner's (MOVER) interval."""
        reaches = (np.sqrt(((weights * reach) ** 2).sum(axis=0)) for reach in self[1:])
        return _Estimate((weights * self.value).sum(axis=0), *reaches)

    def columns(self, name: str) -> dict[str, Floats]:
        low, high = (self.value - self.below).clip(0, 1), (self.value + self.above).clip(0, 1)
        return {name: self.value, f"{name}Low": low, f"{name}High": high}


def audit_estimates(
    called: Counts, truth: Counts, weights: Floats, totals: Counts, phenotypes: Sequence[str]
) -> pd.DataFrame:
    """Screen-wide precision, recall and corrected fraction of each phenotype, with intervals.

    Parameters
    ----------
    called, truth : (answers,) arrays
        Positions in `phenotypes`. One past the last is "unsure" and "none of these".
    weights : (answers,) array
        How many cells of the screen each answer stands for.
    totals : (phenotypes + 1,) array
        The screen's cells of each call.
    """
    count = len(phenotypes)
    sums = np.zeros((count + 1, count + 1))
    np.add.at(sums, (called, truth), weights)
    answers = np.bincount(called, minlength=count + 1)
    weight = sums.sum(axis=1)
    worth = np.nan_to_num(ratio(weight**2, np.bincount(called, weights**2, count + 1)))
    shares = _shares(ratio(sums[:, :count], weight[:, None]), worth, ratio(answers, totals))
    of_screen, own = (totals / max(totals.sum(), 1))[:, None], np.eye(count + 1, count)
    found, missed = shares.total(of_screen * own), shares.total(of_screen * (1 - own))
    table = pd.DataFrame(
        shares.total(of_screen).columns("Corrected")
        | shares.total(own).columns("Precision")
        | _share_of_sum(found, missed).columns("Recall")
    )
    unseen = answers[:count] == 0
    table.loc[unseen, table.columns.str.startswith("Precision")] = np.nan
    table.loc[unseen & (totals[:count] > 0)] = np.nan
    said = {"Phenotype": phenotypes, "Answers": answers[:count], "Predicted": of_screen[:count, 0]}
    return pd.concat([pd.DataFrame(said), table], axis=1)


def _shares(share: Floats, worth: Floats, sampled: Floats) -> _Estimate:
    """Jeffreys's intervals, widened at the ends as Brown, Cai and DasGupta (2001) advise."""
    share = np.nan_to_num(share)
    these, others = share * worth[:, None], (1 - share) * worth[:, None]
    low = np.where(these < 1.001, 0, betaincinv(these + 0.5, others + 0.5, 0.025))
    high = np.where(others < 1.001, 1, betaincinv(these + 0.5, others + 0.5, 0.975))
    unanimous = 0.025 ** (1 / np.maximum(worth, 1e-9))[:, None]
    low = np.where((others == 0) & (these > 0), unanimous, low)
    high = np.where(these == 0, 1 - unanimous, high)
    unseen = np.sqrt(1 - np.nan_to_num(sampled).clip(0, 1))[:, None]
    return _Estimate(share, (share - low) * unseen, (high - share) * unseen)


def _share_of_sum(part: _Estimate, rest: _Estimate) -> _Estimate:
    """The shares r for which the interval of (1 - r) * part - r * rest holds zero."""
    r = np.linspace(0, 1, 2001)[:, None]
    gap = (1 - r) * part.value - r * rest.value
    down = np.hypot((1 - r) * part.below, r * rest.above)
    up = np.hypot((1 - r) * part.above, r * rest.below)
    inside = (gap - down <= 1e-12) & (gap + up >= -1e-12)
    value = ratio(part.value, part.value + rest.value)
    low, high = np.where(inside, r, 1).min(axis=0), np.where(inside, r, 0).max(axis=0)
    return _Estimate(value, np.maximum(value - low, 0), np.maximum(high - value, 0))
