"""A label file means what it says, or is refused."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_cellpheno import CellphenoError, Project, open_plate
from napari_cellpheno.plates import read_labels

TIMES = ("B02_24h", "B02_48h", "B03_24h", "B03_48h")


def written(folder, text, name="labels.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def wide(text):
    """As an East Asian keyboard types it, apart from the commas."""
    return "".join(chr(ord(c) + 0xFEE0) if " " < c <= "~" and c != "," else c for c in text)


def draw(folder, name, value):
    folder.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(folder / f"{name}_DNA.tif", np.full((64, 64), value, np.uint16))


def project_of(folder, *plates):
    project = Project.open(folder, create=True)
    for plate in plates:
        project.add_plate(open_plate(plate))
    return project


def labels_in(project):
    """Each label as the value of its image's pixels, its x and y, and its phenotype."""
    names = {each.id: each.name for each in project.phenotypes.all()}
    return sorted(
        (
            int(next(iter(project.catalog.images(field).values()))[0, 0]),
            (label.place.x, label.place.y) if label.place else (),
            names[label.phenotype_id],
        )
        for field in project.catalog.labelled_fields()
        for label in project.labels.stored(field.id)
    )


@pytest.fixture
def movie(tmp_path):
    """Two wells at two times, with pixels of 1 to 4. Nothing is measured."""
    for value, name in enumerate(TIMES, 1):
        draw(tmp_path / "plate1", name, value)
    with project_of(tmp_path / "project", tmp_path / "plate1") as project:
        yield project


@pytest.mark.parametrize(
    ("heading", "time"),
    [
        ("time", "48h"),
        ("Timepoint", "48"),
        ("Time (h)", "48.0"),
        ("Day", "2"),
        ("time", wide("48h")),
    ],
)
def test_a_label_is_of_its_own_time(movie, tmp_path, heading, time):
    movie.import_labels(written(tmp_path, f"well,{heading},phenotype\nB02,{time},dead\n"))
    assert labels_in(movie) == [(2, (), "dead")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("well,time,phenotype\nB02,1,dead\n", "counting frames"),
        ("well,x,y,phenotype\nB02,3,4,dead\n", "Add a time column"),
        ("field,time,x,y,phenotype\nB02_s1_24h,48h,3,4,dead\n", "gives the time 48h"),
        ("field,x,y,phenotype\nB02_s1_24h,3,4,a\nB02_s1_48h,,,b\n", "line 3 does not say where"),
        ("well,time,x,y,phenotype\nB02,24h,NA,NA,a\n", "line 2 does not say where"),
        ("well,time,x,y,phenotype\nB02,24h,3,,a\n", "line 2 does not say where"),
        ("well,time,x,y,phenotype,whole\nB02,24h,3,4,a,yes\n", "marked as whole"),
        ("well,time,nucX,nucY,phenotype\nB02,24h,3,4,a\n", "name them x and y"),
        ("well,time,u,v,phenotype\nB02,24h,3,4,a\nB02,24h,9,8,a\n", "seem to be single cells"),
        ("well,time,x,y,phenotype\nB02,24h,1.202,480,a\n", "1.202 could be 1202"),
        ("well,phenotype\nB02,a\nB02,b\n", "Remove one of the two"),
    ],
)
def test_a_label_with_no_clear_place_is_refused(movie, tmp_path, text, message):
    with pytest.raises(CellphenoError, match=message):
        movie.import_labels(written(tmp_path, text))
    assert (labels_in(movie), movie.phenotypes.all()) == ([], [])


@pytest.mark.parametrize("place", ["field\nB02_s1_48h", "well,time\nB02,48h"])
def test_row_and_col_beside_an_image_are_pixels(movie, tmp_path, place):
    header, row = place.splitlines()
    text = f"{header},row,col,phenotype\n{row},10,20,a\n{row},30,5,b\n"
    assert "Read row and col as a cell's y and x" in str(
        movie.import_labels(written(tmp_path, text))
    )
    assert labels_in(movie) == [(2, (5, 30), "b"), (2, (20, 10), "a")]


def test_missing_phenotypes_and_unused_columns_are_left_out_and_said(movie, tmp_path):
    rows = [f"B02_s1_24h,{x},4,{name},me" for x, name in enumerate(["a", "NA", "#N/A", "", "nan"])]
    text = "\n".join(["field,x,y,phenotype,By", *rows, "H12_s1,1,1,b,me"])
    said = str(movie.import_labels(written(tmp_path, text)))
    assert [each.name for each in movie.phenotypes.all()] == ["a"]
    for part in ("Labelled 1 cell.", "1 row with no phenotype", "3 rows whose", "use By", "line 7"):
        assert part in said


