"""Only measurements become features, and the import says what became of the rest."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from skimage.segmentation import expand_labels

from napari_cellpheno import CellphenoError, Project
from napari_cellpheno.plates import read_cell_table, read_table
from napari_cellpheno.project.pipeline import calibration, field_job
from tests.project.test_importing_labels import wide

PLACES = ["plate", "well", "site", "field", "x", "y", "image_number", "cell"]


def noise(wells=("A01", "A02", "B01", "B02"), each=30, seed=0):
    rng = np.random.default_rng(seed)
    count = len(wells) * each
    x, y = rng.permutation(count) * 3 + 9, rng.integers(9, 300, count)
    area, texture = rng.normal(200, 20, (2, count)).round(2)
    return pd.DataFrame(
        {"Well": np.repeat(wells, each), "x": x, "y": y, "Area": area, "f": texture}
    )


def saved(table, folder, name="cells.csv"):
    table.to_csv(folder / name, index=False)
    return folder / name


@pytest.fixture
def empty(tmp_path):
    with Project.open(tmp_path / "project", create=True) as project:
        yield project


def test_only_measurements_are_features(tmp_path):
    table = noise()
    rng = np.random.default_rng(1)
    well = pd.factorize(table.Well)[0]
    others = {
        "Concentration [µM]": well % 2 + rng.normal(0, 0.01, 120),
        "Menge": well % 2 * 10,
        "Nr. im Bild": np.tile(np.arange(30), 4),
        "laufend": np.arange(1, 121),
        "TrackID": rng.integers(500, 900, 120),
        "Position X [µm]": rng.normal(size=120),
        "Lage": table.x * 0.65 + 1000,
        "Bounding Box Minimum_0": rng.integers(0, 300, 120),
        "Acquisition time": rng.normal(size=120),
        "Probability of a": rng.random(120),
        "Predicted Class": rng.integers(0, 2, 120),
    }
    measured = {"Spots": rng.poisson(0.2, 120), "Nuclei_Intensity_Mean_Dose": rng.random(120)}
    notes = []
    cells = read_cell_table(saved(table.assign(**others, **measured), tmp_path), notes=notes)
    assert list(cells.columns) == [*PLACES, "Area", "f", *measured]
    assert all(name in " ".join(notes) for name in others)
    assert "Not features, being constant within wells: Menge." in notes


def test_a_table_with_a_row_for_each_well_keeps_its_measurements(tmp_path):
    assert list(read_cell_table(saved(noise(each=1), tmp_path)).columns[-2:]) == ["Area", "f"]


def test_text_among_numbers_is_a_missing_value_and_is_said(tmp_path):
    table = noise().astype({"Area": object})
    table.loc[:2, "Area"] = ["<5", wide("199.5"), "NA"]
    notes = []
    area = read_cell_table(saved(table, tmp_path), notes=notes).Area
    np.testing.assert_allclose(area, [np.nan, 199.5, np.nan, *table.Area[3:]], rtol=1e-6)
    assert notes == ["Read text as a missing value in 1 column: '<5' in Area."]


@pytest.mark.parametrize(("heading", "unit"), [("Timepoint", ""), ("Time [h]", "h")])
def test_time_points_stay_apart(empty, tmp_path, heading, unit):
    table = noise(("A01", "A02")).assign(**{heading: np.tile([0, 24], 30)})
    empty.use_table(saved(table, tmp_path))
    empty.run()
    fields = [(f.well, f.time, f.cells) for f in empty.catalog.fields()]
    assert fields == [("A01", 0, 15), ("A01", 24, 15), ("A02", 0, 15), ("A02", 24, 15)]
    assert empty.catalog.plates()[0].source.time_unit == unit


def test_cells_that_lack_most_features_are_left_out_and_counted(empty, tmp_path):
    table = noise().assign(g=lambda t: t.f * t.Area)
    table.loc[:6, ["Area", "f"]] = np.nan
    table.loc[7:9, "f"] = np.nan
    said = str(empty.use_table(saved(table, tmp_path)))
    assert "Took 113 cells in 4 fields from cells.csv, with 3 features: Area, f, g." in said
    assert "Left out 7 cells lacking most features" in said
    assert empty.run().cells == 113


def test_one_cell_with_no_position_moves_no_other(empty, tmp_path):
    table = noise(("A01",))
    table.loc[0, "y"] = np.nan
    assert "Left out 1 cell with no position" in str(empty.use_table(saved(table, tmp_path)))
    empty.run()
    assert empty.catalog.cells(empty.catalog.fields()[0]).x.tolist() == table.x[1:].tolist()


def test_a_point_that_may_group_thousands_is_refused(tmp_path):
    with pytest.raises(CellphenoError, match=r"column Area: 1\.202 could be 1202"):
        read_cell_table(saved(pd.DataFrame({"Well": "A01", "Area": ["845", "1.202"]}), tmp_path))


def test_sites_that_are_words_are_not_merged(tmp_path):
    with pytest.raises(CellphenoError, match="the site 'left'"):
        read_cell_table(saved(noise().assign(Site=["left", "right"] * 60), tmp_path))


def cells_of(project):
    project.run()
    return {f.well: project.catalog.cells(f).values.tolist() for f in project.catalog.fields()}


@pytest.mark.parametrize("dropped", [[], ["x", "y"]])
def test_a_table_and_its_replacement_can_be_undone(empty, tmp_path, dropped):
    empty.use_table(saved(noise(("A01", "A02")).drop(columns=dropped), tmp_path))
    first = cells_of(empty)
    (tmp_path / "labels.csv").write_text("well,phenotype\nA01,a\n", encoding="utf-8")
    empty.import_labels(tmp_path / "labels.csv")
    empty.use_table(saved(noise(("A02", "A03"), seed=1).drop(columns=dropped), tmp_path))
    second = cells_of(empty)
    assert list(second) == ["A02", "A03"]
    assert (empty.catalog.labelled_fields(), empty.labels.set_aside()) == ([], 1)
    assert empty.history.undo() == "Import cells.csv"
    assert cells_of(empty) == first
    assert [field.well for field in empty.catalog.labelled_fields()] == ["A01"]
    while empty.history.undo():
        pass
    assert empty.catalog.plates() == []
    while empty.history.redo():
        pass
    assert cells_of(empty) == second


def test_undoing_a_table_on_images_goes_back_to_the_built_in_features(
    project, synthetic, tmp_path, cellpheno
):
    before = project.catalog.recipe
    table = pd.read_csv(synthetic.truth).query("well == 'B02'").assign(Area=lambda t: t.x % 7 / 2)
    project.use_table(saved(table, tmp_path))
    project.run()
    assert "To be measured: 6 fields" in cellpheno("undo", project.folder)
    assert project.catalog.recipe == before
    assert not any(field.imported_cells for field in project.catalog.fields())


@pytest.fixture
def database(tmp_path):
    """CellProfiler's output, in which cells are numbered in the opposite order to their nuclei."""
    numbers = np.arange(1, 5)
    place = {"Location_Center_X": numbers * 40, "Location_Center_Y": 30}
    tables = {
        "Nuclei": {"Number_Object_Number": numbers, "AreaShape_Area": numbers * 10, **place},
        "Cells": {
            "Number_Object_Number": 5 - numbers,
            "Parent_Nuclei": numbers,
            "AreaShape_Area": numbers * 100,
        },
    }
    with closing(sqlite3.connect(tmp_path / "out.db")) as connection:
        images = pd.DataFrame({"ImageNumber": [1], "Image_Metadata_Well": "B02"})
        images.to_sql("Per_Image", connection, index=False)
        for name, columns in tables.items():
            table = pd.DataFrame(columns).add_prefix(f"{name}_").assign(ImageNumber=1)
            table.to_sql(f"Per_{name}", connection, index=False)
    return tmp_path / "out.db"


