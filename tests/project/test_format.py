"""Projects stored by a release must open, whole, in every later one.

Each `formats/N.zip` was saved by the release that introduced format N, from a corner of the
synthetic plate, with that release's own export beside it. They are never made again.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from napari_cellpheno import Project
from napari_cellpheno.project import load_model
from napari_cellpheno.segmentation import SEGMENTATION_VERSION


@pytest.mark.parametrize("version", [1])
def test_a_stored_project_opens_whole(version, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "formats" / f"{version}.zip", tmp_path)
    expected = pd.read_csv(tmp_path / "expected.csv")
    with Project.open(tmp_path) as project:
        shutil.rmtree(tmp_path / "predictions")  # so that the stored model has to work
        project.results.export_cells(tmp_path / "now.csv", features=True)
        now = pd.read_csv(tmp_path / "now.csv")
        pd.testing.assert_frame_equal(now[expected.columns], expected, atol=1e-5)
        assert project.caveats() == []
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


@pytest.fixture
def first_release(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "formats" / "1.zip", tmp_path / "old")
    with Project.open(tmp_path / "old") as project:
        yield project


def test_an_upgrade_keeps_outlines_until_their_folder_is_deleted(first_release):
    project = first_release
    fields, labels = project.catalog.fields(), project.labels.by_field()
    assert not project.run().mixed
    assert [f.masks for f in project.catalog.fields()] == [f.masks for f in fields]

    project.catalog.path(fields[-1], "masks").unlink()
    assert "older release" in str(project.run())

    shutil.rmtree(project.folder / "masks")
    report = project.run()
    assert (report.reused, report.mixed) == (0, False)
    assert project.catalog.recipe.segmentation_version == SEGMENTATION_VERSION
    assert project.labels.by_field() == labels
    assert project.models.required().final


def test_an_old_model_classifies_cells_that_are_outlined_today(first_release, tmp_path):
    first_release.export_model(tmp_path / "model.npz")
    old = first_release.results.tally().wells().filter(like="Count_")
    with Project.open(tmp_path / "new", create=True) as project:
        project.add_plate(first_release.catalog.whole_plate(1))
        project.run(project.recipe_with(like=load_model(tmp_path / "model.npz").origin.recipe))
        project.classify(tmp_path / "model.npz")
        new = project.results.tally().wells()[old.columns]
    assert (new - old).abs().sum(axis=None) <= 0.15 * old.sum(axis=None)
