"""Plate maps, label files and plain tables, as people save them."""

import csv
import io
import math

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import read_labels, read_plate_map, read_table, well_name
from napari_cellpheno.plates.tables import dataframe
from tests.plates.files import write_text

LONG = [
    ["Well", "Drug", "Dose", "Lot"],
    ["A1", "Café µ", 0.125, "007"],
    ["b02", "a, b", 1250.5, ""],
]
GRIDS = [
    *(["Drug", 1, 2], ["A", "Café µ", ""], ["B", "", "a, b"], []),
    *(["Dose", 1, 2], ["A", 0.125], ["B", "", 1250.5]),
    *(["Lot"], ["", 1, 2], ["A", "007"]),
]
MAP = [["", "A01", "Café µ", "0.125", "007"], ["", "B02", "a, b", "1250.5", ""]]
LABELS = [["Image", "X", "Y", "Class"], ["1.jpg", 1250.5, 0.125, "None"], ["é.jpg", 3, 4, "1"]]


def write_rows(path, rows, separator=",", mark=".", encoding="utf-8", above="", end="\n"):
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in [*([line] for line in above.splitlines()), *rows]:
            workbook.active.append(row)
        workbook.save(path)
        return path
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(
        [str(cell).replace(".", mark) if isinstance(cell, float) else cell for cell in row]
        for row in rows
    )
    return write_text(path, above + text.getvalue(), encoding)


@pytest.fixture(
    params=[
        ("csv", {}),
        ("csv", {"mark": ",", "encoding": "utf-8-sig", "end": "\r\n"}),
        ("csv", {"separator": ";", "mark": ",", "encoding": "cp1252"}),
        ("csv", {"separator": ";", "mark": ",", "above": "Screen 4, day 2\nby AB, CD\n;;\n\n"}),
        ("csv", {"separator": ";", "above": "sep=;\n", "end": "\r"}),
        ("txt", {"separator": "\t", "encoding": "utf-16"}),
        ("tsv", {"separator": "\t", "mark": ",", "end": "\n\n"}),
        ("xlsx", {"above": "Screen 4\n\n"}),
    ],
    ids=str,
)
def saved(request, tmp_path):
    extension, options = request.param
    return lambda rows: write_rows(tmp_path / f"table.{extension}", rows, **options)


@pytest.mark.parametrize("rows", [LONG, GRIDS])
def test_plate_maps_however_saved(saved, rows):
    found = read_plate_map(saved(rows))
    assert list(found.columns) == ["Plate", "Well", "Drug", "Dose", "Lot"]
    assert found.to_numpy().tolist() == MAP


def test_labels_however_saved(saved):
    found = read_labels(saved(LABELS))
    assert found[["field", "x", "y", "phenotype"]].to_numpy().tolist() == LABELS[1:]
    assert found["well"].tolist() == ["", ""] and found["site"].isna().all()


@pytest.mark.parametrize("copies", [1, 150])
def test_tables_however_saved(saved, copies):
    rows = [["Class", "Area", "Count", "Lot", "Note"]]
    rows += [["NA", 0.125, 1, "007", "'=é"], ["1", "NA", 2, "1", ""]] * copies
    expected = {
        "Class": ["NA", "1"],
        "Area": [0.125, math.nan],
        "Count": [1, 2],
        "Lot": ["007", "1"],
        "Note": ["=é", ""],
    }
    frame = pd.DataFrame({name: values * copies for name, values in expected.items()})
    pd.testing.assert_frame_equal(read_table(saved(rows)), frame)


