"""Projects stored by a release must open, whole, in every later one.

Each `formats/N.zip` was saved by the release that introduced format N, from a corner of the
synthetic plate, with that release's own export beside it. They are never made again.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from napari_cellpheno import Project
from napari_cellpheno.project.store import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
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
