import inspect
from typing import Unpack, get_type_hints

import numpy as np
import pandas as pd
import pytest

from napari_cellpheno import Project
from napari_cellpheno.classifiers import LinearSVM
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.inputs.controls import controls_of
from napari_cellpheno.project.outputs.heatmap_values import HeatmapQuantity
from napari_cellpheno.project.outputs.results import Results
from napari_cellpheno.results import Readout
from napari_cellpheno.results.settings import ResultOverrides, ResultSettings


def test_controls_come_from_the_map_unless_marked(project):
    results, plate = project.results, project.catalog.plates()[0].id
    assert controls_of(project.catalog, plate) == (["B02", "D02"], ["B09", "D09"])
    results.mark_controls(plate, ["b6"], "negative")
    results.mark_controls(plate, ["D09", "B02"], "sample")
    results.mark_controls(plate, ["B02"], None)
    assert controls_of(project.catalog, plate) == (["B02", "B06", "D02"], ["B09"])
    with pytest.raises(CellphenoError, match="no images of H12"):
        results.mark_controls(plate, ["H12"], "negative")


@pytest.mark.parametrize(
    "readout",
    [
        Readout("Cells"),
        Readout("Fraction", phenotype="Mitotic"),
        Readout("Median", "Nuclei_AreaShape_Area", "Interphase"),
    ],
)
def test_the_heatmap_and_the_table_agree(labelled, readout):
    labelled.train()
    results = labelled.results
    results.configure(min_confidence=0.8, readouts=readout.name, left_out_phenotypes="Apoptotic")
    wanted = results.table("wells").set_index("Metadata_Well")[readout.name].dropna().to_dict()
    plate = labelled.catalog.plates()[0].id
    assert dict(results.well_values(plate, HeatmapQuantity("readout", readout))) == wanted


def test_controls_that_taught_the_model_are_counted_by_one_that_they_did_not(labelled):
    results, field = labelled.results, labelled.catalog.fields()[0]
    results.mark_controls(field.plate_id, ["B09", "D02", "D09"], "sample")
    phenotypes = labelled.phenotypes.all()
    labelled.labels.set_whole([field], phenotypes[1])  # wrong, and learnt by heart
    model, examples = labelled.train(), labelled.models.examples()
    assay = results.assay()
    others = np.array([place.field_id != field.id for place in examples.places])
    cells = labelled.catalog.cells(field)
    without = LinearSVM().fit(examples.X[others], examples.y[others], examples.wells[others])
    calls = without.predict(cells.matrix(model.columns, ~cells.on_border))
    assert list(assay.held_out) == [0]
    counts = assay.wells[[f"Count_{each.name}" for each in phenotypes]].to_numpy()[0]
    np.testing.assert_allclose(counts, np.bincount(calls, minlength=6), atol=2)
    assert counts[1] < assay.tally.counts[0, 1] / 2
    pd.testing.assert_frame_equal(results.assay().wells, assay.wells)


def test_controls_that_the_model_cannot_do_without_give_no_z_prime(project):
    fields = {field.well: field for field in project.catalog.fields()}
    project.labels.set_whole([fields["B02"]], project.phenotypes.add("a"))
    project.labels.set_whole([fields["B09"]], project.phenotypes.add("b"))
    project.train()
    assay = project.results.assay()
    assert assay.quality()["ZPrime"].isna().all()
    assert any("B02, B09 cannot serve" in note for note in assay.notes())


def test_results_need_a_model_and_sound_settings(labelled):
    with pytest.raises(CellphenoError, match="has no model yet"):
        labelled.results.table("wells")
    with pytest.raises(CellphenoError, match="min_confidence = 80"):
        labelled.results.table("wells", min_confidence=80)


@pytest.mark.parametrize("well", ["well", "''"])
@pytest.mark.slow
def test_a_bare_screen_has_every_table_and_a_report(labelled, tmp_path, well):
    """No plate map, perhaps no wells, and no images any more."""
    with labelled.catalog._database.transaction() as database:
        database.execute("UPDATE plates SET plate_map = '{}'")
        database.execute(f"UPDATE fields SET well = {well}")
        database.execute("UPDATE fields SET description = replace(description, '.tif', '.gone')")
    labelled.train()
    names = "wells", "fields", "scores", "quality", "doses"
    rows = [labelled.results.export_table(tmp_path / "t.csv", n, min_confidence=1) for n in names]
    assert rows == [6, 6, 42, 0, 0]
    with pytest.raises(CellphenoError, match="No column of treatments"):
        labelled.results.table("groups")
    labelled.results.report(tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Typical cells cannot be shown" in html
    assert "No hits can be called" in html


def test_the_keywords_of_results_are_the_declared_settings():
    declared = {name: field.annotation for name, field in ResultSettings.model_fields.items()}
    assert get_type_hints(ResultOverrides) == declared
    keywords = [
        parameter.annotation
        for _, method in inspect.getmembers(Results, inspect.isfunction)
        for parameter in inspect.signature(method).parameters.values()
        if parameter.kind is parameter.VAR_KEYWORD
    ]
    assert set(keywords) == {Unpack[ResultOverrides]}


def test_stored_settings_apply_unless_a_keyword_overrides_them(labelled, tmp_path):
    labelled.train()
    plain = labelled.results.table("wells")
    strict = labelled.results.table("wells", min_confidence=0.8, border_cells=True)
    assert strict["Count_Unsure"].sum() > plain["Count_Unsure"].sum() == 0
    labelled.results.configure(min_confidence=0.8)
    labelled.results.configure(border_cells=True)
    with Project.open(labelled.folder) as reopened:
        results = reopened.results
        pd.testing.assert_frame_equal(results.table("wells"), strict)
        overridden = results.table("wells", min_confidence=0, border_cells=False)
        pd.testing.assert_frame_equal(overridden, plain)
        stored = ResultSettings(min_confidence=0.8, border_cells=True)
        assert results.settings == results.assay().settings == stored
        results.export_cells(tmp_path / "cells.parquet")
    unsure = pd.read_parquet(tmp_path / "cells.parquet")["Phenotype"] == "Unsure"
    assert unsure.sum() == strict["Count_Unsure"].sum()