@given(
    values=st.dictionaries(
        st.tuples(st.integers(1, 32), st.integers(1, 48)),
        st.text("abAB µéß;,\"'°", min_size=1).map(lambda text: f"x{text}x"),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    grid=st.booleans(),
)
def test_any_map_reads_back(tmp_path_factory, values, separator, encoding, grid):
    rows = [["ROW", "col", "Drug"], *([*place, value] for place, value in values.items())]
    if grid:
        rows = [["Drug", *range(1, 49)]] + [
            [well_name(row, 1)[:-2], *(values.get((row, column), "") for column in range(1, 49))]
            for row in range(1, 33)
        ]
    path = write_rows(tmp_path_factory.mktemp("map") / "map.csv", rows, separator, ".", encoding)
    expected = [["", well_name(*place), values[place]] for place in sorted(values)]
    assert read_plate_map(path).to_numpy().tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "Metadata_Plate,Metadata_Well,Metadata_Drug\nP2,A1,b\nP1,A1,a\n",
        "P1\nDrug,1,2\nA,a\nP2\nDrug,1,2\nA,b\n",
        "Assay_Plate_Barcode,Plate_Map_Name\nP1,first\nP2,second\n",
    ],
)
def test_a_map_for_each_plate(tmp_path, text):
    write_text(tmp_path / "maps" / "first.txt", "well_position\tDrug\nA01\ta\n")
    write_text(tmp_path / "maps" / "second.csv", "Well,Drug\nA01,b\n")
    found = read_plate_map(write_text(tmp_path / "map.csv", text))
    assert found.to_dict("list") == {"Plate": ["P1", "P2"], "Well": ["A01"] * 2, "Drug": ["a", "b"]}


def test_sheets_and_merged_cells(tmp_path):
    workbook = openpyxl.Workbook()
    for name, rows in (
        ("Drug", [["", 1, 2], ["A", "Taxol"]]),
        ("Dose", [["", 1, 2], ["A", 1.125, "0,5"]]),
    ):
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook["Drug"].merge_cells("B2:C2")
    workbook.save(tmp_path / "map.xlsx")
    found = read_plate_map(tmp_path / "map.xlsx")
    assert (found["Drug"].tolist(), found["Dose"].tolist()) == (["Taxol"] * 2, ["1.125", "0.5"])


def test_grids_side_by_side_whose_values_count_upwards(tmp_path):
    text = "Step,1,2,,Drug,1,2\nA,1,2,,A,x,y\nB,3,4,,B,x,y\n"
    found = read_plate_map(write_text(tmp_path / "map.csv", text))
    assert (found["Step"].tolist(), found["Drug"].tolist()) == (list("1234"), list("xyxy"))


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["1.250", "0,5"], ["1250", "0.5"]),
        (["1,250", "0.5"], ["1250", "0.5"]),
        (["1,250", "1.250"], ["1.250", "1.250"]),
        (["1 250,5", "0,5 µM"], ["1250.5", "0.5 µM"]),
        (["0,5 µmol/l", "1,5 U/ml", "2,5\xa0Gy"], ["0.5 µmol/l", "1.5 U/ml", "2.5 Gy"]),
        (["2,4 DNP", "1,2,3"], ["2,4 DNP", "1,2,3"]),
    ],
)
def test_grouped_numbers(tmp_path, written, read):
    rows = [("Well", "Dose"), *zip(("A1", "A2", "A3"), written, strict=False)]
    assert read_plate_map(write_rows(tmp_path / "m.csv", rows, ";"))["Dose"].tolist() == read


