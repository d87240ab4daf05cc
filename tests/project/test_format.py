"""Projects stored by a release must open, whole, in every later one.

Each archive in `formats/` was saved by a release, in the format that its name starts with, from a
corner of the synthetic plate, with that release's own export beside it. They are never made again.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import tifffile
from skimage.measure import label

from napari_cellpheno import CellphenoError, Project, open_plate
from napari_cellpheno.project import load_model
from napari_cellpheno.project.storage import migrations
from napari_cellpheno.segmentation import SEGMENTATION_VERSION


def unpack(name, folder):
    shutil.unpack_archive(Path(__file__).parent / "formats" / f"{name}.zip", folder)
    return folder


def stored(database):
    """A database's format, and all that it holds."""
    with closing(sqlite3.connect(database)) as connection:
        return migrations.format_of(connection), list(connection.iterdump())


def assert_exports_as_released(project, tmp_path):
    expected = pd.read_csv(project.folder / "expected.csv")
    project.results.export_cells(tmp_path / "now.csv", features=True)
    now = pd.read_csv(tmp_path / "now.csv")
    pd.testing.assert_frame_equal(now[expected.columns], expected, atol=1e-5)
    assert project.caveats() == []


def test_a_stored_project_opens_whole(tmp_path):
    unpack("1", tmp_path)
    with Project.open(tmp_path) as project:
        shutil.rmtree(tmp_path / "predictions")  # so that the stored model has to work
        assert_exports_as_released(project, tmp_path)
        assert project.models.saved(final=False).validation.held_out == "wells"
        assert len(project.results.audit.waiting()) == 5
        first = project.catalog.fields()[0]
        assert first.corrected
        assert project.catalog.images(first)["DNA"].shape == project.catalog.cell_mask(first).shape

        labels = project.labels.by_field()
        assert not project.run().failed
        assert project.labels.by_field() == labels
        while project.history.undo():
            pass
        assert not project.labels.by_field()
        while project.history.redo():
            pass
        assert project.labels.by_field() == labels


@pytest.mark.parametrize("name", ["1", "1-imported"])
def test_a_migrated_project_needs_no_work_and_exports_the_same_after_it(name, tmp_path):
    with Project.open(unpack(name, tmp_path / "old")) as project:
        results = sorted(project.folder.glob("*/000/*"))
        assert project.run().measured == 3
        project.classify()
        assert sorted(project.folder.glob("*/000/*")) == results
        assert_exports_as_released(project, tmp_path)


def test_what_format_1_kept_among_its_settings_is_migrated(tmp_path):
    with Project.open(unpack("1-imported", tmp_path)) as project:
        [plate], [removed] = project.catalog.plates(), project.catalog.plates(removed=True)
        assert (plate.name, removed.name) == ("plate", "spare")
        assert project.results.roles(plate.id) == dict.fromkeys(["B05", "B06", "C05"], "negative")
        assert project.results.settings.false_discovery_rate == 0.1
        assert project.history.undo() == "Rename Large"
        assert [phenotype.name for phenotype in project.phenotypes.all()] == ["Small", "Large"]


def test_masks_of_unrecorded_origin_are_known_again_by_their_pixels(tmp_path):
    with Project.open(unpack("1-imported", tmp_path / "old")) as project:
        project.use_segmenter(lambda images: {"Nuclei": label(images["DNA"] > 60)})
        project.run()
        assert_exports_as_released(project, tmp_path)
        project.use_segmenter(lambda images: {"Nuclei": label(images["DNA"] > 80)})
        assert project.models.best() is None


def test_the_database_is_copied_and_then_marked_as_newer_than_format_1(tmp_path):
    before = stored(unpack("1", tmp_path) / "project.sqlite")
    for _ in range(2):
        Project.open(tmp_path).close()
    assert before[0] == 1
    assert stored(tmp_path / "backups" / "project-format-1.sqlite") == before
    assert stored(tmp_path / "project.sqlite")[0] == migrations.FORMAT_VERSION > 1


