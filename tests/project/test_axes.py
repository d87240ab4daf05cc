"""Projects whose files are read in another way than at first: labels stay on their pixels."""

import dataclasses

import pytest

from napari_cellpheno import Place, open_plate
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
