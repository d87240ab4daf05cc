"""CellProfiler Analyst's enrichment score (Jones et al. 2009)."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import betainc, betaln, digamma, expit, gammaln, log_expit, softmax

from napari_cellpheno.results.stats.intervals import Counts, Floats

LARGEST_SCORE = 15.0

# Wells that differ by no more than counting error drive the prior's weights to infinity,
# and wells of one phenotype each drive them to zero.
_WEIGHTS = (1e-3, 1e6)
_NODES = np.linspace(-10, 10, 161)
_ROWS_AT_ONCE = 4096
_FAR = 20  # log-odds beyond which a beta distribution's tail is a power law


def enrichment(counts: Counts) -> Floats:
    """Log10 odds that each group (row) has more of each phenotype (column) than groups at large.

    The score is 0 for a group with no cells, and for a phenotype that no cell or every cell has.
    """
    scores, present = np.zeros(counts.shape), counts.any(axis=0)
    if present.sum() > 1:
        seen = counts[:, present]
        scores[:, present] = scores_under(fit_prior(seen), seen)
    return scores


def fit_prior(counts: Counts) -> Floats:
    """The most likely Dirichlet-multinomial. Every phenotype must occur."""
    counts = counts[counts.any(axis=1)]
    cells = counts.sum(axis=1)

    def cost(logs: Floats) -> tuple[float, Floats]:
        alpha = np.exp(logs)
        whole = alpha.sum()
        fit = (gammaln(counts + alpha) - gammaln(alpha)).sum(axis=1)
        fit -= gammaln(cells + whole) - gammaln(whole)
        slope = (digamma(counts + alpha) - digamma(alpha)).mean(axis=0)
        slope -= (digamma(cells + whole) - digamma(whole)).mean()
        return -fit.mean(), -slope * alpha

    start = np.log(np.clip(10 * counts.sum(axis=0) / cells.sum(), *_WEIGHTS))
    bounds, options = [np.log(_WEIGHTS)] * len(start), {"ftol": 1e-14, "gtol": 1e-8}
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(np.exp(found.x))


def scores_under(alpha: Floats, counts: Counts) -> Floats:
    """The scores, given the prior."""
    scores, cells = np.empty(counts.shape), counts.sum(axis=1)
    for column, weight in enumerate(alpha):
        pairs = np.column_stack([counts[:, column], cells - counts[:, column]])
        distinct, rows = np.unique(pairs, axis=0, return_inverse=True)
        parts = np.array_split(distinct, 1 + len(distinct) // _ROWS_AT_ONCE)
        odds = [_log_odds(weight, alpha.sum() - weight, part) for part in parts]
        scores[:, column] = np.concatenate(odds)[rows.ravel()]
    return np.where(cells[:, None] > 0, scores, 0.0)


def _log_odds(a: float, b: float, pairs: Counts) -> Floats:
    """Only the smaller of the two chances is integrated, so that strong scores stay exact."""
    these, others = pairs.T
    more = these * b > others * a
    chance = np.empty(len(pairs))
    chance[more] = _chance_above(b, a, others[more], these[more])
    chance[~more] = _chance_above(a, b, these[~more], others[~more])
    odds = np.log10(np.maximum(chance, 10**-LARGEST_SCORE) / (1 - chance))
    return np.where(more, -odds, odds) + 0.0  # no negative zero


def _chance_above(a: float, b: float, these: Counts, others: Counts) -> Floats:
    """That a draw from the posterior exceeds one from the prior, Beta(a, b).

    The trapezoid rule over log-odds, with nodes that spread out from the posterior's mode.
    """
    c, d = a + these[:, None], b + others[:, None]
    t = np.log(c / d) + np.minimum(np.sqrt(1 / c + 1 / d), 1) * np.sinh(_NODES)
    weights = softmax(c * log_expit(t) + d * log_expit(-t) + np.log(np.cosh(_NODES)), axis=1)
    below = np.empty_like(t)
    low, high = t < -_FAR, t > _FAR
    below[low] = np.exp(a * t[low] - betaln(a, b)) / a
    below[high] = 1 - np.exp(-b * t[high] - betaln(a, b)) / b
    below[~low & ~high] = betainc(a, b, expit(t[~low & ~high]))
    return np.asarray((weights * below).sum(axis=1))
