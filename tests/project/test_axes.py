"""Projects whose files are read in another way than at first: labels stay on their pixels."""

import dataclasses

import numpy as np
import pytest

from napari_cellpheno import CellphenoError, Place, open_plate
from napari_cellpheno.project import open_anything, opening
from tests.plates.containers import noise, write_lif
from tests.plates.files import save

WELLS = ("B02", "B03")


@pytest.fixture
def plate(tmp_path):
    """Two wells of two unnamed pages."""
    for seed, well in enumerate(WELLS):
        save(tmp_path / f"plate/{well}.tif", noise(2, 32, 32, seed=seed), metadata=None)
    return tmp_path / "plate"


def label(project):
    field = project.catalog.fields()[0]
    project.labels.set([Place(field.id, 5, 5)], project.phenotypes.add("Round"))


def state(project):
    fields = project.catalog.fields()
    return project.catalog.optics.channels, len(fields), len(project.catalog.labelled_fields())


def test_labels_leave_and_return_with_the_axes(plate):
    with open_anything(plate) as project:
        label(project)
        project.set_axes("z")
        assert state(project) == (("Image",), 2, 0)
        assert (project.catalog.recipe.nuclei_channel, project.labels.set_aside()) == ("Image", 1)
        [image] = project.catalog.images(project.catalog.fields()[0]).values()
        assert np.array_equal(image, noise(2, 32, 32).max(axis=0))
        project.set_axes("t")
        assert state(project) == (("Image",), 4, 0)
        project.set_axes("c")
        assert state(project) == (("ch1", "ch2"), 2, 1)


def test_the_axes_are_remembered(plate):
    with open_anything(plate, axes="t") as project:
        label(project)
    with open_anything(plate) as again:
        assert (again.folder, state(again)) == (project.folder, (("Image",), 4, 1))
        other = save(plate.with_name("other") / "C02.tif", noise(2, 32, 32, seed=9), metadata=None)
        assert again.add_plate(open_plate(other.parent)).source.axes == "t"
        again.add_plate(open_plate(other.parent, axes="z"))
        assert [each.source.axes for each in again.catalog.plates()] == ["t", "z"]


def test_axes_that_cannot_be_set_change_nothing(plate):
    planes = save(plate.with_name("planes") / "B02.tif", noise(32, 32)).parent
    with open_anything(planes) as project, pytest.raises(CellphenoError, match="no axes to set"):
        project.set_axes("z")
    with open_anything(plate) as guessed:
        with pytest.raises(CellphenoError, match="do not fit"):
            guessed.set_axes("zc3")
        assert state(guessed) == (("ch1", "ch2"), 2, 0)


def test_axes_on_the_command_line(plate, tmp_path, cellpheno):
    assert "taken for 2 channels" in cellpheno("inspect", plate)
    assert "4 fields" in cellpheno("inspect", plate, "--axes", "t")
    run = "run", plate, "-o", tmp_path / "p", "--families", "shape", "--diameter", 8, "--workers", 1
    assert "taken for 2 channels" in cellpheno(*run)
    assert "Nuclei from Image" in cellpheno(*run, "--axes", "z")
    assert "pages are read as the axes z" in cellpheno(*run)


def test_one_file_of_a_plate_opens_its_whole_project(tmp_path):
    (plate := tmp_path / "plate").mkdir()
    for seed, well in enumerate(WELLS):
        write_lif(plate / f"{well}.lif", {"Series001": (1, noise(2, 2, 32, 32, seed=seed))})
    with open_anything(plate) as project:
        label(project)
    with open_anything(plate / "B03.lif") as again:
        assert (again.folder, state(again)) == (project.folder, (("DAPI", "GFP"), 2, 1))


@pytest.mark.parametrize("is_labelled", [True, False])
def test_a_plate_that_an_earlier_release_misread(plate, monkeypatch, is_labelled):
    misread = dataclasses.replace(open_plate(plate, axes="z"), axes="", notes=())
    with monkeypatch.context() as earlier:
        earlier.setattr(opening.plates, "open_plates", lambda *_, **__: [misread])
        with open_anything(plate) as project:
            if is_labelled:
                label(project)
    with open_anything(plate) as again:
        assert (again.folder == project.folder) == is_labelled
        assert state(again) == ((("Image",), 2, 1) if is_labelled else (("ch1", "ch2"), 2, 0))
        notes = " ".join(again.catalog.plates()[0].source.notes)
        assert ("ch1, ch2 in place of Image" in notes) == is_labelled