def labelled_areas(project):
    project.run()
    examples = project.models.examples()
    return sorted(examples.X[:, examples.columns.index("Cells_AreaShape_Area")])


@pytest.mark.parametrize(("counted", "area"), [("Cells", 400), ("Nuclei", 100)])
def test_an_analyst_set_is_looked_up_among_its_own_objects(empty, database, counted, area):
    empty.use_table(database)
    table, lines = database.with_name("set.csv"), database.with_name("set.txt")
    table.write_text(f"ImageNumber,{counted}_Number_Object_Number,Class\n1,1,a\n", encoding="utf-8")
    empty.import_labels(table, database)
    assert labelled_areas(empty) == [area]
    empty.history.undo()
    lines.write_text("label a\na 1 1\n", encoding="utf-8")
    with pytest.raises(CellphenoError, match="does not say whether it counts"):
        empty.import_labels(lines, database)
    properties = f"object_id = {counted}_Number_Object_Number\n"
    database.with_suffix(".properties").write_text(properties, encoding="utf-8")
    empty.import_labels(lines, database)
    assert labelled_areas(empty) == [area]


@pytest.mark.parametrize(("separator", "suffix"), [(",", "csv"), ("\t", "txt")])
def test_a_site_with_empty_tables_is_a_failed_field(empty, tmp_path, separator, suffix):
    for number, well in enumerate(["B01", "E17"], 1):
        folder = tmp_path / "out" / well
        folder.mkdir(parents=True)
        own = {"ImageNumber": number, "ObjectNumber": [1, 2], "AreaShape_Area": [50, 60]}
        tables = {
            "Image": {"ImageNumber": [number], "Metadata_Well": well},
            "Nuclei": own,
            "Cytoplasm": own | {"Parent_Nuclei": [1, 2]},
        }
        for name, columns in tables.items():
            pd.DataFrame(columns).to_csv(folder / f"{name}.{suffix}", sep=separator, index=False)
    (folder / f"Nuclei.{suffix}").write_bytes(b"")
    assert "E17 (no Nuclei)" in str(empty.use_table(tmp_path / "out"))
    report = empty.run()
    assert (report.cells, [field.well for field in report.failed]) == (2, ["E17"])


