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
    """An audit's estimates, and how much of its sample they rest on.

    Attributes
    ----------
    table : DataFrame
        What `audit_estimates` returns.
    answered, waiting, unclear : int
        Cells of the sample that have an answer, have none yet, or could not be told.
    lost : int
        Answers that are on no cell since the images were segmented again.
    fields_added : int
        Fields that came after the sample was drawn.
    """

    table: pd.DataFrame
    answered: int
    waiting: int
    unclear: int
    lost: int
    fields_added: int

    @property
    def summary(self) -> str:
        """The numbers of cells, in sentences."""
        sentences = []
        if self.answered:
            sentences.append(f"{self.answered:,} cells of a random sample were answered blind.")
        if self.waiting:
            sentences.append(f"{self.waiting:,} more are waiting.")
        if self.unclear:
            sentences.append(f"{self.unclear:,} were unclear, and are taken to be like the rest.")
        if self.lost:
            sentences.append(f"{self.lost:,} are on no cell since the images were segmented again.")
        if self.fields_added > 0:
            sentences.append(
                f"{self.fields_added:,} fields were added after it began, and are "
                "under-represented: discard it and draw another."
            )
        return " ".join(sentences)


def allocate(sizes: Counts, cells: int) -> Counts:
    """How many of `cells` to draw from each stratum: half evenly and half by size.

    Rare strata give the precision; the large ones hide the cells that were missed.
    """
    priorities = (sizes > 0) / max(int(np.count_nonzero(sizes)), 1) + sizes / max(sizes.sum(), 1)
    drawn = np.zeros_like(sizes)
    for _ in range(min(cells, sizes.sum())):
        drawn[np.argmax(np.where(drawn < sizes, priorities / (drawn + 1e-3), -1))] += 1
    return drawn


class _Estimate(NamedTuple):
    """A value, and the margins of its 95 % interval below and above it."""

    value: Floats
    below: Floats
    above: Floats

    def total(self, weights: Floats) -> "_Estimate":
        """A weighted sum down the rows, with Zou and Donner's (MOVER) interval."""
        margins = (np.sqrt(((weights * margin) ** 2).sum(axis=0)) for margin in self[1:])
        return _Estimate((weights * self.value).sum(axis=0), *margins)

    def columns(self, name: str) -> dict[str, Floats]:
        """The value and its limits, as columns of a table."""
        low, high = (self.value - self.below).clip(0, 1), (self.value + self.above).clip(0, 1)
        return {name: self.value, f"{name}Low": low, f"{name}High": high}


def audit_estimates(
    called: Counts, truth: Counts, weights: Floats, totals: Counts, phenotypes: Sequence[str]
) -> pd.DataFrame:
    """Screen-wide precision, recall and corrected fraction of each phenotype, with intervals.

    Parameters
    ----------
    called, truth : (answers,) array of int
        The model's call and the user's answer, as positions in `phenotypes`. One past the last is
        "unsure" in a call, and "none of these" in an answer.
    weights : (answers,) array
        How many cells of the screen each answer stands for.
    totals : (phenotypes + 1,) array of int
        The screen's cells of each call.
    phenotypes : sequence of str
        Their names.

    Returns
    -------
    DataFrame
        A row for each phenotype: its `Answers`, its `Predicted` and `Corrected` fractions,
        `Precision` and `Recall`. The last three have 95 % limits, such as `RecallLow`.

    References
    ----------
    Brown, Cai and DasGupta (2001). Interval estimation for a binomial proportion. Statistical
    Science 16, 101-133.

    Zou and Donner (2008). Construction of confidence limits about effect measures: a general
    approach. Statistics in Medicine 27, 1693-1702.

    Examples
    --------
    >>> called, truth = np.array([0, 0, 1, 1]), np.array([0, 0, 1, 0])
    >>> table = audit_estimates(called, truth, np.ones(4), np.array([900, 100, 0]), ["a", "b"])
    >>> table["Corrected"].round(2).tolist()
    [0.95, 0.05]
    """
    count = len(phenotypes)
    sums = np.zeros((count + 1, count + 1))
    np.add.at(sums, (called, truth), weights)
    answers = np.bincount(called, minlength=count + 1)
    weight = sums.sum(axis=1)
    sample_size = np.nan_to_num(ratio(weight**2, np.bincount(called, weights**2, count + 1)))
    fractions = _jeffreys(
        ratio(sums[:, :count], weight[:, None]), sample_size, ratio(answers, totals)
    )
    of_screen = (totals / max(totals.sum(), 1))[:, None]
    own = np.eye(count + 1, count)
    found = fractions.total(of_screen * own)
    missed = fractions.total(of_screen * (1 - own))
    table = pd.DataFrame(
        fractions.total(of_screen).columns("Corrected")
        | fractions.total(own).columns("Precision")
        | _fraction_of_sum(found, missed).columns("Recall")
    )
    unseen = answers[:count] == 0
    table.loc[unseen, table.columns.str.startswith("Precision")] = np.nan
    table.loc[unseen & (totals[:count] > 0)] = np.nan
    columns = {
        "Phenotype": phenotypes,
        "Answers": answers[:count],
        "Predicted": of_screen[:count, 0],
    }
    return pd.concat([pd.DataFrame(columns), table], axis=1)


def _jeffreys(fraction: Floats, sample_size: Floats, sampled: Floats) -> _Estimate:
    """Jeffreys's intervals, widened at the ends as Brown, Cai and DasGupta (2001) advise."""
    fraction = np.nan_to_num(fraction)
    successes, failures = fraction * sample_size[:, None], (1 - fraction) * sample_size[:, None]
    low = np.where(successes < 1.001, 0, betaincinv(successes + 0.5, failures + 0.5, 0.025))
    high = np.where(failures < 1.001, 1, betaincinv(successes + 0.5, failures + 0.5, 0.975))
    unanimous = 0.025 ** (1 / np.maximum(sample_size, 1e-9))[:, None]
    low = np.where((failures == 0) & (successes > 0), unanimous, low)
    high = np.where(successes == 0, 1 - unanimous, high)
    finite_population = np.sqrt(1 - np.nan_to_num(sampled).clip(0, 1))[:, None]
    return _Estimate(
        fraction, (fraction - low) * finite_population, (high - fraction) * finite_population
    )


def _fraction_of_sum(part: _Estimate, rest: _Estimate) -> _Estimate:
    """part / (part + rest), with the r for which (1 - r) * part - r * rest may be zero."""
    r = np.linspace(0, 1, 2001)[:, None]
    gap = (1 - r) * part.value - r * rest.value
    down = np.hypot((1 - r) * part.below, r * rest.above)
    up = np.hypot((1 - r) * part.above, r * rest.below)
    inside = (gap - down <= 1e-12) & (gap + up >= -1e-12)
    value = ratio(part.value, part.value + rest.value)
    low, high = np.where(inside, r, 1).min(axis=0), np.where(inside, r, 0).max(axis=0)
    return _Estimate(value, np.maximum(value - low, 0), np.maximum(high - value, 0))
