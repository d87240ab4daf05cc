"""A plate that was added by mistake."""

import shutil

import numpy as np
import pandas as pd
import pytest

from napari_cellpheno import CellphenoError, Project, open_plate
from napari_cellpheno.project import open_anything
from napari_cellpheno.project.models.queries import Fetch, Fetcher, Request
from napari_cellpheno.project.outputs.audit import _weights
from tests.project.test_audit import answer_as_predicted
from tests.project.test_changes import QUICK, transposed


@pytest.fixture
def other(synthetic, tmp_path):
    """Two wells of other images."""
    skipped = shutil.ignore_patterns("D*", "B06*")
    return transposed(shutil.copytree(synthetic.plate, tmp_path / "plates/other", ignore=skipped))


def label_some(project, plate, count=3):
    field = project.catalog.fields(plate.id)[0]
    places = project.catalog.cells(field).places(field.id)[:count]
    project.labels.set(places, project.phenotypes.all()[0])


def test_removing_a_mistake_gives_the_results_from_before_it(labelled, other):
    model = labelled.train()
    labelled.results.draw_audit(30)
    answer_as_predicted(labelled, labelled.results)
    wells, audit = labelled.results.table("wells"), labelled.results.audit_result()
    labelled.add_plate(open_plate(other))
    with pytest.raises(CellphenoError, match="not measured"):
        labelled.results.table("wells")
    labelled.remove_plate("other")
    pd.testing.assert_frame_equal(labelled.results.table("wells"), wells)
    assert labelled.results.audit_result().summary == audit.summary
    assert labelled.models.is_current(model)
    assert labelled.run().measured == 6


def test_labels_are_set_aside_only_on_request_and_come_back(labelled, other, tmp_path):
    counts, learnt = labelled.labels.counts(), labelled.models.examples().digest
    added = labelled.add_plate(open_plate(other))
    labelled.run()
    label_some(labelled, added)
    model, wells = labelled.train(), labelled.results.table("wells")
    with pytest.raises(CellphenoError, match=r"other has 3 labels.*--force"):
        labelled.remove_plate("other")
    with Project.open(labelled.folder) as elsewhere:
        elsewhere.remove_plate("other", force=True)

    examples = labelled.models.examples()
    assert (labelled.labels.counts(), examples.digest) == (counts, learnt)
    assert "out of date" in labelled.caveats()[0]
    assert labelled.export_labels(tmp_path / "labels.csv") == counts.total()
    found = Fetcher(labelled.labels, examples, model).fetch(Request(Fetch.RANDOM, 40))
    assert {place.field_id for place in found} == {f.id for f in labelled.catalog.fields()}
    assert len(labelled.catalog.fields()) == 6
    assert labelled.history.undo() == labelled.history.redo() == "Label 3 cells as Interphase"

    labelled.restore_plate("other")
    assert labelled.labels.counts().total() == counts.total() + 3
    assert not labelled.caveats()
    pd.testing.assert_frame_equal(labelled.results.table("wells"), wells)


def test_the_audit_speaks_of_the_plates_that_remain(labelled, other, monkeypatch):
    added, results = labelled.add_plate(open_plate(other)), labelled.results
    labelled.run()
    labelled.train()
    results.draw_audit(60)
    answer_as_predicted(labelled, results)
    drawn = results.audit.cells()
    kept = np.array([labelled.catalog.field(c.field_id).plate_id != added.id for c in drawn])
    with pytest.raises(CellphenoError, match=f"{sum(~kept)} audit answers"):
        labelled.remove_plate("other")
    labelled.remove_plate("other", force=True)
    result = results.audit_result()
    assert (result.answered, result.lost, result.fields_added) == (kept.sum(), 0, 0)

    labelled.add_plate(open_plate(transposed(other)))
    labelled.run()
    assert results.audit_result().fields_added == 2

    weights = []
    monkeypatch.setattr(
        "napari_cellpheno.project.outputs.audit.audit_estimates",
        lambda *given: weights.extend(given[2]),
    )
    results.audit_result()
    assert sorted(weights) == sorted(_weights(drawn)[kept])


def test_other_images_take_the_place_of_a_removed_plate(labelled, other, tmp_path):
    wrong = labelled.add_plate(open_plate(other))
    labelled.run()
    label_some(labelled, wrong)
    labelled.remove_plate("other", force=True)
    moved = shutil.copytree(other, tmp_path / "archive" / "other")
    right = labelled.add_plate(open_plate(transposed(other)))
    assert (right.name, right.removed) == ("other", False)
    assert right.id not in {field.plate_id for field in labelled.catalog.labelled_fields()}
    with pytest.raises(CellphenoError, match="now holds other images"):
        labelled.restore_plate("other (2)")
    assert labelled.add_plate(open_plate(moved)).id == wrong.id
    labelled.restore_plate("other (2)")
    assert wrong.id in {field.plate_id for field in labelled.catalog.labelled_fields()}


def test_adding_a_folder_again_does_not_bring_it_back(cellpheno, synthetic, other):
    shutil.copytree(synthetic.plate, other.with_name("first"))
    with open_anything(other.parent) as project:
        folder = project.folder
    assert "Give one of: first, other" in cellpheno("plates", folder, "--remove", "x", code=1)
    assert "It has none" in cellpheno("plates", folder, "--restore", "other", code=1)
    assert "removed" in cellpheno("plates", folder, "--remove", "other").splitlines()[-1]
    assert "only plate" in cellpheno("plates", folder, "--remove", "first", code=1)
    with open_anything(other.parent) as project:
        assert [plate.name for plate in project.catalog.plates()] == ["first"]
    printed = cellpheno("run", other.parent, "-o", folder, *QUICK)
    assert "other was removed" in printed
    assert "cells in 6 fields" in printed
    assert "removed" not in cellpheno("plates", folder, "--restore", "other")
    assert "cells in 8 fields (6 were" in cellpheno("run", "-o", folder)
