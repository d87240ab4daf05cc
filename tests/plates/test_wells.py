import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import parse_well, plate_shape, well_name


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("A01", (1, 1)),
        (" h12 ", (8, 12)),
        ("A - 1", (1, 1)),
        ("B/03", (2, 3)),
        ("Well-A003", (1, 3)),
        ("r02c11", (2, 11)),
        ("R2", (18, 2)),
        ("rowB_col2", (2, 2)),
        ("AF48", (32, 48)),
        ("aa1", (27, 1)),
        ("Aa1", (1, 1)),
        ("Hd48", (32, 48)),
        ("B03.a1", (5, 9)),
    ],
)
def test_spellings(text, position):
    assert parse_well(text) == position


@pytest.mark.parametrize("text", ["", "A", "12", "A0", "A99", "ZZ1", "DMSO", "A1B", "r0c1"])
def test_other_text_is_refused(text):
    with pytest.raises(CellphenoError, match="not a well"):
        parse_well(text)


@given(st.integers(1, 32), st.integers(1, 48), st.sampled_from(["", "-", " - ", "_", "/"]))
def test_names_parse_back(row, column, gap):
    name = well_name(row, column)
    for text in (name, name.lower(), f"{name[:-2]}{gap}{column}", f"r{row:02d}c{column:02d}"):
        assert parse_well(text) == (row, column)


@pytest.mark.parametrize(
    ("wells", "shape"),
    [([], (2, 3)), (["A12"], (8, 12)), (["I01", ""], (16, 24)), (["A01", "AA01"], (32, 48))],
)
def test_plate_shape(wells, shape):
    assert plate_shape(wells) == shape
