"""Folders that are renamed, reused or archived, and projects that are copied or grow."""

import re
import shutil
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_cellpheno import CellphenoError, Place, Project, open_plate
from napari_cellpheno.project import open_anything
from napari_cellpheno.project.outputs.pictures.crops import crop_cells

QUICK = ["--families", "shape"]


@pytest.fixture
def plate(synthetic, tmp_path):
    return shutil.copytree(synthetic.plate, tmp_path / "plate")


def transposed(plate):
    for path in plate.iterdir():
        tifffile.imwrite(path, tifffile.imread(path).T)
    return plate


def test_each_plate_keeps_the_map_that_came_with_it(cellpheno, synthetic, plate, tmp_path):
    for folder, drug in ((synthetic.plate, "first"), (transposed(plate), "second")):
        (file := tmp_path / f"{drug}.csv").write_text(f"well,drug\nB02,{drug}\n")
        cellpheno("run", folder, "-o", tmp_path / "project", "--plate-map", file, *QUICK)
    with Project.open(tmp_path / "project") as project:
        drugs = [each.plate_map["drug"]["B02"] for each in project.catalog.plates()]
    assert drugs == ["first", "second"]


def test_renamed_images_are_never_counted_twice(cellpheno, plate, tmp_path):
    def run():
        return cellpheno("run", plate, "-o", tmp_path / "project", *QUICK)

    count = re.search(r"\d+ cells in 6 fields", run())[0]
    (tmp_path / "labels.csv").write_text("well,phenotype\nD09,kept\n")
    cellpheno("label", tmp_path / "project", tmp_path / "labels.csv")
    for path in list(plate.glob("?09*")):
        path.rename(path.with_name(path.name.replace("09", "10")))
    printed = run()
    assert count in printed
    with Project.open(tmp_path / "project") as project:
        assert [field.well for field in project.catalog.labelled_fields()] == ["D10"]
    for path in list(plate.iterdir()):
        path.rename(path.with_name(f"exp1_{path.name}"))
    assert count in run()


def test_a_reused_folder_never_gets_the_old_labels(plate, synthetic, tmp_path):
    with open_anything(plate) as first:
        first.import_labels(synthetic.labels)
        tifffile.imwrite(plate / "B02_s1_DNA.tif", tifffile.imread(plate / "B02_s1_DNA.tif").T)
        assert first.add_plate(open_plate(plate)).id == 1, "one image may be taken again"
        shutil.copytree(plate, tmp_path / "kept")
        with pytest.raises(CellphenoError, match="other images than those that were labelled"):
            first.add_plate(open_plate(transposed(plate)))
    for _ in range(2):
        with open_anything(plate) as second:
            assert not second.labels.by_field()
    assert len(list((tmp_path / "home").iterdir())) == 2


def test_a_moved_plate_finds_its_project(plate, synthetic, tmp_path):
    with open_anything(plate) as first:
        first.import_labels(synthetic.labels)
    moved = plate.rename(tmp_path / "final name")
    for _ in range(2):
        with open_anything(moved) as again:
            assert again.folder == first.folder


def test_an_archived_plate_blocks_nothing_and_loses_nothing(cellpheno, plate, synthetic, tmp_path):
    (transposed(plate) / "B06_s1_DNA.tif").write_bytes(b"cut short")
    cellpheno("run", plate, "-o", tmp_path / "project", *QUICK)
    shutil.rmtree(plate)
    assert "11 fields" in cellpheno("run", synthetic.plate, "-o", tmp_path / "project")
    assert "no longer in" in cellpheno("run", "-o", tmp_path / "project", "--reach", 3, code=1)
    with Project.open(tmp_path / "project") as project:
        fields, problems = project.measured_fields(), []
        places = [project.catalog.cells(field).places(field.id)[0] for field in fields]
        crops = [crop for each in crop_cells(project.catalog, places, problems) for crop in each]
    assert (len(crops), len(problems)) == (6, 5)


def test_a_field_of_another_pixel_type_fails(cellpheno, plate, tmp_path):
    path = plate / "B02_s1_Actin.tif"
    tifffile.imwrite(path, (tifffile.imread(path) >> 4).astype(np.uint8))
    printed = cellpheno("run", plate, "-o", tmp_path / "project", *QUICK)
    assert "B02_s1_Actin.tif has uint8 pixels where the project has uint16" in printed


def test_a_copy_of_a_project_may_number_its_phenotypes_otherwise(labelled, measured_once, tmp_path):
    labelled.train()
    with Project.open(shutil.copytree(measured_once, tmp_path / "copy")) as copy:
        for phenotype in reversed(labelled.phenotypes.all()):
            copy.phenotypes.add(phenotype.name)
        names = [phenotype.name for phenotype in copy.classify(labelled.folder).model.phenotypes]
    assert names == [phenotype.name for phenotype in labelled.phenotypes.all()]


def test_a_second_table_is_matched_by_its_column_names(tmp_path):
    table = pd.DataFrame({"Well": ["A01"] * 3, "area": 100.0, "bright": 0.1})
    table.to_csv(tmp_path / "one.csv", index=False)
    table[["Well", "bright", "area"]].to_csv(tmp_path / "two.csv", index=False)
    table.drop(columns="area").to_csv(tmp_path / "three.csv", index=False)
    with Project.open(tmp_path / "project", create=True) as project:
        project.use_table(tmp_path / "one.csv")
        project.use_table(tmp_path / "two.csv")
        project.run()
        project.results.export_cells(tmp_path / "cells.csv", features=True)
        with pytest.raises(CellphenoError, match="differ in 1 columns, such as area"):
            project.use_table(tmp_path / "three.csv")
        assert len(project.measured_fields()) == 2
    assert list(pd.read_csv(tmp_path / "cells.csv").area) == [100] * 6


def test_the_kept_list_of_fields_follows_writes_rollbacks_and_other_programs(project):
    catalog = project.catalog
    first, second, *_ = catalog.fields()
    project.labels.set([Place(first.id, 5, 5)], project.phenotypes.add("Round"))
    assert catalog.fields()[1] is second, "a label lists no field again"
    with suppress(ZeroDivisionError), catalog.transaction():
        catalog.field_table.make_pending(second.id)
        assert not catalog.fields(second.plate_id)[1].measured
        raise ZeroDivisionError
    assert catalog.fields(second.plate_id)[1].measured
    with Project.open(project.folder) as other:
        other.catalog.field_table.make_pending(second.id)
    assert not catalog.fields(second.plate_id)[1].measured
    catalog.plate_table.rename(first.plate_id, "another")
    assert catalog.fields()[0].plate == "another"
