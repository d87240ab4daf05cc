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
    scores = np.zeros(counts.shape)
    present = counts.any(axis=0)
    if present.sum() > 1:
        seen = counts[:, present]
        scores[:, present] = scores_under(fit_prior(seen), seen)
    return scores


def fit_prior(counts: Counts) -> Floats:
    """The maximum-likelihood weights of a Dirichlet-multinomial. Every phenotype must occur."""
    counts = counts[counts.any(axis=1)]
    cells = counts.sum(axis=1)

    def cost(logs: Floats) -> tuple[float, Floats]:
        alpha = np.exp(logs)
        total = alpha.sum()
        log_likelihood = (gammaln(counts + alpha) - gammaln(alpha)).sum(axis=1)
        log_likelihood -= gammaln(cells + total) - gammaln(total)
        gradient = (digamma(counts + alpha) - digamma(alpha)).mean(axis=0)
        gradient -= (digamma(cells + total) - digamma(total)).mean()
        return -log_likelihood.mean(), -gradient * alpha

    start = np.log(np.clip(10 * counts.sum(axis=0) / cells.sum(), *_WEIGHTS))
    bounds = [np.log(_WEIGHTS)] * len(start)
    options = {"ftol": 1e-14, "gtol": 1e-8}
    optimum = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(np.exp(optimum.x))


def scores_under(alpha: Floats, counts: Counts) -> Floats:
    """The enrichment scores under a Dirichlet prior with weights `alpha`."""
    scores = np.empty(counts.shape)
    cells = counts.sum(axis=1)
    for column, weight in enumerate(alpha):
        pairs = np.column_stack([counts[:, column], cells - counts[:, column]])
        distinct, rows = np.unique(pairs, axis=0, return_inverse=True)
        parts = np.array_split(distinct, 1 + len(distinct) // _ROWS_AT_ONCE)
        odds = [_log_odds(weight, alpha.sum() - weight, part) for part in parts]
        scores[:, column] = np.concatenate(odds)[rows.ravel()]
    return np.where(cells[:, None] > 0, scores, 0.0)


def _log_odds(a: float, b: float, pairs: Counts) -> Floats:
    """The score of each pair of successes and failures, under the prior Beta(a, b).

    Only the smaller of the two probabilities is integrated, so that strong scores stay exact.
    """
    successes, failures = pairs.T
    enriched = successes * b > failures * a
    probability = np.empty(len(pairs))
    probability[enriched] = _probability_above(b, a, failures[enriched], successes[enriched])
    probability[~enriched] = _probability_above(a, b, successes[~enriched], failures[~enriched])
    odds = np.log10(np.maximum(probability, 10**-LARGEST_SCORE) / (1 - probability))
    return np.where(enriched, -odds, odds) + 0.0  # no negative zero


def _probability_above(a: float, b: float, successes: Counts, failures: Counts) -> Floats:
    """The probability that a draw from the posterior exceeds one from the prior, Beta(a, b).

    It is the trapezoid rule over log-odds, with nodes that spread out from the posterior's mode.
    """
    c, d = a + successes[:, None], b + failures[:, None]
    t = np.log(c / d) + np.minimum(np.sqrt(1 / c + 1 / d), 1) * np.sinh(_NODES)
    weights = softmax(c * log_expit(t) + d * log_expit(-t) + np.log(np.cosh(_NODES)), axis=1)
    below = np.empty_like(t)
    low, high = t < -_FAR, t > _FAR
    below[low] = np.exp(a * t[low] - betaln(a, b)) / a
    below[high] = 1 - np.exp(-b * t[high] - betaln(a, b)) / b
    below[~low & ~high] = betainc(a, b, expit(t[~low & ~high]))
    return np.asarray((weights * below).sum(axis=1))