def test_a_migration_that_fails_changes_nothing(tmp_path, monkeypatch):
    before = stored(unpack("1", tmp_path) / "project.sqlite")

    def interrupt(connection):
        raise KeyboardInterrupt

    monkeypatch.setattr(migrations, "_name_history_values", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Project.open(tmp_path)
    assert stored(tmp_path / "project.sqlite") == before


@pytest.mark.parametrize("on_request", [True, False])
def test_a_project_that_may_not_be_written_is_read_as_it_is(on_request, tmp_path):
    folder = unpack("1", tmp_path / "old")
    before = stored(folder / "project.sqlite")
    if not on_request:
        (folder / "backups").touch()  # no copy can be kept, as on a read-only share
    with Project.open(folder, read_only=on_request) as project:
        assert_exports_as_released(project, tmp_path)
        with pytest.raises(CellphenoError, match="Cannot write"):
            project.phenotypes.add("New")
    assert load_model(folder).final
    assert stored(folder / "project.sqlite") == before


@pytest.fixture
def first_release(tmp_path):
    with Project.open(unpack("1", tmp_path / "old")) as project:
        yield project


def outlines(project):
    return [field.masks for field in project.catalog.fields()]


def test_an_upgrade_keeps_outlines_whatever_is_measured(first_release):
    project = first_release
    before = outlines(project)
    assert not project.run().failed
    assert not project.run(project.recipe_with(families=["shape"])).failed
    assert outlines(project) == before


@pytest.mark.parametrize("cause", ["new plate", "lost mask", "damaged mask"])
def test_two_releases_outlines_are_never_mixed(first_release, cause, cellpheno, tmp_path):
    project = first_release
    before, labels = outlines(project), project.labels.by_field()
    mask = project.catalog.path(project.catalog.fields()[-1], "masks")
    if cause == "new plate":
        (tmp_path / "new").mkdir()
        for path in (project.folder / "plate").glob("B06*"):
            tifffile.imwrite(tmp_path / "new" / path.name, tifffile.imread(path).T)
        project.add_plate(open_plate(tmp_path / "new"))
    elif cause == "lost mask":
        mask.unlink()
    else:
        mask.write_bytes(mask.read_bytes()[:500])
    assert "--outline-again" in cellpheno("run", "-o", project.folder, code=1)
    assert outlines(project)[:3] == before

    cellpheno("run", "-o", project.folder, "--outline-again")
    assert project.catalog.recipe.segmentation_version == SEGMENTATION_VERSION
    assert set(outlines(project)).isdisjoint([None, *before])
    assert project.labels.by_field() == labels
    assert project.models.required().final


def test_deleting_every_mask_asks_for_todays_outlines(first_release):
    shutil.rmtree(first_release.folder / "masks")
    assert first_release.run().measured == 3
    assert first_release.catalog.recipe.segmentation_version == SEGMENTATION_VERSION


def test_images_replaced_before_the_upgrade_lose_their_labels(tmp_path):
    image = unpack("1", tmp_path) / "plate" / "B06_s1_DNA.tif"
    original = image.read_bytes()
    tifffile.imwrite(image, tifffile.imread(image)[::-1])
    with Project.open(tmp_path) as project:
        with pytest.raises(CellphenoError, match="1 of the 3 fields"):
            project.results.export_cells(tmp_path / "cells.csv")
        assert project.labels.set_aside() == len(project.labels.stored(2)) > 0
        image.write_bytes(original)
        assert_exports_as_released(project, tmp_path)


def test_an_old_model_classifies_cells_that_are_outlined_today(first_release, tmp_path):
    first_release.export_model(tmp_path / "model.npz")
    old = first_release.results.tally().wells().filter(like="Count_")
    with Project.open(tmp_path / "new", create=True) as project:
        project.add_plate(first_release.catalog.whole_plate(1))
        project.run(project.recipe_with(like=load_model(tmp_path / "model.npz").origin.recipe))
        project.classify(tmp_path / "model.npz")
        new = project.results.tally().wells()[old.columns]
    # Outlines differ between the releases, and one cell is several per cent of these few.
    assert (new - old).abs().sum(axis=None) <= 0.15 * old.sum(axis=None)
