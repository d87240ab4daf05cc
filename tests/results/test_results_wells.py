import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.results.stats.calls import Calls
from napari_cellpheno.results.stats.enrichment import enrichment, fit_prior, scores_under
from napari_cellpheno.results.stats.plate_design import PlateDesign, conversion, roles_in
from tests.results.screens import tally_of


def test_enrichment_has_the_reference_value():
    scores = scores_under(np.array([2.0, 18.0]), np.array([[15, 35], [0, 0]]))
    np.testing.assert_allclose(scores, [[1.243642, -1.243642], [0, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("a", "b", "successes", "failures"),
    [(0.3, 9, 0, 200), (40, 60, 700, 300), (0.5, 0.5, 3, 1), (5000, 900, 80, 20), (2, 90, 30, 99)],
)
def test_enrichment_agrees_with_adaptive_quadrature(a, b, successes, failures):
    posterior = stats.beta(a + successes, b + failures)
    less = integrate.quad(
        lambda u: stats.beta.sf(posterior.ppf(u), a, b), 0, 1, epsabs=0, epsrel=1e-5
    )[0]
    score = scores_under(np.array([a, b], float), np.array([[successes, failures]]))[0, 0]
    assert score == pytest.approx(np.log10((1 - less) / less), abs=2e-3)


def test_the_prior_is_recovered():
    rng, alpha = np.random.default_rng(0), [12, 3, 0.5]
    counts = rng.multinomial(200, rng.dirichlet(alpha, 4000))
    np.testing.assert_allclose(fit_prior(counts), alpha, rtol=0.06)


@given(
    st.lists(
        st.lists(st.sampled_from([0, 0, 1, 7, 10**6]), min_size=3, max_size=3),
        min_size=1,
        max_size=4,
    )
)
def test_enrichment_is_finite_for_any_tiny_experiment(rows):
    counts = np.array(rows)
    scores = enrichment(counts)
    assert np.isfinite(scores).all()
    assert not scores[:, ~counts.any(axis=0)].any()
    assert not scores[~counts.any(axis=1)].any()


def test_wells_that_are_alike_are_not_enriched():
    assert np.abs(enrichment(np.array([[50, 150]] * 6))).max() < 0.01


def test_cells_below_the_threshold_are_counted_apart():
    calls = Calls.of(np.array([[0.9, 0.1], [0.4, 0.6], [0.25, 0.75], [0.1, 0.9]], np.float32))
    counts = calls.counts(0.75, np.array([True, True, True, False]))
    [well] = tally_of([counts]).wells().to_dict("records")
    assert (well["Count_a"], well["Count_b"], well["Count_Unsure"], well["Cells"]) == (1, 1, 1, 3)
    assert well["Fraction_a"] == pytest.approx(1 / 3)


def test_an_empty_well_has_no_fraction_and_a_failed_one_no_count():
    wells = tally_of([[30, 70], [0, 0], [0, 0]], failed=[2]).wells()
    assert wells["Count_a"].isna().tolist() == [False, False, True]
    assert wells["Fraction_a"].isna().tolist() == [False, True, True]
    assert wells["LowCount"].tolist() == [False, True, False]
    wanted = stats.binomtest(30, 100).proportion_ci(method="wilson")
    assert tuple(wells.loc[0, ["FractionLow_a", "FractionHigh_a"]]) == pytest.approx(wanted)


def test_a_phenotype_may_be_called_unsure():
    wells = tally_of([[1, 2, 4]], phenotypes=("unsure", "b")).wells()
    assert wells.filter(like="Count_").iloc[0].to_dict() == {
        "Count_unsure": 1,
        "Count_b": 2,
        "Count_Unsure (below threshold)": 4,
    }


def test_fields_outside_wells_each_stand_for_one():
    wells = tally_of([[1, 2], [3, 4]], Well="").wells()
    assert wells[["Metadata_Field", "Cells"]].to_numpy().tolist() == [["A01", 3], ["A02", 7]]


def test_group_intervals_take_wells_as_replicates():
    rng = np.random.default_rng(0)
    successes = rng.binomial(5000, rng.beta(12, 28, 380))
    tally = tally_of(np.column_stack([successes, 5000 - successes]), drug=np.arange(380) // 4)
    groups = tally.groups("DRUG")
    covered = (groups["FractionLow_a"] < 0.3) & (groups["FractionHigh_a"] > 0.3)
    assert 0.88 < covered.mean() <= 1
    assert tally_of([[5, 5]], drug=["x"]).groups("drug")["FractionLow_a"].isna().all()
    with pytest.raises(CellphenoError, match=r'no column "gene".*drug, Plate'):
        tally.groups("gene")


@pytest.mark.parametrize(
    ("plate_map", "roles"),
    [
        ({"x": ["Neg. ctrl", "poscon", "drug"]}, ["negative", "positive", None]),
        ({"Well type": ["NEG", "pos", "empty"]}, ["negative", "positive", "empty"]),
        ({"ER status": ["negative", "positive", "empty"]}, [None, None, None]),
        ({"compound": ["DMSO", "untreated", "taxol"]}, ["negative", None, None]),
        ({"gene": ["siScrambled", "SCRIB", "NTC"]}, ["negative", None, "negative"]),
        ({"drug": ["Ctrl-", "Ctrl+", "Control (+)"]}, ["negative", "positive", "positive"]),
        ({"type": ["-ve control", "+ve", "-"]}, ["negative", "positive", None]),
        ({"drug": ["0.1% DMSO", "Vehicle (DMSO)", "DMSO + EGF"]}, ["negative", "negative", None]),
        ({"solvent": ["DMSO"] * 3}, [None, None, None]),
        ({"drug": ["DMSO", "x", "y"], "role": ["", "neg", ""]}, [None, "negative", None]),
    ],
)
def test_roles_as_labs_write_them(plate_map, roles):
    found = roles_in(
        {name: dict(zip("ABC", values, strict=True)) for name, values in plate_map.items()}
    )
    assert [found.get(well) for well in "ABC"] == roles


def test_doses_and_their_units():
    design = PlateDesign.of(["concept", "Drug name", "Conc (µM)"])
    assert design == PlateDesign("Drug name", "Conc (µM)", None)
    assert (design.amount("0.5"), design.amount("10 nM")) == ((0.5, "µM"), (10, "nM"))
    assert np.isnan(design.amount("high")[0])
    assert PlateDesign.of(["Stock conc", "Cell concentration", "DMSO conc", "Dose"]).dose == "Dose"
    assert conversion("nM", "uM") == pytest.approx(1e-3)
    assert np.isnan(conversion("ng/ml", "uM"))


def test_the_statistics_load_no_plotting_library():
    code = "import sys, napari_cellpheno.results.stats.assay; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"