def test_contradicted_labels_are_counted_and_can_be_taken_back(
    labelled, synthetic, tmp_path, cellpheno
):
    before = labelled.labels.by_field()
    table = pd.read_csv(synthetic.labels).query("phenotype == 'Mitotic'")[:3]
    table.assign(x=table.x + 1, phenotype=["Mitotic", "Odd", "Odd"]).to_csv(tmp_path / "new.csv")
    assert "Changed 2 earlier labels: 2 from Mitotic to Odd" in cellpheno(
        "label", labelled.folder, tmp_path / "new.csv"
    )
    after = labelled.labels.by_field()
    assert "Undid: Import new.csv" in cellpheno("undo", labelled.folder)
    assert labelled.labels.by_field() == before != after
    assert "Redid: Import new.csv" in cellpheno("redo", labelled.folder)
    assert labelled.labels.by_field() == after
    assert "nothing to redo" in cellpheno("redo", labelled.folder, code=1)


def test_full_width_characters_are_read_as_the_usual_ones(tmp_path):
    text = wide("well,Site,x,y,class\nB02,2,12.5,40,G1\nB02,1,1,1,NA\nB02,1,2,2,分裂期\n")
    labels = read_labels(written(tmp_path, text))
    assert labels[["well", "site", "x", "y", "phenotype"]].to_numpy().tolist() == [
        ["B02", 2, 12.5, 40, "G1"],
        ["B02", 1, 2, 2, "分裂期"],
    ]


def test_a_guessed_encoding_is_said(movie, tmp_path):
    (tmp_path / "old.csv").write_text("well,phenotype\nB02,étalée\n", encoding="cp1252")
    assert "If any name looks wrong" in str(movie.import_labels(tmp_path / "old.csv"))
    assert [each.name for each in movie.phenotypes.all()] == ["étalée"]


@pytest.fixture
def exported(movie, tmp_path):
    """The file of a point on image 1, and of a point and a whole label on image 4."""
    rows = "B02,24h,3,4,a,\nB03,48h,5,6,'NA,\nB03,48h,,,b,yes\n"
    movie.import_labels(written(tmp_path, f"well,time,x,y,phenotype,whole\n{rows}"))
    movie.export_labels(tmp_path / "exported.csv")
    return tmp_path / "exported.csv"


EXPORTED = [(1, (3, 4), "a"), (4, (), "b"), (4, (5, 6), "NA")]


def test_exported_labels_follow_their_images_under_other_names(exported, tmp_path):
    for value, name in enumerate(reversed(TIMES), 1):
        draw(tmp_path / "renamed", name, value)
    with project_of(tmp_path / "other", tmp_path / "renamed") as other:
        assert "plate1 B02_s1_24h is now renamed B03_s1_48h" in str(other.import_labels(exported))
        assert labels_in(other) == EXPORTED


def test_among_identical_images_the_named_one_is_labelled(exported, tmp_path):
    twins = [shutil.copytree(tmp_path / "plate1", tmp_path / name) for name in ("a", "b")]
    with project_of(tmp_path / "other", *twins) as other:
        with pytest.raises(CellphenoError, match="No row"):
            other.import_labels(exported)
        other.add_plate(open_plate(tmp_path / "plate1"))
        other.import_labels(exported)
        assert {field.plate for field in other.catalog.labelled_fields()} == {"plate1"}


def test_labels_of_replaced_images_are_left_out_unless_asked_for_by_name(exported, tmp_path):
    draw(tmp_path / "plate1", "B03_48h", 9)
    with project_of(tmp_path / "other", tmp_path / "plate1") as other:
        report = other.import_labels(exported)
        assert (len(report.unmatched), labels_in(other)) == (2, EXPORTED[:1])
        assert "delete the column named image" in str(report)
        table = pd.read_csv(exported, keep_default_na=False)
        table.drop(columns="image").to_csv(tmp_path / "by name.csv", index=False)
        other.import_labels(tmp_path / "by name.csv")
        assert labels_in(other) == [EXPORTED[0], (9, (), "b"), (9, (5, 6), "NA")]


def test_an_export_counts_the_labels_that_are_set_aside(exported, tmp_path, cellpheno):
    with project_of(tmp_path / "other", tmp_path / "plate1") as other:
        other.import_labels(exported)
    draw(tmp_path / "plate1", "B03_48h", 9)
    said = " ".join(cellpheno("export", other.folder, "--labels", tmp_path / "now.csv").split())
    assert "Not exported, but kept in the project: 2 labels" in said
    assert len(pd.read_csv(tmp_path / "now.csv")) == 1


def test_a_bare_row_of_an_older_export_is_a_whole_field_unless_it_is_among_points(movie, tmp_path):
    text = "plate,well,site,field,x,y,phenotype\nplate1,B02,1,B02_s1_24h,,,a\n"
    with pytest.raises(CellphenoError, match="a column named whole"):
        movie.import_labels(written(tmp_path, f"{text}plate1,B02,1,B02_s1_24h,3,4,b\n"))
    assert "1 row with no x and y" in str(movie.import_labels(written(tmp_path, text)))
    assert labels_in(movie) == [(1, (), "a")]
