"""Masks and features made elsewhere."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage.measure import label

from napari_cellpheno import CellphenoError, Project, open_plate


def exported(project):
    project.results.export_cells(project.folder / "cells.parquet", features=True)
    return pd.read_parquet(project.folder / "cells.parquet")


def squares(*numbers):
    mask = np.zeros((448, 448), np.uint16)
    for index, number in enumerate(numbers):
        mask[20:40, 50 * index + 20 : 50 * index + 40] = number
    return mask


def test_a_folder_of_masks_replaces_ours_but_not_the_users_corrections(project, tmp_path):
    (tmp_path / "masks").mkdir()
    fields = project.catalog.fields()
    for field in fields[:4]:
        tifffile.imwrite(tmp_path / "masks" / f"{field.name}_DNA_cp_masks.tif", squares(7, 300))
    (tmp_path / "masks" / f"{fields[3].name}_DNA_cp_masks.tif").write_bytes(b"cut short")
    project.correct_masks(fields[2], {"Nuclei": squares(1), "Cells": squares(1)})
    [problem] = project.use_masks(tmp_path / "masks")
    assert "D02_s1_DNA_cp_masks.tif" in problem
    report = project.run()
    assert [field.well for field in report.failed] == ["D02", "D07", "D09"]
    assert list(exported(project).Metadata_Cell) == [7, 300, 7, 300, 1]
    project.use_masks(tmp_path / "masks")
    assert project.run().reused == 3

    project.correct_masks(project.catalog.field(fields[2].id), {})
    assert project.refresh(fields[2].id).cells == 2, "the imported mask is still there"
    project.use_our_own()
    assert project.run().cells == sum(field.cells for field in fields)
    project.history.undo()
    assert project.refresh(fields[0].id).cells == 2
    assert project.history.undo() == f"Drop the corrections of {fields[2]}"
    assert project.history.undo() == "Import the masks in masks"
    assert project.refresh(fields[0].id).cells == fields[0].cells


def test_any_function_can_be_the_segmenter(project):
    project.use_segmenter(lambda images: {"Nuclei": label(images["DNA"] > 900)})
    project.run(project.recipe_with(families=["shape"]))
    field = project.catalog.fields()[0]
    expected = np.bincount(label(project.catalog.images(field)["DNA"] > 900).ravel())[1:]
    cells = exported(project).query("Metadata_Well == 'B02'")
    np.testing.assert_array_equal(cells.Nuclei_AreaShape_Area, expected)
    assert cells.Cells_AreaShape_Area.sum() > expected.sum()


def test_a_table_is_labelled_on_the_images(project, synthetic, tmp_path):
    table = (
        pd.read_csv(synthetic.truth).drop(columns="phenotype").assign(size=lambda t: t.index * 2.0)
    )
    table.loc[len(table)] = table.iloc[0]  # two cells at one pixel
    table.to_csv(tmp_path / "table.csv", index=False)
    assert project.use_table(tmp_path / "table.csv") == []
    assert project.run().cells == len(table)
    for field in project.catalog.fields():
        cells, mask = project.catalog.cells(field), project.catalog.cell_mask(field)
        np.testing.assert_array_equal(mask[cells.y, cells.x], cells.numbers)
        assert np.median(np.bincount(mask.ravel())[1:]) > 200, "outlines come from the image"
    project.import_labels(synthetic.labels)
    examples = project.models.examples()
    assert examples.columns == ("size",)
    labels = pd.read_csv(synthetic.labels).merge(table.drop_duplicates(), on=["well", "x", "y"])
    assert sorted(examples.X[:, 0]) == sorted(labels["size"])

    table.assign(x=np.nan).to_csv(tmp_path / "unplaced.csv", index=False)
    with pytest.raises(CellphenoError, match="lacks a position"):
        project.use_table(tmp_path / "unplaced.csv")


def test_a_table_with_no_images_is_labelled_by_well(tmp_path):
    rng = np.random.default_rng(0)
    wells = np.repeat(["A10", "A02", "B01", "B02"], 30)
    table = pd.DataFrame({"Well": wells, "area": rng.normal(np.repeat([0, 0, 9, 9], 30))})
    table.to_parquet(tmp_path / "table.parquet")
    (tmp_path / "labels.csv").write_text("well,phenotype\nA02,small\nB01,large\n")
    with Project.open(tmp_path / "project", create=True) as project:
        project.use_table(tmp_path / "table.parquet")
        project.run()
        project.import_labels(tmp_path / "labels.csv")
        project.train(final=True)
        called = exported(project).groupby("Metadata_Well", sort=False).Phenotype.agg(set)
    assert list(called.items()) == [
        ("A02", {"small"}), ("A10", {"small"}), ("B01", {"large"}), ("B02", {"large"})
    ]  # fmt: skip


def test_cellprofilers_output_and_an_analyst_training_set(real_data, tmp_path):
    output = real_data / "cellprofiler" / "ht29-csv"
    nuclei = pd.read_csv(output / "Nuclei.csv").set_index("ObjectNumber")
    by_area = nuclei.AreaShape_Area.sort_values().index
    lines = [f"small 1 {n}" for n in by_area[:8]] + [f"large 1 {n}" for n in by_area[-8:]]
    (tmp_path / "training.txt").write_text("\n".join(["label small large", *lines]))
    with Project.open(tmp_path / "project", create=True) as project:
        project.add_plate(open_plate(real_data / "plates" / "cellomics-ht29"))
        project.use_table(output)
        project.run()
        project.import_labels(tmp_path / "training.txt", table=output)
        assert project.train().validation.accuracy > 0.8
        cells = exported(project).set_index("Metadata_Cell")
    np.testing.assert_array_equal(cells.Nuclei_AreaShape_Area, nuclei.AreaShape_Area)
    assert set(cells.index[cells.Label == "large"]) == set(by_area[-8:])


@pytest.mark.slow
def test_cellprofilers_database_opens_without_its_images(real_data, tmp_path):
    with Project.open(tmp_path / "project", create=True) as project:
        project.use_table(real_data / "cellprofiler" / "nf1-sqlite" / "all_cellprofiler.sqlite")
        report = project.run()
    assert (report.cells, report.failed) == (242, [])
