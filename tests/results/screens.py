"""Screens made of counts alone, and simulations whose truth is known."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from napari_cellpheno.plates import well_name
from napari_cellpheno.results import Readout, ResultSettings, Tally, audit_estimates
from napari_cellpheno.results.stats.audit import allocate
from napari_cellpheno.results.stats.curves.dose_response import HillCurve, fit_dose_response
from napari_cellpheno.results.stats.screen_assay import ScreenAssay


def tally_of(counts, roles="sample", plates="P", failed=(), phenotypes=("a", "b"), **plate_map):
    """A well of one field for each row of counts. Unsure cells are an optional last column."""
    counts = np.array(counts, np.intp)
    counts = np.pad(counts, ((0, 0), (0, len(phenotypes) + 1 - counts.shape[1])))
    wells = [well_name(1 + n // 24, 1 + n % 24) for n in range(len(counts))]
    fields = pd.DataFrame(
        {"Plate": plates, "Well": wells, "Site": 1, "Time": 1, "Field": wells} | plate_map
    ).add_prefix("Metadata_")
    lost = np.isin(np.arange(len(counts)), failed).astype(int)
    fields = fields.assign(Role=roles, Fields=1 - lost, FailedFields=lost, BorderCells=0)
    fractions = tuple(Readout("Fraction", phenotype=name) for name in phenotypes)
    return Tally(fields, counts, tuple(phenotypes), readouts=fractions)


def assay_of(successes, cells, roles, **more):
    counts = np.column_stack([successes, np.subtract(cells, successes)])
    return ScreenAssay.of(tally_of(counts, roles, **more), ResultSettings())


def audit_coverage(rng, runs, answers, recall=0.8, false_positives=0.01, fraction=0.01):
    """How often the intervals of a rare phenotype hold the truth, on a million cells."""
    rare = fraction * np.array([1 - recall, recall])
    called = rare + (1 - fraction) * np.array([1 - false_positives, false_positives])
    totals = np.append(called * 1e6, 0).astype(np.intp)
    drawn = allocate(totals[:2], answers)
    calls = np.repeat([0, 1], drawn)
    truths = {"Corrected": fraction, "Precision": rare[1] / called[1], "Recall": recall}
    covered = dict.fromkeys(truths, 0)
    for _ in range(runs):
        answered = (rng.random(answers) < (rare / called)[calls]).astype(np.intp)
        found = audit_estimates(calls, answered, (totals[:2] / drawn)[calls], totals, "ab").iloc[1]
        for name, truth in truths.items():
            covered[name] += found[f"{name}Low"] <= truth <= found[f"{name}High"]
    return {name: count / runs for name, count in covered.items()}


def noisy_fit(rng, curve, replicates=3, scatter=0.2):
    doses = np.append(np.geomspace(0.01, 100, 9).repeat(replicates), np.zeros(4))
    cells = rng.integers(100, 300, len(doses))
    fractions = curve(doses) if not isinstance(curve, HillCurve) else curve.at(doses)
    successes = rng.binomial(cells, expit(logit(fractions) + scatter * rng.normal(size=len(doses))))
    return fit_dose_response(doses, successes / cells, cells.astype(float))


def main():
    """The figures in docs/results.md."""
    rng = np.random.default_rng(0)
    for answers in (300, 1000, 2000):
        print(f"Audit of {answers}:", audit_coverage(rng, 2000, answers))
    for replicates in (1, 3):
        fits = [noisy_fit(rng, HillCurve(0.05, 0.9, 0.8, 1.3), replicates) for _ in range(1000)]
        print(f"EC50, {replicates} wells a dose:", np.mean([f.low < 0.8 < f.high for f in fits]))


if __name__ == "__main__":
    main()
