import numpy as np
import pytest
from scipy import optimize, stats

from napari_cellpheno.results import ResultSettings, fit_dose_response, z_prime
from napari_cellpheno.results.stats.curves.dose_response import HillCurve
from napari_cellpheno.results.stats.screen_assay import ScreenAssay
from tests.results.screens import assay_of, noisy_fit, tally_of

CONTROLS = [100, 140, 80, 120, 60, 110]


def plate(samples, cells=1000, controls=CONTROLS, **more):
    roles = ["negative"] * len(controls) + ["sample"] * len(samples)
    return assay_of([*controls, *samples], np.broadcast_to(cells, len(roles)), roles, **more)


def wells_hit(assay):
    return assay.hits(phenotype="a")["Metadata_Well"].tolist()


def test_z_prime_by_hand():
    assert z_prime(np.array([0.0, 0.02, 0.04]), np.array([0.78, 0.82, 0.86])) == pytest.approx(
        0.775
    )
    assert np.isnan(z_prime(np.array([0.1]), np.array([0.8, 0.9])))
    assert np.isnan(z_prime(np.zeros(3), np.zeros(3)))


def test_robust_z_is_the_textbook_one():
    spread = stats.median_abs_deviation(CONTROLS, scale="normal")
    assert plate([500]).scores()["RobustZ"][6] == pytest.approx((500 - 105) / spread, rel=1e-4)


def test_hits_are_ranked_and_identical_controls_make_no_false_ones():
    assay = plate([1, 500, 900, 0, 1], controls=[0] * 6)
    assert wells_hit(assay) == ["A09", "A08"]
    assert np.isfinite(assay.scores()["ZScore"]).all()


def test_more_cells_are_no_substitute_for_replicates():
    assert not wells_hit(plate([150_000], 10**6, [1000 * count for count in CONTROLS]))


def test_a_nearly_empty_well_is_flagged_and_no_hit():
    assay = plate([1, 0], [1000] * 6 + [2, 0])
    assert assay.scores()["LowCount"][6]
    assert assay.scores()["P"][7:8].isna().all()
    assert not wells_hit(assay)


def test_replicates_find_what_single_wells_cannot():
    assay = plate([185, 190, 180, 195, 100, 90, 115, 105], compound=["-"] * 6 + [*"xxxxyyyy"])
    assert set(assay.hits(["compound"])["Metadata_compound"]) == {"x"}
    assert assay.scores(["compound"])["P"][0] < assay.scores()["P"][6:10].min()


def test_each_plate_has_its_own_controls():
    successes = [*CONTROLS, 700, *(count + 600 for count in CONTROLS), 700, 700]
    roles = (["negative"] * 6 + ["sample"]) * 2 + ["sample"]
    assay = assay_of(successes, [1000] * 15, roles, plates=[*"P" * 7, *"Q" * 7, "R"])
    assert wells_hit(assay) == ["A07"]
    assert "No hits can be called on R" in assay.notes()[0]


def test_one_spoilt_control_hides_no_hit():
    assay = plate([700], controls=[*CONTROLS, 950])
    assert wells_hit(assay) == ["A08"]
    assert "A07" in assay.notes()[0]


def test_held_out_counts_replace_those_of_controls():
    assay = assay_of([0, 0, 0, 100, 100], [100] * 5, ["negative"] * 3 + ["positive"] * 2)
    recounted = assay_of([10, 0, 0, 100, 100], [100] * 5, assay.wells["Role"]).tally
    honest = ScreenAssay.of(
        assay.tally, assay.settings, recounted=recounted, held_out=[0, 1], unusable=[1]
    )
    assert assay.quality()["ZPrime"][0] == 1
    assert honest.quality()["ZPrime"][0] == pytest.approx(1 - 3 * np.sqrt(0.005) / 0.95)
    assert "A02 cannot serve" in honest.notes()[-1]


def test_the_curve_agrees_with_a_general_optimiser():
    doses = np.geomspace(0.01, 100, 9).repeat(2)
    fractions = HillCurve(0.9, 0.2, 0.7, 1.6).at(doses) + np.tile([0.004, -0.004], 9)
    fit = fit_dose_response(doses, fractions, np.full(18, 1e4))
    wanted = optimize.curve_fit(
        lambda x, a, b, c, h: b + (a - b) / (1 + (x / c) ** h), doses, fractions
    )[0]
    np.testing.assert_allclose(fit.curve, wanted, rtol=0.01)
    assert fit.low < 0.7 < fit.high


