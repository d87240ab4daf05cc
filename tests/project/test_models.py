"""Training, model files, and keeping stale results from passing as current."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from napari_cellpheno import CellphenoError, Project
from napari_cellpheno.project import Cells, load_model
from napari_cellpheno.project.models.call_cache import CallCache
from napari_cellpheno.project.models.predictions import Predictions
from napari_cellpheno.project.models.queries import Fetch, Request
from napari_cellpheno.project.outputs.pictures.crops import annotate, crop_cells


def exported(project):
    project.results.export_cells(project.folder / "cells.parquet")
    return pd.read_parquet(project.folder / "cells.parquet")


@pytest.fixture
def other(measured_once, tmp_path):
    """The same plate, in a project that shares nothing with `project`."""
    with Project.open(shutil.copytree(measured_once, tmp_path / "other")) as project:
        project.catalog.set_setting("identity", "another")
        yield project


def test_the_final_model_finds_the_phenotypes_that_were_drawn(labelled, synthetic):
    assert labelled.train(final=True).validation.held_out == "wells"
    labelled.classify()
    cells, right = exported(labelled).set_index(["Metadata_Well", "Metadata_Cell"]), []
    for field in labelled.catalog.fields():
        mask = labelled.catalog.cell_mask(field)
        for row in pd.read_csv(synthetic.truth).query("well == @field.well").itertuples():
            if (cell := mask[row.y, row.x]) and pd.isna(cells.Label[field.well, cell]):
                right.append(cells.Phenotype[field.well, cell] == row.phenotype)
    assert np.mean(right) > 0.8
    posteriors = cells.filter(like="Probability_")
    np.testing.assert_allclose(posteriors.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(posteriors.max(axis=1), cells.Confidence)


def test_shuffled_labels_score_chance(project):
    rng, phenotypes = np.random.default_rng(0), [*map(project.phenotypes.add, "abc")]
    spots = [p for f in project.catalog.fields() for p in project.catalog.cells(f).places(f.id)]
    project.labels.assign({spot: phenotypes[rng.integers(3)] for spot in spots})
    assert project.train().validation.accuracy == pytest.approx(1 / 3, abs=0.07)


def test_few_labels_get_a_clear_message_or_a_normal_result(project):
    field = project.catalog.fields()[0]
    spots = project.catalog.cells(field).places(field.id)
    with pytest.raises(CellphenoError, match="has no model yet"):
        project.classify()
    with pytest.raises(CellphenoError, match="No cell is labelled"):
        project.train()
    project.labels.set(spots[:5], project.phenotypes.add("Common"))
    project.phenotypes.add("Never labelled")
    with pytest.raises(CellphenoError, match='Only "Common" has labelled cells'):
        project.train(final=True)
    project.labels.set(spots[5:6], project.phenotypes.add("Rare"))
    assert project.train(final=True).validation is None
    assert set(exported(project).Phenotype) == {"Common", "Rare"}


def test_stale_models_and_predictions_never_pass_as_current(labelled):
    labelled.train(final=True)
    labelled.classify()
    first, second, *_ = labelled.phenotypes.all()
    labelled.phenotypes.rename(first, "Resting")
    assert labelled.caveats() == []
    assert "Probability_Resting" in exported(labelled)

    labelled.phenotypes.merge(second, first)
    assert "out of date" in labelled.caveats()[0]
    labelled.train(final=True)
    assert exported(labelled).filter(like="Probability_").shape[1] == 5

    labelled.run(labelled.recipe_with(families=["shape"]))
    assert exported(labelled).Phenotype.isna().all()
    assert "No model fits" in labelled.caveats()[0]
    with pytest.raises(CellphenoError, match="measured again since"):
        labelled.classify()


@pytest.mark.parametrize("classifier", ["rbf", "gentle"])
def test_a_model_file_gives_the_same_result_in_another_project(
    labelled, other, tmp_path, classifier
):
    labelled.train(classifier=classifier)
    labelled.export_model(tmp_path / "model.npz")
    other.phenotypes.add("mitotic")
    other.classify(tmp_path / "model.npz")
    ours, theirs = exported(labelled), exported(other)
    np.testing.assert_array_equal(theirs.Probability_mitotic, ours.Probability_Mitotic)
    assert theirs.Phenotype.str.title().equals(ours.Phenotype)
    assert other.caveats() == []
    with np.load(tmp_path / "model.npz", allow_pickle=False) as members:
        assert all(np.asarray(members[name]).dtype != object for name in members)


def test_a_model_is_refused_on_cells_measured_another_way(labelled, other):
    labelled.train()
    other.run(other.recipe_with(cells="Tubulin", families=["shape"]))
    with pytest.raises(CellphenoError, match=r"cells channel Tubulin, not Actin.*--like"):
        other.classify(labelled.folder)
    other.run(other.recipe_with(like=load_model(labelled.folder).origin.recipe))
    other.classify(labelled.folder)
    np.testing.assert_array_equal(exported(other).Confidence, exported(labelled).Confidence)


def test_files_that_are_damaged_or_too_new_say_so(labelled, tmp_path):
    labelled.train()
    path = labelled.models.path(final=False)
    with zipfile.ZipFile(tmp_path / "new.npz", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": 99}))
    (tmp_path / "cut.npz").write_bytes(path.read_bytes()[:500])
    for name, message in [("new", "newer napari"), ("cut", "not a zip"), ("none", "No such file")]:
        with pytest.raises(CellphenoError, match=rf"{name}\.npz.*{message}"):
            labelled.classify(tmp_path / f"{name}.npz")

    with closing(sqlite3.connect(labelled.folder / "project.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(CellphenoError, match="newer napari-cellpheno"):
        Project.open(labelled.folder)
    with pytest.raises(CellphenoError, match="already holds other data"):
        Project.open(tmp_path, create=True)
    (tmp_path / "project.sqlite").write_text("not a database, though long enough to look at")
    with pytest.raises(CellphenoError, match="backup"):
        Project.open(tmp_path)


def test_ignoring_a_channel_drops_just_its_features(project):
    project.catalog.set_recipe(
        project.recipe_with(families=["correlation", "gabor"], pattern_channels=[3])
    )
    everything = project.models.columns()
    project.models.ignore(families=[], channels=["Actin"])
    assert project.models.columns() == tuple(name for name in everything if "Actin" not in name)
    with pytest.raises(CellphenoError, match="no feature to learn from"):
        project.models.ignore(families=["gabor"], channels=["Actin", "DNA"])


def test_the_live_model_is_refitted_only_when_labels_change(labelled):
    models = labelled.models
    first = models.refresh(pytest.fail)
    assert first.refitted
    assert first.best is first.live
    assert models.best() is None
    models.keep(first.live)
    with Project.open(labelled.folder) as reopened:
        assert not reopened.models.refresh(pytest.fail).refitted

    labelled.phenotypes.rename(first.live.phenotypes[0], "Resting")
    renamed = models.refresh(pytest.fail)
    assert not renamed.refitted
    assert renamed.live.phenotypes[0].name == "Resting"

    labelled.train(classifier="lda")
    assert models.best_current(pytest.fail).final
    labelled.labels.set(first.examples.places[:1], None)
    changed = models.refresh(pytest.fail)
    assert changed.refitted
    assert changed.best is changed.final
    assert not changed.final_is_current
    assert models.best_current(pytest.fail) is None
    models.keep(changed.live)
    assert models.best_current(pytest.fail).digest == changed.live.digest


def test_a_damaged_model_is_reported_and_passed_over(labelled):
    live = labelled.train()
    labelled.models.path(final=True).write_bytes(b"damaged")
    errors = []
    state = labelled.models.refresh(errors.append)
    assert (state.live.digest, state.final) == (live.digest, None)
    assert ["final.npz" in str(error) for error in errors] == [True]


def test_fetched_cells_carry_the_labels_and_calls_of_an_export(labelled):
    model, cells = labelled.train(), exported(labelled)
    cells = cells.set_index(["Metadata_Well", "Metadata_Cell"])
    for kind in (Fetch.RANDOM, Fetch.LABELLED):
        places = labelled.models.fetch(Request(kind, 12, seed=0), model)
        crops = [crop for field in crop_cells(labelled.catalog, places) for crop in field]
        found = annotate(labelled.labels, crops, model)
        wanted = cells.loc[[(crop.field.well, crop.cell) for crop in crops]]
        assert len(found) == 12
        assert [each.predicted.name for each in found] == list(wanted.Phenotype)
        assert [each.confidence for each in found] == pytest.approx(
            list(wanted.Confidence), abs=1e-5
        )
        assert [each.label.name for each in found if each.label] == list(wanted.Label.dropna())


def test_a_new_live_model_leaves_the_final_ones_calls_in_memory(labelled):
    cache, field = CallCache(labelled.catalog), labelled.catalog.fields()[0]
    final = labelled.train(classifier="lda")
    calls = cache.reader(final)(field)
    assert cache.reader(labelled.train())(field) is not calls
    assert cache.reader(final)(field) is calls


def wells_without_field_files(project, monkeypatch):
    """The table of wells, from a newly opened project that may read no field's own file."""
    with Project.open(project.folder) as again, monkeypatch.context() as patch:
        patch.delattr(Predictions, "with_cells")
        return again.results.table("wells", min_confidence=0.6)


