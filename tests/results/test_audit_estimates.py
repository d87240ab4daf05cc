import numpy as np
import pytest

from napari_cellpheno.results import audit_estimates
from napari_cellpheno.results.stats.audit import allocate
from tests.results.screens import audit_coverage


def estimates(called, truth, totals, weights=None):
    weights = np.ones(len(called)) if weights is None else np.array(weights, float)
    return audit_estimates(np.array(called), np.array(truth), weights, np.array(totals), "ab")


def test_estimates_by_hand():
    # Of 9,000 called a, a tenth are b; of 800 called b, half; of 200 unsure, all.
    table = estimates([0] * 10 + [1] * 4 + [2], [0] * 9 + [1, 0, 2, 1, 1, 1], [9000, 800, 200])
    found = table.loc[1, ["Predicted", "Corrected", "Precision", "Recall"]]
    assert found.tolist() == pytest.approx([0.08, 0.15, 0.5, 400 / 1500])


def test_answers_count_by_the_cells_that_they_stand_for():
    assert estimates([0, 0, 1], [0, 1, 1], [100, 10, 0], [9, 1, 1])["Precision"][0] == 0.9


def test_a_census_leaves_no_doubt():
    table = estimates([0] * 6 + [1] * 4, [0] * 5 + [1] * 5, [6, 4, 0])
    assert table.loc[1].filter(like="Corrected").tolist() == pytest.approx([0.5] * 3)


def test_a_phenotype_with_no_answers_has_no_estimate():
    table = estimates([0] * 50, [0] * 50, [900, 100, 0])
    assert table.loc[1, "Corrected":].isna().all()
    assert table["CorrectedHigh"][0] == pytest.approx(1)


def test_allocation_reaches_rare_strata_and_never_overdraws():
    assert allocate(np.array([10**6, 0, 10**4, 3]), 300).tolist() == [236, 0, 61, 3]
    assert allocate(np.array([4, 2]), 300).tolist() == [4, 2]


@pytest.mark.parametrize("answers", [300, 2000])
def test_intervals_of_a_one_percent_phenotype_hold_the_truth(answers):
    coverage = audit_coverage(np.random.default_rng(0), 250, answers)
    assert all(0.92 <= fraction <= 0.99 for fraction in coverage.values()), coverage
