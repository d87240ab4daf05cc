"""Typing and pasting on the plate, and marking controls, as steps of the one history."""

import pytest

from napari_cellpheno import CellphenoError, Project
from napari_cellpheno.plates.tables.pasted import copied_text, pasted_values


@pytest.mark.parametrize(
    ("text", "selected", "values"),
    [
        (
            "a\tb\r\n\r\nc\r\n",
            ["B02"],
            {"B02": "a", "B03": "b", "C02": "", "C03": "", "D02": "c", "D03": ""},
        ),
        ("DMSO", ["A01", "H12"], {"A01": "DMSO", "H12": "DMSO"}),
        ("\t3\t4\nC\tx\ty\n", ["A01"], {"C03": "x", "C04": "y"}),
        (
            "1\t10\t100\nA\tB\tC",
            ["A01"],
            {"A01": "1", "A02": "10", "A03": "100", "B01": "A", "B02": "B", "B03": "C"},
        ),
    ],
)
def test_a_pasted_block_lands_as_in_a_spreadsheet(text, selected, values):
    assert pasted_values(text, selected, (8, 12)) == values


def test_a_block_is_pasted_as_it_was_copied_or_not_at_all():
    values = {"A01": '5" "x', "A02": "", "B01": "a\tb", "B02": "1 µM"}
    text = copied_text(values, list(values))
    assert pasted_values(text, ["A01"], (8, 12)) == values
    with pytest.raises(CellphenoError, match="2 by 2 cells would run off the plate"):
        pasted_values(text, ["H01"], (8, 12))


def test_marks_and_typed_wells_are_undone_before_earlier_labels(labelled):
    results, labels = labelled.results, labelled.labels.counts()
    before = labelled.catalog.plate(1).plate_map, results.roles(1)
    notes = results.edit_wells(1, "Concentration", {"b6": " 10  nM", "D07": "lots", "A01": "1"})
    assert notes == [
        "Not imaged: A01.",
        "Doses that are no number, and will be in no curve: lots.",
    ]
    assert labelled.catalog.plate(1).plate_map["concentration"]["B06"] == "10 nM"
    for _ in range(2):  # the second changes nothing, and is no step
        results.mark_roles([1], {"negative": ["B06"], "empty": ["D07"]})
    with pytest.raises(CellphenoError, match="results use that name"):
        results.edit_wells(1, "Well", {"B02": "x"})
    with Project.open(labelled.folder) as again:
        assert again.history.undo() == "Mark B06 as negative control, and D07 as empty"
        assert again.history.undo().startswith("Set concentration in B06, D07, A01")
        assert (again.catalog.plate(1).plate_map, again.results.roles(1)) == before
        assert again.labels.counts() == labels
