import numpy as np
import pandas as pd
import pytest

from napari_cellpheno import CellphenoError, Project, feature_columns
from napari_cellpheno.project.models.queries import Fetch, Request

AREA, CELL_AREA = "Nuclei_AreaShape_Area", "Cells_AreaShape_Area"


def exported(project, folder):
    project.results.export_cells(folder / "cells.parquet", features=True)
    return pd.read_parquet(folder / "cells.parquet")


def test_a_gate_has_the_readouts_of_a_phenotype_without_any_label(project, tmp_path):
    limit = float(exported(project, tmp_path)[AREA].median())
    gate = project.gates.add("Large", f"nuclear area > {limit}")
    project.results.configure(readouts=["Fraction_Large", "cell area in Large"])
    project.gates.change(gate, name="Big")
    cells = exported(project, tmp_path)
    assert cells["Gate_Big"].equals(cells[AREA] > limit)
    assert "Gate_Big" not in feature_columns(cells)
    cells = cells[~cells["Metadata_OnBorder"]]
    wells = project.results.table("wells").set_index("Metadata_Well")
    by_well = cells.groupby("Metadata_Well")["Gate_Big"]
    assert wells["Count_Big"].tolist() == by_well.sum().tolist()
    np.testing.assert_allclose(wells["Fraction_Big"], by_well.mean())
    assert (wells["FractionLow_Big"] < wells["Fraction_Big"]).all()
    means = cells[cells["Gate_Big"]].groupby("Metadata_Well")[CELL_AREA].mean()
    np.testing.assert_allclose(wells[f"Mean_{CELL_AREA}_in_Big"], means, rtol=1e-6)
    assay = project.results.assay()
    assert set(assay.scores()["Phenotype"]) == {"Big"}
    assert assay.groups()["Count_Big"].sum() == cells["Gate_Big"].sum()

    with pytest.raises(CellphenoError, match='A gate is called "big"'):
        project.phenotypes.add("big")
    project.gates.delete(gate)
    assert project.results.settings.readouts == ()
    project.close()
    with Project.open(project.folder) as again:
        assert again.history.undo() == "Delete the gate Large"
        assert again.results.settings.readouts[0] == "Fraction_Big"


def test_a_gate_restricts_what_is_classified_counted_fetched_and_audited(labelled, tmp_path):
    model = labelled.train()
    labelled.classify()
    before = exported(labelled, tmp_path)
    gate = labelled.gates.add("Large", f"{AREA} >= {before[AREA].median()}")
    asked = labelled.models.fetch(Request(Fetch.RANDOM, 12, gate=gate), None)
    labelled.results.tally()  # its caches must not outlast the change
    labelled.gates.restrict_to(gate)
    cells = exported(labelled, tmp_path)
    inside = cells["Gate_Large"]
    assert cells["Phenotype"].equals(before["Phenotype"].where(inside))
    assert cells["Confidence"].isna().equals(~inside)
    whole = ~cells["Metadata_OnBorder"]
    assay = labelled.results.assay()
    totals = assay.tally.wells().sum(numeric_only=True)
    assert totals[["Cells", "OutsideGateCells"]].tolist() == [
        sum(whole & inside),
        sum(whole & ~inside),
    ]
    for name, count in cells["Phenotype"][whole].value_counts().items():
        assert totals[f"Count_{name}"] == count
    assert any('Only cells in the gate "Large"' in note for note in assay.notes())

    labelled.results.draw_audit(12)
    audited = labelled.results.audit.waiting()
    fetched = labelled.models.fetch(Request(Fetch.RANDOM, 12), model)
    for place in [*asked, *fetched, *(cell.place for cell in audited)]:
        field = labelled.catalog.field(place.field_id)
        found = labelled.catalog.cells(field)
        assert gate.contains(found)[found.numbers == labelled.catalog.cell_at(field, place)].all()
    labelled.results.audit.answer((cell, model.phenotypes[0]) for cell in audited)
    assert labelled.results.audit_result() is not None
    labelled.gates.restrict_to(None)
    assert labelled.results.audit_result() is None
    assert exported(labelled, tmp_path)["Phenotype"].equals(before["Phenotype"])
