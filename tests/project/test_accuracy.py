"""What a project says of its accuracy, and of the labels and models that it does not use."""

import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from napari_cellpheno import CellphenoError, Place, Project, open_plate
from napari_cellpheno.project.models import training_set
from napari_cellpheno.project.models.predictions import Predictions
from tests.project.test_format import unpack


def places_of(project, field):
    return project.catalog.cells(field).places(field.id)


def by_area(project, field):
    """The field's cells, smallest first."""
    cells = project.catalog.cells(field)
    return cells.places(field.id, cells.matrix(("Cells_AreaShape_Area",))[:, 0].argsort())


def test_coin_flips_followed_through_a_movie_get_no_accuracy(synthetic, tmp_path):
    (tmp_path / "movie").mkdir()
    for time in (1, 2, 3):
        shutil.copy(synthetic.plate / "B02_s1_DNA.tif", tmp_path / f"movie/B02_s1_t{time}_DNA.tif")
    with Project.open(tmp_path / "project", create=True) as project:
        project.add_plate(open_plate(tmp_path / "movie"))
        project.run(project.recipe_with(families=["shape"]), workers=1)
        heads, tails = map(project.phenotypes.add, ("Heads", "Tails"))
        for field in project.catalog.fields():
            project.labels.set(places_of(project, field)[:10:2], heads)
            project.labels.set(places_of(project, field)[1:10:2], tails)
        assert project.train().validation is None
        assert "time points of a site" in project.models.best().summary


def test_a_well_for_each_phenotype_gets_advice_and_no_accuracy(project, cellpheno):
    for field, name in zip(project.catalog.fields(), "ab", strict=False):
        project.labels.set_whole([field], project.phenotypes.add(name))
    said = " ".join(cellpheno("train", project.folder).split())
    assert "Label two phenotypes in two wells each" in said
    assert "%" not in said


def test_one_field_is_scored_and_a_drop_with_wells_held_out_is_explained(project):
    first, second, *_ = project.catalog.fields()
    small, large = map(project.phenotypes.add, ("Small", "Large"))
    project.labels.set(by_area(project, first)[:8], small)
    project.labels.set(by_area(project, first)[-8:], large)
    state = project.models.refresh(pytest.fail)
    assert state.live.validation.accuracy > 0.9
    assert "That holds within one field" in state.live.summary

    project.labels.set(by_area(project, second)[-3:], small)
    assert project.models.refresh(pytest.fail).live.validation.scored.sum() == 16
    for count in (3, 4):
        project.labels.set(by_area(project, second)[:count], large)
        assert "with cells held out" in project.models.refresh(pytest.fail).drop


def test_train_counts_the_labels_that_it_does_not_learn_from(labelled, cellpheno, monkeypatch):
    assert labelled.models.left_out() == []
    first, second, *_ = labelled.catalog.fields()
    phenotype = labelled.phenotypes.all()[0]
    labelled.train()
    labelled.results.draw_audit(30)
    labelled.labels.set([labelled.results.audit.waiting()[0].place], phenotype)
    y, x = np.argwhere(labelled.catalog.cell_mask(first) == 0)[0]
    labelled.labels.set([Place(first.id, x, y)], phenotype)
    said = " ".join(cellpheno("train", labelled.folder).split())
    assert "1 label, as each is on no cell" in said
    assert "1 labelled cell, as they are in the audit" in said

    monkeypatch.setattr(training_set, "MOST_FROM_WHOLE_FIELDS", 10)
    labelled.labels.set_whole([second], phenotype)
    examples = labelled.models.examples()
    total = len(examples.y) + examples.audited + examples.sampled_out + 1
    assert total == labelled.labels.counts().total()
    assert (
        f"{examples.sampled_out} labelled cells, as whole wells" in labelled.models.left_out()[-1]
    )

    labelled.catalog.set_recipe(labelled.recipe_with(families=["shape"]))
    labels = sum(map(len, labelled.labels.by_field().values()))
    [cause] = labelled.models.left_out()
    assert f"{labels} labels, as their fields are not measured" in cause


def test_a_missing_final_model_is_not_replaced_by_the_live_one(labelled, cellpheno, tmp_path):
    labelled.train()
    labelled.train(classifier="lda")
    labelled.models.path(final=True).unlink()
    for command in (["classify"], ["export", "--wells", tmp_path / "wells.csv"]):
        assert "is missing" in cellpheno(command[0], labelled.folder, *command[1:], code=1)
    with pytest.raises(CellphenoError, match=r"final\.npz is missing"):
        labelled.classify()
    errors = []
    assert labelled.models.refresh(errors.append).final is None
    assert len(errors) == 1


def test_results_say_when_the_final_model_no_longer_fits_the_cells(labelled):
    labelled.train(classifier="lda")
    labelled.run(labelled.recipe_with(families=["shape"]), workers=1)
    labelled.train()
    assert "Results come from the live linear SVM" in labelled.caveats()[0]


def test_train_counts_the_labels_of_replaced_images(synthetic, cellpheno, tmp_path):
    plate = shutil.copytree(synthetic.plate, tmp_path / "plate")
    with Project.open(tmp_path / "project", create=True) as project:
        project.add_plate(open_plate(plate))
        project.import_labels(synthetic.labels)
        project.run(project.recipe_with(families=["shape"]), workers=1)
        lost = len(project.labels.by_field()[project.catalog.fields()[0].id])
    for image in plate.glob("B02_*"):
        shutil.copyfile(image.with_name(image.name.replace("B02", "D07")), image)
    cellpheno("run", plate, "-o", project.folder, "--workers", 1)
    assert f"{lost} labels, as their images were replaced" in cellpheno("train", project.folder)


def test_a_final_model_of_format_1_is_missed_too(tmp_path):
    with Project.open(unpack("1", tmp_path)) as project:
        assert project.models.best().final
        project.models.path(final=True).unlink()
        with pytest.raises(CellphenoError, match="is missing"):
            project.results.table("wells")


def flipped(content):
    middle = len(content) // 3
    return (
        content[:middle]
        + bytes(byte ^ 0x55 for byte in content[middle:][:8])
        + content[middle + 8 :]
    )


DAMAGE = [
    lambda _: b"",
    lambda content: content[: len(content) // 2],
    lambda content: bytes(len(content)),
    flipped,
]


@pytest.mark.parametrize("released", [False, True])
def test_damaged_predictions_are_made_again(labelled, released, tmp_path):
    labelled.train()
    with Project.open(unpack("1", tmp_path / "old") if released else labelled.folder) as project:
        project.classify(workers=1)
        field, other, *_ = project.catalog.fields()
        path = project.catalog.path(field, "predictions")
        sound, expected = path.read_bytes(), project.classify().of(field)
        misplaced = project.catalog.path(other, "predictions").read_bytes()
        for content in [*(damage(sound) for damage in DAMAGE), misplaced]:
            path.write_bytes(content)
            read = Predictions(project.catalog, project.models.best()).of(field)
            np.testing.assert_allclose(read, expected, atol=1e-5)
            project.classify(workers=1)
            stored = pq.read_table(path, page_checksum_verification=True)["probabilities"]
            np.testing.assert_allclose(stored.to_pylist(), expected, atol=1e-5)