def test_results_come_from_one_file_for_each_plate(labelled, monkeypatch):
    labelled.train(final=True)
    labelled.classify()
    from_classifying = wells_without_field_files(labelled, monkeypatch)
    cells = exported(labelled).query("not Metadata_OnBorder and Confidence >= 0.6")
    mitotic = (cells.Phenotype == "Mitotic").groupby(cells.Metadata_Well).sum()
    assert list(from_classifying.Count_Mitotic) == list(mitotic)

    [file] = (labelled.folder / "models" / "calls").iterdir()
    sound = file.read_bytes()
    middle = len(sound) // 2
    for damaged in (b"", sound[:middle], sound[:middle] + bytes(200) + sound[middle + 200 :]):
        file.write_bytes(damaged)
        with Project.open(labelled.folder) as again:
            assert again.results.table("wells", min_confidence=0.6).equals(from_classifying)
        assert wells_without_field_files(labelled, monkeypatch).equals(from_classifying)


def test_a_plates_calls_are_not_those_of_another_model_or_of_other_cells(labelled):
    labelled.train(final=True)
    labelled.classify()
    labelled.train(classifier="lda")
    labelled.results.tally()
    field = labelled.catalog.fields()[0]
    masks = labelled.catalog.masks(field)
    labelled.correct_masks(field, {name: mask * (mask % 2) for name, mask in masks.items()})
    labelled.run()
    with Project.open(labelled.folder) as again:
        wells = again.results.table("wells", min_confidence=0.9, border_cells=True)
    cells = exported(labelled)
    unsure = (cells.Confidence < 0.9).groupby(cells.Metadata_Well)
    assert list(wells.Cells) == list(unsure.size())
    assert list(wells.Count_Unsure) == list(unsure.sum())


