"""Files that are read otherwise than before keep their labels, and never count twice."""

import dataclasses

import pytest

from napari_cellpheno import CellphenoError, Place, Project, open_plate
from napari_cellpheno.plates import open_plates
from napari_cellpheno.project import open_anything, opening
from napari_cellpheno.project.storage.records import ImageDigests
from tests.plates.containers import ome_image, ome_plate, write_ome
from tests.plates.files import flat, write_images


@pytest.mark.parametrize("separator", ["_", "/"])
def test_treatments_that_were_added_as_plates(tmp_path, separator):
    names = (f"DMSO{separator}B02.tif", f"Taxol{separator}B03.tif")
    folder = write_images(tmp_path / "plate", *names)
    with Project.open(tmp_path / "screen.cellpheno", create=True) as project:
        apart = "{plate}_{well}" if separator == "_" else "{well}"
        for plate in 2 * open_plates(folder, pattern=apart):
            project.add_plate(plate)
        with pytest.raises(CellphenoError, match="counted twice"):
            project.add_plate(open_plate(folder))
        assert list(map(str, project.catalog.fields())) == ["DMSO B02_s1", "Taxol B03_s1"]


@pytest.mark.parametrize("is_labelled", [True, False])
def test_opening_the_folder_again_keeps_labelled_plates(tmp_path, monkeypatch, is_labelled):
    folder = write_images(tmp_path / "day 1", "DMSO_B02.tif", "Taxol_B03.tif")
    apart = open_plates(folder, pattern="{plate}_{well}")
    with monkeypatch.context() as earlier:
        earlier.setattr(opening.plates, "open_plates", lambda *_, **__: apart)
        with open_anything(folder) as project:
            if is_labelled:
                place = Place(project.catalog.fields()[1].id, 2, 2)
                project.labels.set([place], project.phenotypes.add("Round"))
    with open_anything(folder) as again:
        plates = again.catalog.plates()
        assert [p.name for p in plates] == (["DMSO", "Taxol"] if is_labelled else ["day 1"])
        assert len(again.catalog.labelled_fields()) == is_labelled
        assert ("one plate in place of 2" in " ".join(plates[0].source.notes)) == is_labelled


def test_two_plates_of_one_file_stay_two(tmp_path):
    images = [ome_image(n, {(0, 0, 0): ("a.ome.tif", n)}, names=["DAPI"]) for n in (0, 1)]
    described = [ome_plate({n: (1, 1)}, f"P{n}") for n in (0, 1)]
    write_ome(tmp_path / "a.ome.tif", [flat(1), flat(2)], "".join(described + images))
    for _ in range(2):
        with open_anything(tmp_path / "a.ome.tif") as project:
            assert list(map(str, project.catalog.fields())) == ["P0 B02_s1", "P1 B02_s1"]


def test_a_field_whose_files_were_not_checked_keeps_its_labels(tmp_path):
    plate = open_plate(write_images(tmp_path / "plate", "B02.tif"))
    [field] = plate.fields
    sources = (dataclasses.replace(field.sources[0], pixel_size_um=0.5),)
    with Project.open(tmp_path / "screen.cellpheno", create=True) as project:
        project.add_plate(plate)
        [before] = project.catalog.fields()
        project.labels.set([Place(before.id, 2, 2)], project.phenotypes.add("Round"))
        project.catalog.field_table.set_image_digests(before.id, ImageDigests())  # as in format 1
        checked = dataclasses.replace(field, sources=sources)
        project.add_plate(dataclasses.replace(plate, fields=(checked,)))
        assert [each.id for each in project.catalog.labelled_fields()] == [before.id]
        assert project.labels.set_aside() == 0
