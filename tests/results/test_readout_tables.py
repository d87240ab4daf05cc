"""`cellpheno hits` on a table of wells, and what an assay makes of simulated screens."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from napari_cellpheno.plates import well_name
from napari_cellpheno.results import Assay, Readout, ResultSettings, assay_of_table
from napari_cellpheno.results.stats.curves.dose_response import HillCurve

WELLS = [well_name(row, column) for row in range(1, 9) for column in range(1, 13)]


def screen(plates=3):
    """Replicate plates on which "killer" kills and "active" doubles the signal."""
    rng = np.random.default_rng(0)
    tables = []
    for plate in range(plates):
        names = ["DMSO"] * 8 + ["positive control"] * 4 + ["killer", "active"]
        names = rng.permutation(names + [f"c{n}" for n in range(96 - len(names))])
        signal = np.select([names == "positive control", names == "active"], [4, 2], 1.0)
        alive = np.where(names == "killer", 0.2, 1)
        table = {"Plate": f"P{plate + 1}", "Well": WELLS, "Compound": names}
        table["Cell count"] = (alive * rng.normal(1000, 40, 96)).round()
        table["Signal"] = 100 * signal * np.sqrt(alive) * rng.lognormal(0, 0.04, 96)
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def test_a_failed_plate_is_named_and_toxicity_is_beside_each_hit(cellpheno, tmp_path):
    table = screen()
    table.loc[(table["Plate"] == "P3") & (table["Compound"] == "positive control"), "Signal"] /= 4
    table.to_csv(file := tmp_path / "wells.csv", sep=";", decimal=",", index=False)
    options = "--readout", "signal", "--by", "compound", "-o", tmp_path / "scores.csv"
    printed = cellpheno("hits", file, *options)
    assert "Left out: P3" in printed
    assert "toxic" in printed
    scores = pd.read_csv(tmp_path / "scores.csv").set_index("Metadata_Compound")
    assert scores.loc[scores["Hit"], "Toxic"].to_dict() == {"killer": True, "active": False}
    assert scores.loc["active", "Wells"] == 2
    assert scores.loc["active", ["RobustZ", "BScore", "SSMD"]].gt(3).all()

    kept = assay_of_table(file, kept_plates=("P3",))
    assert set(kept.hits(["compound"])["Wells"]) == {3}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(columns="Well"), [], "no column of wells"),
        (lambda t: t.drop(columns="Plate"), [], "several rows for well A01"),
        (lambda t: t, ["--readout", "Area"], 'no column of numbers "Area". It has: Cells, Signal'),
        (lambda t: t.assign(Area=1.5), [], "Say which column"),
        (lambda t: t, ["--keep-plate", "P7"], 'no plate "P7"'),
        (lambda t: t, ["--min-confidence", "0.5"], "counted already"),
    ],
)
def test_a_table_that_cannot_be_scored_says_why(cellpheno, tmp_path, change, options, message):
    change(screen(2)).to_csv(file := tmp_path / "wells.csv", index=False)
    assert message in " ".join(cellpheno("hits", file, *options, code=1).split())


def test_each_time_point_has_its_own_curve_and_its_own_place_in_the_course():
    rng = np.random.default_rng(0)
    doses = np.tile([0, *np.geomspace(0.01, 100, 7)], 3)
    plate = pd.DataFrame({"Plate": "P", "Well": WELLS[:24], "compound": "x", "dose": doses})
    plate = plate.add_prefix("Metadata_").assign(Role=np.where(doses, "sample", "negative"))
    wells = pd.concat(
        [
            plate.assign(Metadata_Time=time, Mean_y=HillCurve(200, 900, ec50, 1).at(doses))
            for time, ec50 in ((24, 3.0), (48, 0.3))
        ],
        ignore_index=True,
    )
    wells["Mean_y"] *= rng.lognormal(0, 0.02, len(wells))
    assay = Assay(wells, (Readout.called("Mean_y"),), ResultSettings())
    curves = assay.dose_responses().set_index("Metadata_Time")
    assert curves["EC50"].to_dict() == pytest.approx({24: 3.0, 48: 0.3}, rel=0.15)

    course = assay.time_course().set_index(["Treatment", "Metadata_Time"]).loc["x 100", 48]
    values = wells.query("Metadata_dose == 100 and Metadata_Time == 48")["Mean_y"]
    wanted = [values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()]
    np.testing.assert_allclose(course[["Mean", "Low", "High"]].astype(float), wanted)