def test_whole_wells_and_our_own_export(tmp_path):
    wells = read_labels(write_text(tmp_path / "a.csv", "\nRow,Column,label\nB,3.0,None\n"))
    assert wells[["well", "phenotype", "line"]].to_numpy().tolist() == [["B03", "None", 3]]
    assert wells["x"].isna().all()
    export = (
        "Metadata_Plate,Metadata_Well,Metadata_Site,Metadata_Field,Metadata_Cell,"
        "Location_X,Location_Y,Label,Phenotype\n"
        "007,B02,2,B02_s2,1,5,6,,round\n007,B02,2,B02_s2,2,7,8,'+ve,round\n"
    )
    path = write_text(tmp_path / "b.csv", export)
    expected = [["007", "B02", 2, "B02_s2", 7, 8, "+ve", 3]]
    assert read_labels(path).drop(columns="z").to_numpy().tolist() == expected
    read_table(path).to_parquet(tmp_path / "b.parquet")
    assert read_labels(tmp_path / "b.parquet").drop(columns="z").to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_plate_map, "", "not a plate map"),
        (read_plate_map, "Well,Drug\nA1,a\nZ99,b\n", "line 3: 'Z99' is not a well"),
        (read_plate_map, "Well,Drug\nA1,a\nA01,b\n", "two values of Drug.*line 2.*line 3"),
        (read_plate_map, "Well,Drug\n,a\n", "line 2 has no well"),
        (read_plate_map, 'Well,Dose\nA1,"1,250"\n', "line 2: 1,250 could be 1.250 or 1250"),
        (read_plate_map, "Well,Dose\nA1,0,5\n", "line 2 has 3 cells under 2"),
        (read_plate_map, 'Well,Drug\nA1,"a\nA2,b', "line 2: close the quotation"),
        (read_labels, "x,y,phenotype\n1,2,a\n", "no header for labels"),
        (read_labels, "well,phenotype\nA1,\n", "labels nothing"),
        (read_labels, "well,x,y,phenotype\nA1,1,,a\n", "line 2 does not say where"),
        (read_labels, "field,x,y,phenotype\nf,1,inf,a\n", "line 2: y is 'inf'"),
        (read_labels, "well,site,phenotype\nA1,1.5,a\n", "line 2: the site"),
        (read_labels, "well,nuc_x,nuc_y,phenotype\nA1,1,2,a\n", "name them x and y"),
        (read_labels, "well,XM,YM,phenotype\nA1,1,2,a\n", "if XM and YM are positions"),
        (read_labels, "well,PosX_px,PosY_px,phenotype\nA1,1,2,a\n", "name them x and y"),
        (read_labels, "well,ObjectNumber,phenotype\nA1,7,a\n", "line 2 gives a cell's number"),
        (read_labels, "well,label,class\nA1,7,a\n", "line 2 gives a cell's number"),
        (read_table, "", "is empty"),
        (read_table, "a,b,a\n1,2,3\n", "two columns named a"),
    ],
)
def test_bad_tables(tmp_path, reader, text, message):
    with pytest.raises(CellphenoError, match=message) as error:
        reader(write_text(tmp_path / "bad.csv", text))
    assert "bad.csv" in str(error.value)


@pytest.mark.parametrize("reader", [read_plate_map, read_labels, read_table])
@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv"])
def test_files_that_are_absent_or_no_tables(tmp_path, reader, name):
    with pytest.raises(CellphenoError, match=f"{name} does not exist"):
        reader(tmp_path / name)
    (tmp_path / name).write_bytes(bytes(range(255)))
    with pytest.raises(CellphenoError, match=name):
        reader(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("TNFα", "utf-8"), ("€ –", "cp1252"), ("ÄÖÜ", "cp1252"), ("细胞", "utf-16")],
)
def test_short_text_keeps_its_letters(tmp_path, text, encoding):
    path = write_text(tmp_path / "map.csv", f"Well,Drug\nA1,{text}\n", encoding)
    assert read_plate_map(path)["Drug"].tolist() == [text]