@pytest.mark.parametrize("typed", [wide("-1.5"), wide("ー1。5"), "–1.5", "'-1.5", "-1.5\0"])
@pytest.mark.parametrize("repeats", [1, 300])
def test_a_number_is_read_however_it_was_typed(tmp_path, typed, repeats):
    file = tmp_path / "cells.csv"
    file.write_text("Well,Skew\n" + "B02,2.5\n" * repeats + f"B02,{typed}\n", encoding="utf-8")
    assert read_table(file)["Skew"].tolist() == [2.5] * repeats + [-1.5]


def test_a_row_of_data_is_not_taken_for_a_header_that_lacks_a_heading(tmp_path):
    file = tmp_path / "cells.csv"
    file.write_text("Well,Area\n1,B02,300\n2,B02,310\n3,B03,280\n", encoding="utf-8")
    with pytest.raises(CellphenoError, match="line 2 has 3 cells under 2 headings"):
        read_table(file)


def test_cells_with_no_images_are_discs_that_no_segmenter_has_to_find(empty, tmp_path, monkeypatch):
    for module in (calibration, field_job):
        monkeypatch.delattr(module, "segmenter_of")
    table = noise(each=4)
    table.loc[:3, ["x", "y"]] = [(20, 20), (27, 20), (2, 60), (60, 61)]
    empty.use_table(saved(table, tmp_path))
    assert empty.run().cells == 16
    field = empty.catalog.fields()[0]
    cells, mask = empty.catalog.cells(field), empty.catalog.masks(field)["Cells"]
    points = np.zeros_like(mask)
    points[cells.y, cells.x] = cells.numbers
    assert (mask == expand_labels(points, 5)).all()
    assert cells.on_border.tolist() == [False, False, True, False]
    assert empty.catalog.quality_flags(field.plate_id) == {}
