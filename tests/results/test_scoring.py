"""`score_wells` against independent references, and on tables from anywhere."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import napari_cellpheno as cp
from tests.results import simulated
from tests.results.simulated import READOUT

SMALL = {"plates": 1, "shape": (8, 12), "active": 0.06}


@pytest.fixture(scope="module")
def wells():
    """Three replicate plates of 96 wells, with an edge effect."""
    rng = np.random.default_rng(0)
    library = simulated.library(rng, "Outer two rings +0.4", **SMALL)
    counted = simulated.counted(rng, library.assign(Effect=2 * library["Effect"]))
    return counted.drop(columns=["Effect", "Shift", "Row", "Column"])


@pytest.fixture(scope="module")
def scores(wells):
    return cp.score_screen(wells, READOUT)


@pytest.fixture(scope="module")
def plate(wells):
    return wells.head(96)


@pytest.fixture(scope="module")
def plate_scores(plate):
    return cp.score_wells(plate, READOUT)


def samples_of_first_plate(wells, scores):
    return scores.wells.head(96)[wells["Role"].head(96) == "sample"]


def robust_z(values):
    return (values - np.median(values)) / stats.median_abs_deviation(values, scale="normal")


def test_robust_z_and_ssmd_of_wells_have_their_published_definitions(wells, scores):
    samples = samples_of_first_plate(wells, scores)
    fractions = (wells["Count_hit"] / wells["Cells"])[samples.index]
    np.testing.assert_allclose(samples["RobustZ"], robust_z(fractions), rtol=1e-5)
    np.testing.assert_allclose(samples["SSMD"], robust_z(samples["Corrected"]) / 2**0.5, rtol=1e-5)


def test_b_scores_are_scaled_residuals_of_a_median_polish(wells, scores):
    samples = samples_of_first_plate(wells, scores)
    grid = samples["Value"].to_numpy().reshape(8, 10).copy()
    for _ in range(10):
        grid -= np.median(grid, axis=1, keepdims=True)
        grid -= np.median(grid, axis=0, keepdims=True)
    np.testing.assert_allclose(samples["BScore"], robust_z(grid.ravel()), rtol=1e-5, atol=1e-9)


def test_ssmd_of_three_replicates_is_zhangs_unbiased_estimate(scores):
    gaps = (scores.wells["Corrected"] - scores.wells["Baseline"]).to_numpy().reshape(3, 96)
    expected = gaps.mean(axis=0) / gaps.std(axis=0, ddof=1) / math.sqrt(math.pi)
    found = scores.groups("compound")["SSMD"]
    np.testing.assert_allclose(found, expected[scores.wells["Role"].head(96) == "sample"])


@pytest.mark.parametrize("by", [[], ["compound"]])
def test_q_is_benjamini_and_hochbergs(scores, by):
    table = scores.groups(by).dropna(subset="P").sort_values("P")
    scaled = table["P"].to_numpy() * len(table) / np.arange(1, len(table) + 1)
    expected = np.array([scaled[rank:].min() for rank in range(len(table))])
    np.testing.assert_allclose(table["Q"], expected)
    assert table["Hit"].tolist() == (expected <= 0.05).tolist()
    assert table["Hit"].any()


def test_a_few_wells_get_students_t_test():
    controls, treated = [-1.1, 0.3, 0.9, -0.4, 0.2, -0.6], 4.3
    table = pd.DataFrame(
        {
            "Metadata_Plate": "P",
            "Metadata_Well": [f"A{n}" for n in range(1, 8)],
            "Role": ["negative"] * 6 + ["sample"],
            "Mean_x": [*controls, treated],
        }
    )
    found = cp.score_wells(table, "Mean_x")["P"]
    assert found.iloc[-1] == pytest.approx(stats.ttest_ind(controls, [treated]).pvalue)
    assert found.iloc[:-1].isna().all()


def test_a_genes_p_is_fishers_without_its_strongest_reagent():
    table = simulated.four_sirnas(np.random.default_rng(0), replicates=1, **SMALL)
    scores = cp.score_screen(table, READOUT)
    samples = scores.wells.dropna(subset="P")
    upward = stats.norm.sf(np.sign(samples["ZScore"]) * stats.norm.isf(samples["P"] / 2))
    for _, gene in scores.groups("gene").iterrows():
        p = upward[samples["Metadata_gene"] == gene["Metadata_gene"]]
        tails = [stats.combine_pvalues(np.sort(each)[1:]).pvalue for each in (p, 1 - p)]
        assert gene["P"] == pytest.approx(min(2 * min(tails), 1), rel=1e-4)


SPELLINGS = {
    "as text": lambda t: t.astype(str),
    "arrow": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "from groupby": lambda t: t.astype(dict.fromkeys(t.columns[:4], "category")).set_index(
        ["Metadata_Plate", "Metadata_Well"]
    ),
    "roles from DMSO": lambda t: t.drop(columns="Role"),
    "loose spelling": lambda t: t.assign(
        Metadata_Plate=7,
        Metadata_Well=t["Metadata_Well"].str.replace("(?<=[A-H])0", "", regex=True).str.lower(),
        Role=t["Role"].str.upper() + " ",
    ),
    "fractions for counts": lambda t: t.assign(Fraction_hit=t["Count_hit"] / t["Cells"]).drop(
        columns="Count_hit"
    ),
    "a row of no well": lambda t: pd.concat([t, t.tail(1).assign(Metadata_Well="Total")]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_scores_alike_however_it_was_saved(plate, plate_scores, spelling):
    found = cp.score_wells(SPELLINGS[spelling](plate), READOUT).head(96)
    np.testing.assert_allclose(found["Q"], plate_scores["Q"], rtol=1e-6)


def test_the_order_of_rows_changes_nothing_and_the_table_is_left_alone(plate, plate_scores):
    shuffled = plate.sample(frac=1, random_state=0)
    before = shuffled.copy()
    found = cp.score_wells(shuffled, READOUT)
    np.testing.assert_allclose(found["Q"], plate_scores["Q"][shuffled.index], rtol=1e-6)
    pd.testing.assert_frame_equal(shuffled, before)


def test_a_plate_needs_no_controls(plate, plate_scores):
    samples = plate["Role"] == "sample"
    found = cp.score_wells(plate[samples], READOUT)
    strong = (plate_scores["Q"][samples] < 0.001).to_numpy()
    assert found["Hit"][strong].tolist() == [True] * 7
    assert found["Hit"][~strong].sum() <= 1


def test_a_missing_value_is_neither_tested_nor_a_hit(plate, plate_scores):
    first, second, *rest = plate_scores.index[plate_scores["Q"] < 0.001]
    sizes = plate["Mean_size"].astype(object)
    sizes[[first, second]] = ["#N/A", np.inf]
    found = cp.score_wells(plate.assign(Mean_size=sizes), "Mean_size")
    assert found["P"][[first, second]].isna().all()
    assert found["Hit"][[first, second, *rest]].tolist() == [False, False] + [True] * 5


def test_a_column_of_hours_tells_a_wells_rows_apart(plate, plate_scores):
    table = pd.concat([plate.assign(Metadata_hours=24), plate.assign(Metadata_hours=48)])
    found = cp.score_wells(table, READOUT, "compound")
    hits = plate_scores["Hit"].sum()
    assert found.groupby("Metadata_Time")["Hit"].sum().to_dict() == {24: hits, 48: hits}


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.head(1),
        lambda t: t.assign(Count_hit=0),
        lambda t: t.assign(Cells=0, Count_hit=0),
    ],
)
def test_a_table_with_nothing_to_find_has_no_hits(plate, change):
    scores = cp.score_screen(change(plate), READOUT)
    assert not scores.wells["Hit"].any()
    assert not scores.groups("compound")["Hit"].any()


def test_too_few_wells_are_not_tested_and_a_note_says_why(plate):
    scores = cp.score_screen(plate[plate["Role"] == "sample"].head(5), READOUT)
    assert scores.wells["P"].isna().all()
    assert scores.notes[0].startswith("No hits can be called on P0-0")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.head(0), {}, "no rows"),
        (lambda t: t.drop(columns="Metadata_Well"), {}, 'no column "Metadata_Well"'),
        (lambda t: t.drop(columns="Cells"), {}, "Add them in a column Cells"),
        (lambda t: pd.concat([t, t["Cells"]], axis=1), {}, 'two columns "Cells"'),
        (lambda t: t.replace("A02", "a1"), {}, "several rows for well a1 of plate P0-0"),
        (lambda t: t.assign(Cells=-1), {}, "A01 of plate P0-0, Cells is below zero"),
        (lambda t: t.assign(Cells=1), {}, "Count_hit is more than Cells"),
        (lambda t: t.assign(Count_hit="1,5"), {}, '"1,5", which is not a number'),
        (lambda t: t, {"by": "drug"}, 'no column "drug"'),
        (lambda t: t, {"leave_out": ["P9"]}, 'no plate "P9"'),
        (lambda t: t, {"false_discovery_rate": 5}, "such as 0.05"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(plate, change, options, message):
    with pytest.raises(cp.CellphenoError, match=message):
        cp.score_wells(change(plate), READOUT, **options)