def test_scores_are_kept_for_another_threshold_and_for_nothing_else(labelled):
    labelled.train()
    first = labelled.results.assay()
    readout = first.readouts[0]
    assert labelled.results.assay(min_confidence=0.7).scored(readout) is first.scored(readout)
    laxer = labelled.results.assay(false_discovery_rate=0.2).scored(readout)
    assert laxer.false_discovery_rate == 0.2
    labelled.train(classifier="lda")
    assert labelled.results.assay(false_discovery_rate=0.2).scored(readout) is not laxer


def test_a_readouts_feature_is_read_from_each_field_once_until_it_is_measured_again(
    labelled, monkeypatch
):
    feature = "Nuclei_Intensity_MeanIntensity_DNA"

    def medians():
        with Project.open(labelled.folder) as again:
            wells = again.results.table("wells", readouts=[f"Median_{feature}"], border_cells=True)
        return list(wells[f"Median_{feature}"])

    def expected():
        fields = labelled.catalog.fields()
        return [np.median(labelled.catalog.cells(f).named([feature])[feature]) for f in fields]

    first = medians()
    assert first == pytest.approx(expected())
    with monkeypatch.context() as patch:
        patch.delattr(Cells, "named")
        assert medians() == first
    labelled.run(labelled.recipe_with(even_light=False, families=["intensity"]))
    assert medians() == pytest.approx(expected())
    assert medians() != first
