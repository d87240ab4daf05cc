"""Readouts of a project, against the same numbers taken from its exported cells."""

import shutil

import numpy as np
import pandas as pd
import pytest

from napari_cellpheno import CellphenoError, Project, open_plate, score_wells

AREA = "Nuclei_AreaShape_Area"


def counted_cells(project, tmp_path):
    project.results.export_cells(tmp_path / "cells.parquet", features=True)
    cells = pd.read_parquet(tmp_path / "cells.parquet")
    return cells[~cells["Metadata_OnBorder"]]


def by_well(project, **settings):
    return project.results.table("wells", **settings).set_index("Metadata_Well")


def test_measurements_need_no_labels(project, tmp_path, cellpheno):
    cells = counted_cells(project, tmp_path)
    contrast = cells["Cells_Compartments_MeanContrast_DNA"]
    wells = by_well(project, readouts=("nuclear area", "Nucleus-to-cytoplasm ratio of DNA"))
    well = cells["Metadata_Well"]
    np.testing.assert_array_equal(wells["Cells"], cells.groupby(well).size())
    np.testing.assert_allclose(wells[f"Mean_{AREA}"], cells[AREA].groupby(well).mean(), rtol=1e-5)
    ratio = ((1 + contrast) / (1 - contrast)).groupby(well).median()
    np.testing.assert_allclose(wells["Median_Cells_Compartments_MeanRatio_DNA"], ratio, rtol=1e-5)

    printed = cellpheno("hits", project.folder, "--readout", f"Mean_{AREA}")
    assert "Mean nuclear area" in printed
    assert "Train" not in printed
    cellpheno("report", project.folder, "-o", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("Cell count", "Assay quality", "Benjamini"))


def test_the_threshold_changes_no_statistic_and_exports_score_alike(labelled, tmp_path, cellpheno):
    labelled.train()
    results = labelled.results
    results.mark_controls(labelled.catalog.plates()[0].id, ["B09", "D09"], "sample")
    results.configure(readouts="Fraction_Mitotic")
    plain, strict = by_well(labelled), by_well(labelled, min_confidence=0.9)
    assert strict["Count_Unsure"].sum() > 10
    assert (strict.filter(regex="^Count_").sum(axis=1) == strict["Cells"]).all()
    same = plain.filter(regex="^(Fraction|Enrichment|Prevailing)").drop(columns="Fraction_Unsure")
    pd.testing.assert_frame_equal(strict[same.columns], same)
    scores = results.table("scores")
    pd.testing.assert_frame_equal(results.table("scores", min_confidence=0.9), scores)

    wanted = score_wells(plain.reset_index(), "Fraction_Mitotic")
    pd.testing.assert_frame_equal(score_wells(strict.reset_index(), "Fraction_Mitotic"), wanted)
    results.export_table(file := tmp_path / "wells.csv", "wells", min_confidence=0.9)
    cellpheno("hits", file, "--readout", "Fraction_Mitotic", "-o", tmp_path / "scores.csv")
    found = pd.read_csv(tmp_path / "scores.csv").sort_values("Metadata_Well")
    np.testing.assert_allclose(found["ZScore"], wanted["ZScore"])


def test_a_phenotype_leaves_the_denominator_and_comes_back(labelled, tmp_path, cellpheno):
    labelled.train()
    results = labelled.results
    before = by_well(labelled)
    cells = counted_cells(labelled, tmp_path)
    cellpheno("leave-out", labelled.folder, "--phenotype", "apoptotic")
    wells = by_well(labelled, readouts=(f"Mean_{AREA}", f"Median_{AREA}_in_Interphase"))
    alive = cells[cells["Phenotype"] != "Apoptotic"]
    assert len(alive) < len(cells)
    well = alive["Metadata_Well"]
    mitotic = (alive["Phenotype"] == "Mitotic").groupby(well).mean()
    np.testing.assert_allclose(wells["Fraction_Mitotic"], mitotic)
    np.testing.assert_allclose(wells[f"Mean_{AREA}"], alive[AREA].groupby(well).mean(), rtol=1e-5)
    median = alive[AREA].where(alive["Phenotype"] == "Interphase").groupby(well).median()
    np.testing.assert_allclose(wells[f"Median_{AREA}_in_Interphase"], median)
    assert list(wells["LeftOut_Apoptotic"]) == list(before["Count_Apoptotic"])

    labelled.phenotypes.rename(labelled.phenotypes.find("Apoptotic"), "dead, or dying")
    assert results.settings.left_out_phenotypes == ("dead, or dying",)
    cellpheno("put-back", labelled.folder, "--phenotype", "dead, or dying")
    assert list(by_well(labelled)["Cells"]) == list(before["Cells"])


def test_a_field_is_left_out_named_and_put_back(project):
    results = project.results
    before = by_well(project)
    results.leave_out(fields=["b6"])
    wells = by_well(project)
    assert wells.loc["B06", ["Fields", "FailedFields", "LeftOutFields"]].tolist() == [0, 0, 1]
    assert pd.isna(wells.loc["B06", "Cells"])
    assert "B06_s1" in results.assay().notes()[0]
    results.put_back(fields=["B06_s1"])
    pd.testing.assert_frame_equal(by_well(project), before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"readouts": "Mean_Nuclei_Areashape_Aera"}, "Did you mean Mean_Nuclei_AreaShape_Area"),
        ({"readouts": "Fraction_Mitotic"}, "Phenotypes need a model"),
        ({"left_out_fields": "H12"}, 'no field or well "H12"'),
        ({"left_out_phenotypes": "debris"}, 'no phenotype "debris"'),
        ({"kept_plates": "P9"}, "P9"),
    ],
)
def test_an_unknown_name_is_refused_and_not_stored(project, settings, message):
    before = project.results.settings
    with pytest.raises(CellphenoError, match=message):
        project.results.configure(**settings)
    assert project.results.settings == before


def test_time_points_are_never_summed(synthetic, tmp_path):
    (folder := tmp_path / "movie").mkdir()
    names = ("B02_0h", "B02_24h", "B03_0h", "B03_24h")
    for image, name in zip(sorted(synthetic.plate.glob("*DNA*")), names, strict=False):
        shutil.copy(image, folder / f"{name}_DNA.tif")
    with Project.open(tmp_path / "project", create=True) as project:
        project.add_plate(open_plate(folder))
        project.run()
        results = project.results
        wanted = counted_cells(project, tmp_path).groupby(["Metadata_Well", "Metadata_Time"]).size()
        wells = results.table("wells").set_index(["Metadata_Well", "Metadata_Time"])
        assert wells["Cells"].to_dict() == wanted.to_dict()
        course = results.table("time course").set_index(["Treatment", "Metadata_Time"])
        assert course["Mean"].to_dict() == wanted.to_dict()
        by_plate = results.table("groups", ["Plate"])
        assert list(by_plate["Cells"]) == list(wanted.groupby("Metadata_Time").sum())
        results.report(tmp_path / "r.html")
    assert "Time course" in (tmp_path / "r.html").read_text(encoding="utf-8")
