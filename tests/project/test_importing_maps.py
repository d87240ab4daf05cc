"""Plate maps add up, say what they changed, and come from dispensers too."""

import pytest

from napari_cellpheno import CellphenoError
from napari_cellpheno.plates import read_plate_map
from napari_cellpheno.results.stats.plate_design import PlateDesign, roles_in
from tests.project.test_importing_labels import draw, project_of, wide, written

ECHO = (
    "Source Well,Destination Plate Name,Destination Plate Barcode,Destination Well,"
    "Destination Concentration,Destination Concentration Units,Compound Name,Transfer Volume,"
    "Actual Volume,Transfer Status\n"
)


@pytest.fixture
def two_plates(tmp_path):
    for number, plate in enumerate(["Assay1", "Assay2"]):
        for column in (2, 3, 4):
            draw(tmp_path / plate, f"B0{column}", 10 * number + column)
    with project_of(tmp_path / "project", tmp_path / "Assay1", tmp_path / "Assay2") as project:
        yield project


def maps(project):
    return [plate.plate_map for plate in project.catalog.plates()]


def rows_of(file, *columns, notes=None):
    return read_plate_map(file, notes=notes)[["Well", *columns]].to_numpy().tolist()


def test_a_second_map_adds_to_the_first_and_can_be_undone(two_plates, tmp_path, cellpheno):
    two_plates.set_plate_map(written(tmp_path, "Well,Drug,Dose\nB02,DMSO,0\nB03,taxol,1\n"))
    first = maps(two_plates)
    second = written(tmp_path, "Plate,Well,dose,Line\nAssay1,B03,2,HeLa\nAssay9,B03,2,HeLa\n")
    said = str(two_plates.set_plate_map(second))
    merged = first[0] | {"Dose": {"B02": "0", "B03": "2"}, "Line": {"B03": "HeLa"}}
    assert maps(two_plates) == [merged, first[1]]
    for part in ("Dose of B03 from '1' to '2'", "other plates: Assay9", "Controls: 1 negative"):
        assert part in said
    two_plates.set_plate_map(second, replace=True)
    assert list(maps(two_plates)[0]) == ["dose", "Line"]
    for expected in ([merged, first[1]], first, [{}, {}]):
        cellpheno("undo", two_plates.folder)
        assert maps(two_plates) == expected
    cellpheno("redo", two_plates.folder)
    assert maps(two_plates) == first


def test_an_empty_barcode_column_puts_no_map_on_every_plate(two_plates, tmp_path):
    with pytest.raises(CellphenoError, match="column for plates, but it is empty"):
        two_plates.set_plate_map(written(tmp_path, "Barcode,Well,Drug\n,B02,a\n"))
    rows = "A1,Assay1,,B2,1,uM,a,25,25,\nA2,Assay2,,B3,1,uM,b,25,25,\n"
    two_plates.set_plate_map(written(tmp_path, ECHO + rows))
    assert [each["Compound Name"] for each in maps(two_plates)] == [{"B02": "a"}, {"B03": "b"}]


@pytest.mark.parametrize(
    "top", ["8,9 (top),10", "8,9,10 (top)", "8 (low),9,10", wide("8,9,10"), "8,9*,10"]
)
def test_a_remark_in_a_grids_heading_keeps_its_column(tmp_path, top):
    grid = written(tmp_path, f"Dose,{top}\nB,1,{wide('2')},3\n")
    assert rows_of(grid, "Dose") == [["B08", "1"], ["B09", "2"], ["B10", "3"]]


def test_values_that_look_the_same_are_the_same_or_are_pointed_out(tmp_path):
    names = ["café 1", "cafe\u0301\xa01", wide("caf") + "é\u3000" + wide("1"), "Café 1."]
    notes = []
    rows = rows_of(written(tmp_path, f"Drug,1,2,3,4\nB,{','.join(names)}\n"), "Drug", notes=notes)
    assert [name for _, name in rows] == ["café 1"] * 3 + ["Café 1."]
    assert notes == ["Spelt almost alike, and kept apart: 'café 1' and 'Café 1.'."]


