import numpy as np
import pandas as pd
import pytest

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.models.predictions import Predictions


@pytest.fixture
def results(labelled):
    labelled.train()
    results = labelled.results
    results.draw_audit(60)
    return results


def answer_as_predicted(project, results):
    model, answers = project.models.required(), []
    for cell in results.audit.waiting():
        field = project.catalog.field(cell.field_id)
        row = project.catalog.cells(field, features=False).places(field.id).index(cell.place)
        best = Predictions(project.catalog, model).of(field)[row].argmax()
        answers.append((cell, model.phenotypes[best]))
    results.audit.answer(answers)


def test_the_sample_is_shuffled_unlabelled_and_leaves_the_model_current(labelled, results):
    results.draw_audit(30)
    cells = results.audit.cells()
    places, strata = {cell.place for cell in cells}, [cell.stratum for cell in cells]
    assert len(places) == 90
    assert not places & set(labelled.models.examples().places)
    assert len(set(strata)) > 2
    assert strata[:60] != sorted(strata[:60])
    assert labelled.models.is_current(labelled.models.required())
    assert results.audit_result() is None


def test_audited_cells_are_never_learnt_from(labelled, results):
    places, phenotype = {cell.place for cell in results.audit.cells()}, labelled.phenotypes.all()[0]
    labelled.labels.set(list(places)[:5], phenotype)
    labelled.labels.set_whole(labelled.catalog.fields()[:3], phenotype)
    before = labelled.models.examples()
    assert not places & set(before.places)
    results.audit.discard()
    after = labelled.models.examples()
    assert len(places & set(after.places)) >= 5
    assert after.digest != before.digest


def test_a_perfect_classifier_needs_no_correction(labelled, results):
    answer_as_predicted(labelled, results)
    table = results.audit_result().table.query("Answers > 0")
    assert (table[["Precision", "Recall"]] == 1).all(axis=None)
    np.testing.assert_allclose(table["Corrected"], table["Predicted"])
    assert results.audit_result(min_confidence=0.9).table["Recall"].min() < 1
    results.configure(min_confidence=0.9)
    assert results.audit_result().table["Recall"].min() < 1
    assert results.audit_result(min_confidence=0).table["Recall"].min() == 1


def test_answers_survive_merge_delete_and_undo(labelled, results):
    answer_as_predicted(labelled, results)
    before = results.audit.cells()
    said = pd.Series([cell.phenotype_id for cell in before]).value_counts()
    first, second = (
        next(p for p in labelled.phenotypes.all() if p.id == n) for n in said.index[:2]
    )
    labelled.phenotypes.merge(second, first)
    assert sum(c.phenotype_id == first.id for c in results.audit.cells()) == said.iloc[:2].sum()
    labelled.phenotypes.delete(first)
    assert not results.audit.waiting()
    results.audit.discard()
    for _ in range(3):
        labelled.history.undo()
    assert results.audit.cells() == before
    labelled.history.undo()
    assert len(results.audit.waiting()) == 60


def test_the_audit_outlives_a_new_segmentation_and_model(labelled, results):
    answer_as_predicted(labelled, results)
    field = labelled.catalog.field(results.audit.cells()[0].field_id)
    masks = labelled.catalog.masks(field)
    gone = results.audit.cells()[0].place.cell_in(masks["Cells"])
    renumbered = {
        n: np.where((m > 0) & (m != gone), 500 - m, 0) for n, m in masks.items() if n != "Cytoplasm"
    }
    labelled.correct_masks(field, renumbered)
    labelled.refresh(field.id)
    labelled.train()
    result = results.audit_result()
    assert (result.answered, result.lost) == (59, 1)
    assert result.table["Precision"][0] > 0.9


def test_bad_requests_are_refused(results):
    with pytest.raises(CellphenoError, match="Ask for 1 to"):
        results.draw_audit(0)
    with pytest.raises(CellphenoError, match="is no answer"):
        results.audit.answer([(results.audit.waiting()[0], "Mitotic")])
    results.draw_audit(5000)
    with pytest.raises(CellphenoError, match="Every cell is labelled or audited"):
        results.draw_audit(1)