@pytest.mark.parametrize(
    ("text", "variables", "rows"),
    [
        (",1,2,5,6|A,a,b,e,f", "Value", ",A01,a|,A02,b|,A05,e|,A06,f"),
        (",2,3,12|A,a,b,e", "Value", ",A02,a|,A03,b|,A12,e"),
        (",1,2|B,c|A,a", "Value", ",A01,a|,B01,c"),
        ("T,1,2|A,x|,10,11|B,y|,30|,see notes", "T,T line 2", ",A01,x,10|,A02,,11|,B01,y,30"),
        ("T,1,2|A,x|A,10|B,y|B,30", "T,T line 2", ",A01,x,10|,B01,y,30"),
        ("T,1,2|A,x|B,y|,Dose|,1,2|A,1,2", "T,Dose", ",A01,x,1|,A02,,2|,B01,y,"),
        ("Plate 1|,1,2|A,a|Plate 2|,1,2|B,e", "Value", "Plate 1,A01,a|Plate 2,B01,e"),
        ("Plate1,1,2|A,a|Plate2,1,2|A,e", "Value", "Plate1,A01,a|Plate2,A01,e"),
        ("Plate,Row,1,2|P1,A,a|,B,c|P2,A,e", "Value", "P1,A01,a|P1,B01,c|P2,A01,e"),
        ("Plate 1|Well,T|A1,x|Plate 2|Well,T|B1,y", "T", "Plate 1,A01,x|Plate 2,B01,y"),
        (",Plate A|,Well,T|,A1,x|,Plate B|,Well,T|,B1,y", "T", "Plate A,A01,x|Plate B,B01,y"),
        ("Plate 1|Well,T|A1,x|Plate 2,Plate 2|A1,y", "T", "Plate 1,A01,x|Plate 2,A01,y"),
        (",Well,T|,A1,x|,made by AB|,see notes,see notes", "T", ",A01,x"),
        ("T,1,2|A,N,P|Key|N,negative|P,positive", "T", ",A01,N|,A02,P"),
        ("Plate 1|Well,T|A1,x", "T", ",A01,x"),
        ("Plate,Well,T|P1,A1,x|,A2,y|P2,A1,z", "T", "P1,A01,x|P1,A02,y|P2,A01,z"),
        ("Plate,Well,T|P1,A1,x|P1,A3,x|,A2,y", "T", ",A02,y|P1,A01,x|P1,A03,x"),
        ("Plate No.,Well,T|1,A1,x|2,A2,y", "T", "1,A01,x|2,A02,y"),
        ("Destination Plate Name,Destination Well,T|P1,B2,x|P2,B2,y", "T", "P1,B02,x|P2,B02,y"),
    ],
)
def test_maps_as_labs_draw_them(tmp_path, text, variables, rows):
    found = read_plate_map(write_text(tmp_path / "map.csv", text.replace("|", "\n")))
    assert ",".join(found.columns[2:]) == variables
    assert "|".join(map(",".join, found.to_numpy())) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Well,T,,Well,T|A1,x,,B1,x", "line 2 has two wells"),
        ("T,1,2|A,a,b|see notes|B,c,d", "line 4: row B is cut off"),
        ("T,1,2|A,a,b|B.,c,d|C,e,f", "line 4: row C is cut off"),
        ("T,1,2,,3,4|A,a,b,,c,d", "line 1: column 3 is cut off"),
        ("T,1,2,2,4|A,a,b,c,d", "line 1: column 4 is cut off"),
        ("Of,Row,1,2|Drug,A,a,b|Drug,B,c,d|Dose,A,1,2|Dose,B,3,4", "line 4 repeats row A"),
    ],
)
def test_maps_that_would_be_read_in_part(tmp_path, text, message):
    with pytest.raises(CellphenoError, match=message):
        read_plate_map(write_text(tmp_path / "map.csv", text.replace("|", "\n")))


@pytest.mark.parametrize("copies", [2, 600])
@pytest.mark.parametrize(
    ("last", "areas"),
    [
        ("b;NA;x", [math.nan]),
        ("b;#DIV/0!;x", [math.nan]),
        ("b;#NV;x;;", [math.nan]),
        ("b;1.250,5;x", [1250.5]),
        ("Class;Area;Note\nb;2;x", [2]),
        ("# the end", []),
    ],
)
def test_an_odd_last_row_changes_no_other(tmp_path, monkeypatch, copies, last, areas):
    monkeypatch.setattr(dataframe, "_CHUNK_ROWS", 250)
    text = "Class;Area;Note\na;0,5;y\n" + "a;1,125;\n" * copies + last
    table = read_table(write_text(tmp_path / "cells.csv", text))
    assert table["Area"].tolist() == pytest.approx([0.5, *[1.125] * copies, *areas], nan_ok=True)
    assert table["Note"].tolist() == ["y"] + [""] * copies + ["x"] * len(areas)


def test_a_long_row_far_down_is_refused(tmp_path):
    text = "Class,Area,Count\n" + "a,1,2\n" * 300 + "b,1,5,2\n"
    with pytest.raises(CellphenoError, match="line 302 has 4 cells under 3"):
        read_table(write_text(tmp_path / "cells.csv", text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "image,label,centroid-0,centroid-1,phenotype|a,7,10,20,round",
            [20, 10, math.nan, "round"],
        ),
        ("image,centroid-0,centroid-1,centroid-2,class|a,3,10,20,round", [20, 10, 3, "round"]),
        ("image,axis-0,axis-1,axis-2,label|a,3,10,20,7", [20, 10, 3, "7"]),
        ("field,cell,x,y,Label,Phenotype|a,1,20,10,7,8", [20, 10, math.nan, "7"]),
        ("WELL,SOX2,MYC,Cell,PHENOTYPE|A1,1,2,HeLa,round", [*[math.nan] * 3, "round"]),
    ],
)
def test_labels_from_other_programs(tmp_path, text, expected):
    found = read_labels(write_text(tmp_path / "labels.csv", text.replace("|", "\n")))
    assert found.loc[0, ["x", "y", "z", "phenotype"]].tolist() == pytest.approx(
        expected, nan_ok=True
    )