def test_ec50_intervals_hold_the_truth():
    rng = np.random.default_rng(0)
    fits = [noisy_fit(rng, HillCurve(0.05, 0.9, 0.8, 1.3)) for _ in range(150)]
    assert 0.9 <= np.mean([fit.low < 0.8 < fit.high for fit in fits]) < 0.995


@pytest.mark.parametrize(
    ("curve", "reason"),
    [
        (HillCurve(0.2, 0.2, 1, 1), "No dose response"),
        (HillCurve(0.05, 0.95, 300, 1), "No plateau"),
        (HillCurve(0.05, 0.9, 0.0005, 1), "below the lowest"),
        (lambda x: 0.05 + 3 * x / (1 + x) ** 2, "not S-shaped"),
    ],
)
def test_an_ec50_that_the_data_do_not_determine_is_not_given(curve, reason):
    fit = noisy_fit(np.random.default_rng(0), curve, scatter=0.1)
    assert reason in fit.failure_reason
    assert np.isnan([fit.ec50, fit.low, fit.high]).all()


def test_series_convert_units_and_keep_cell_lines_apart():
    doses = ["0", "0", "10 nM", "100 nM", "0.3 uM", "1 uM", "3 uM", "10 uM", "100 uM"]
    in_um = np.array([0, 0, 0.01, 0.1, 0.3, 1, 3, 10, 100])
    successes = (
        np.append(HillCurve(0.1, 0.9, 0.3, 1).at(in_um), HillCurve(0.3, 0.9, 3, 1).at(in_um)) * 1e4
    )
    roles = (["negative"] * 2 + ["sample"] * 7) * 2
    assay = assay_of(
        successes.round(), [10**4] * 18, roles, drug="x", dose=doses * 2, line=[*"H" * 9, *"U" * 9]
    )
    table = assay.dose_responses().query("Phenotype == 'a'")
    assert table[["Treatment", "Unit"]].to_numpy().tolist() == [["x, H", "uM"], ["x, U", "uM"]]
    np.testing.assert_allclose(table["EC50"], [0.3, 3], rtol=0.01)


def test_doses_are_counted_in_one_unit_before_cell_lines_are_told_apart():
    doses = ["1 nM", "10 NM", "100 nmol/l", "1 µM", "10 µM", "100 µM"] * 2
    line = [*"H" * 6, *"U" * 6]
    assay = assay_of([500] * 12, [1000] * 12, "sample", drug="x", dose=doses, line=line)
    assert {each.treatment for each in assay.series} == {"x, H", "x, U"}
    np.testing.assert_allclose(assay.series[0].fit.doses, np.geomspace(1e-3, 100, 6))


def test_doses_that_cannot_be_used_are_named():
    doses = ["1 nM", "2 nM", "4 nM", "8 nM", "5 ng/ml", "1:100", "0", None, "high"]
    assay = assay_of([500] * 9, [1000] * 9, "sample", drug=[*"x" * 8, "y"], dose=doses)
    assert assay.series[0].fit.doses.tolist() == [1, 2, 4, 8, 0]
    assert assay.notes()[-1].startswith("In no dose-response curve: A05, A06. ")


@pytest.mark.parametrize("by", [[], ["drug"]])
def test_with_two_phenotypes_a_hit_is_listed_once(by):
    counts = [*([n, 1000 - n, 0] for n in CONTROLS), [700, 300, 0], [0, 1000, 0], [100, 300, 600]]
    tally = tally_of(counts, ["negative"] * 6 + ["sample"] * 3, drug=[*"------xyz"])
    assay = ScreenAssay.of(tally, ResultSettings(false_discovery_rate=0.2))
    hits = assay.hits(by).sort_values("Metadata_drug")
    assert hits[["Metadata_drug", "Phenotype"]].to_numpy().tolist() == [[*"xa"], [*"yb"], [*"zb"]]
    assert set(assay.hits(by, "b")["Metadata_drug"]) == {*"xyz"}


def test_positive_controls_with_no_treatment_count_in_z_prime():
    roles, drug = ["negative"] * 2 + ["positive"] * 4, [None] * 4 + ["x"] * 2
    quality = assay_of([1, 2, 60, 61, 90, 91], [100] * 6, roles, drug=drug).quality()
    assert quality[["PositiveControl", "PositiveWells"]].to_numpy().tolist()[:2] == [
        ["all", 4],
        ["x", 2],
    ]