def test_points_group_thousands_where_another_column_shows_that_they_do(tmp_path):
    file = written(tmp_path, "Well;Dose;Cells\nB02;1.250,5;10.500\n")
    assert rows_of(file, "Dose", "Cells") == [["B02", "1250.5", "10500"]]


def test_a_grids_column_under_no_number_is_refused(tmp_path):
    with pytest.raises(CellphenoError, match="cut off from its grid"):
        read_plate_map(written(tmp_path, "Dose,7,8,9,top\nB,1,2,3,4\n"))


def test_an_echo_report_gives_what_arrived_in_each_well(tmp_path):
    failed = "A3,P,,B4,1,uM,c,25,0,well empty\n"
    moved = [
        *("A1,P,,B2,0.5,uM,a,10,10,", "A1,P,,B2,0.5,uM,a,10,10,", "P24,P,,B2,0,,DMSO,30,30,"),
        *("P24,P,,B3,0,,DMSO,50,50,", "A2,P,,B5,2,uM,b,25,25,", "A1,P,,B5,1,uM,a,25,25,"),
    ]
    text = f"Run ID,7\n\n[EXCEPTIONS]\n{ECHO}{failed}[DETAILS]\n{ECHO}" + "\n".join(moved)
    notes = []
    report = written(tmp_path, f"{text}\n\nInstrument Name,E5XX\n")
    assert rows_of(report, "Compound Name", "Destination Concentration", notes=notes) == [
        ["B02", "a", "1"],
        ["B03", "DMSO", ""],
        ["B05", "a + b", "1 + 2"],
    ]
    assert any("1 transfer that failed" in note and "c to B04" in note for note in notes)


def test_a_d300_report_is_read_long_or_wide(tmp_path):
    long = "Plate,Dispensed well,Fluid name,Dispensed concentration\n1,B02,a,0.1\n"
    assert rows_of(written(tmp_path, long), "Fluid name", "Dispensed concentration") == [
        ["B02", "a", "0.1"]
    ]
    rows = [
        ["Plate", "Dispensed&#10;well", "Conc. (µM)&#10;a", "Volume (nL)&#10;DMSO normalization"],
        ["1", "B02", "0.1", "40"],
        ["1", "B03", "", "50"],
    ]
    cells = ("".join(f"<Cell><Data>{text}</Data></Cell>" for text in row) for row in rows)
    table = "".join(f"<Row>{row}</Row>" for row in cells)
    wide = f'<Workbook><Worksheet Name="Tabular"><Table>{table}</Table></Worksheet></Workbook>'
    assert rows_of(written(tmp_path, wide, "report.xml"), "Compound", "Concentration", "Unit") == [
        ["B02", "a", "0.1", "µM"],
        ["B03", "DMSO", "", ""],
    ]


def test_incucytes_map_counts_rows_and_columns_from_0(tmp_path):
    text = """<plateMap><wellStore><wells><well row="1" col="2"><items>
        <wellItem type="Compound" concentration="2.5" concentrationUnits="µM">
            <referenceItem displayName="taxol"/></wellItem>
        <wellItem type="CellType" passage="3"><referenceItem displayName="HeLa"/></wellItem>
        </items></well><well row="0" col="0"/></wells></wellStore></plateMap>"""
    file = written(tmp_path, text, "screen.PlateMap")
    assert rows_of(file, "Compound", "Concentration", "Unit", "CellType", "Passage") == [
        ["B03", "taxol", "2.5", "µM", "HeLa", "3"]
    ]


def test_a_well_with_solvent_alone_is_a_negative_control():
    plate_map = {
        "broad_sample": {"A01": "", "A02": "BRD-1", "A03": "", "A04": ""},
        "mmoles_per_liter": {"A01": "", "A02": "10", "A03": "", "A04": "5"},
        "solvent": {"A01": "DMSO", "A02": "DMSO", "A03": "", "A04": "DMSO"},
    }
    assert roles_in(plate_map) == {"A01": "negative"}
    assert PlateDesign.of(plate_map).amount("10") == (10, "mM")


def test_a_solvent_column_makes_no_control_of_treatments_under_other_headings():
    plate_map = {"Inhibitor": {"A01": "a", "A02": "b"}, "Solvent": {"A01": "DMSO", "A02": "DMSO"}}
    assert roles_in(plate_map) == {}
