import numpy as np
import pytest
from skimage.segmentation import expand_labels

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import Corrections

Y, X = np.mgrid[:90, :160]


def disc(x, y, radius=8):
    return np.hypot(X - x, Y - y) <= radius


def ring(x, y, radius):
    angles = np.linspace(0, 2 * np.pi, 30)
    return np.c_[x + radius * np.cos(angles), y + radius * np.sin(angles)]


def grow(box, nuclei):
    return expand_labels(nuclei, 14)


NUCLEI = 3 * disc(30, 30) + 7 * disc(60, 30)
CELLS = expand_labels(NUCLEI, 14)
MISSED = disc(120, 60)
DNA = 100 + 80 * (NUCLEI > 0) + 20 * MISSED + np.random.default_rng(0).normal(0, 3, X.shape)


@pytest.fixture
def field():
    return Corrections({"Nuclei": NUCLEI, "Cells": CELLS}, DNA, grow)


def paint(field, *strokes):
    for name, region, number in strokes:
        field.paint(name, np.flatnonzero(region), number)
    field.settle()
    return agreeing(field)


def agreeing(field):
    cells, nuclei = field.masks["Cells"], field.masks["Nuclei"]
    np.testing.assert_array_equal(cells[nuclei > 0], nuclei[nuclei > 0])
    assert not field.without_nucleus()
    return cells, nuclei


@pytest.mark.parametrize("name", ["Nuclei", "Cells"])
@pytest.mark.parametrize("missed", [False, disc(30, 37, 1)])
def test_erasing_either_mask_deletes_the_cell_even_if_a_crumb_is_left(field, name, missed):
    cells, _ = paint(field, (name, (CELLS == 3) & ~np.asarray(missed), 0))
    np.testing.assert_array_equal(cells, CELLS * (CELLS == 7))


@pytest.mark.parametrize("number", [1, 3, 99])
def test_a_nucleus_painted_on_free_ground_gets_a_cell_whatever_its_number(field, number):
    cells, _ = paint(field, ("Nuclei", MISSED, number))
    np.testing.assert_array_equal(cells == cells[60, 120], expand_labels(MISSED, 14))
    np.testing.assert_array_equal(cells[:, :95], CELLS[:, :95])


def test_a_nucleus_painted_in_a_cell_shares_it_only_under_its_number(field):
    cells, _ = paint(field, ("Nuclei", disc(30, 46, 4), 99))
    assert (cells[30, 30], field.count()) == (3, 3)
    assert cells[50, 30] == cells[56, 30] == cells[46, 30] != 3
    field.undo(), field.undo()
    cells, nuclei = paint(field, ("Nuclei", disc(30, 46, 4), 3))
    np.testing.assert_array_equal(cells, CELLS)
    assert nuclei[46, 30] == 3


@pytest.mark.parametrize("name", ["Nuclei", "Cells"])
@pytest.mark.parametrize(
    ("stroke", "number"), [(X == 30, 0), (X == Y, 0), (abs(X - 30) < 2, 0), (X < 30, 99)]
)
def test_a_painted_cut_splits(field, name, stroke, number):
    cells, nuclei = paint(field, (name, stroke & (field.masks[name] == 3), number))
    assert field.count() == 3
    assert 0 != cells[30, 12] == nuclei[30, 25] != nuclei[30, 35] == cells[30, 42] != 0
    np.testing.assert_array_equal(cells == 7, CELLS == 7)


def test_cytoplasm_that_is_cut_off_goes(field):
    cells, _ = paint(field, ("Cells", X == 15, 0))
    np.testing.assert_array_equal(cells, CELLS * (X > 15))


@pytest.mark.parametrize(
    "strokes",
    [
        [("Cells", CELLS == 7, 3)],
        [("Nuclei", NUCLEI == 7, 3), ("Nuclei", (abs(Y - 30) < 3) & (abs(X - 45) < 12), 3)],
    ],
)
def test_painting_two_cells_together_merges_them(field, strokes):
    cells, _ = paint(field, *strokes)
    np.testing.assert_array_equal(cells > 0, CELLS > 0)
    assert field.count() == 1


@pytest.mark.parametrize(
    "strokes",
    [
        [("Nuclei", NUCLEI == 7, 0), ("Nuclei", disc(62, 30), 3)],
        [("Nuclei", disc(68, 30, 2), 1)],
        [("Cells", disc(51, 30, 2), 3)],
    ],
)
def test_redrawing_or_grazing_a_nucleus_keeps_its_cell(field, strokes):
    cells, _ = paint(field, *strokes)
    assert (field.count(), cells[30, 30], cells[30, 60], cells[30, 78]) == (2, 3, 7, 7)


def test_a_cell_painted_without_a_nucleus_is_kept_and_counted_as_such(field):
    field.paint("Cells", np.flatnonzero(disc(120, 60, 20)), 3)
    field.settle()
    assert (field.count(), field.without_nucleus()) == (3, 1)
    field.add((120, 60))
    cells, _ = agreeing(field)
    np.testing.assert_array_equal(cells == cells[60, 120], disc(120, 60, 20))


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize("points", [(123, 58), ring(120, 60, 7.6)])
def test_a_click_or_an_outline_adds_a_cell(points, dark):
    field = Corrections({"Nuclei": NUCLEI, "Cells": CELLS}, -DNA if dark else DNA, grow, dark=dark)
    field.add(points)
    cells, nuclei = agreeing(field)
    added = nuclei == nuclei[60, 120]
    assert (added & MISSED).sum() / (added | MISSED).sum() > 0.85
    assert cells[60, 138] == cells[60, 120]


def test_an_outline_replaces_the_nucleus_that_it_covers(field):
    field.add(ring(31, 30, 7))
    cells, nuclei = agreeing(field)
    np.testing.assert_array_equal(cells, CELLS)
    assert nuclei[30, 22] == 0


@pytest.mark.parametrize("line", [[(30, -9), (30, 70)], [(30, 19), (30, 41)], [(30, 27), (30, 33)]])
def test_a_line_splits_however_long_and_merging_reverses_it(field, line):
    field.split(line)
    cells, _ = agreeing(field)
    assert len({0, cells[30, 12], cells[30, 42], cells[30, 60]}) == 4
    np.testing.assert_array_equal(cells > 0, CELLS > 0)
    field.merge([(25, 30), (35, 30)])
    assert not field.is_changed


def test_a_line_between_two_nuclei_of_a_cell_becomes_the_border(field):
    field.merge([(30, 30), (60, 30)])
    field.split([(41, 25), (41, 35)])
    cells, _ = agreeing(field)
    assert cells[20, 40] == cells[30, 30] != cells[30, 60] == cells[20, 42]


@pytest.mark.parametrize(
    ("action", "points", "reason"),
    [
        ("delete", (120, 10), "no cell there"),
        ("delete", (-4, 10), "outside the field"),
        ("delete", (1, 2, 3), r"\(x, y\)"),
        ("add", (120, 15), "Nothing stands out"),
        ("add", (30, 30), "outlined already"),
        ("add", [(100, 5), (130, 5)], "encloses too little"),
        ("split", [(100, 5), (130, 5)], "crosses no cell"),
        ("split", [(14, 0), (14, 80)], "needs a nucleus"),
        ("merge", [(30, 30), (120, 60)], "Nothing was merged"),
    ],
)
def test_a_gesture_that_does_nothing_says_why(field, action, points, reason):
    with pytest.raises(CellphenoError, match=reason):
        getattr(field, action)(points)
    assert field.undo() is None


def test_cells_without_nuclei_are_corrected_alike():
    field = Corrections({"Cells": NUCLEI}, DNA, grow)
    field.add((120, 60))
    field.split([(30, 10), (30, 50)])
    field.paint("Cells", np.flatnonzero(X == 60), 0)
    field.settle()
    assert (list(field.masks), field.count()) == (["Cells"], 5)


def test_gestures_reach_through_a_stack():
    depth = np.array([0, 0, 1, 1, 1, 0, 0])[:, None, None]
    masks = {"Nuclei": NUCLEI * depth, "Cells": CELLS * depth}
    field = Corrections(masks, (DNA - 100) * depth, lambda box, own: own, spacing=(4, 1, 1))
    field.split([(30, 10, 3), (30, 50, 3)])
    field.delete((60, 30, 2))
    for points in ((120, 60, 3), np.c_[ring(120, 60, 8), [3] * 30]):
        field.add(points)
        cells, _ = agreeing(field)
        assert [len(np.unique(plane)) - 1 for plane in cells] == [0, 0, 3, 3, 3, 0, 0]
        field.undo()


@pytest.mark.parametrize("seed", range(12))
def test_any_actions_leave_masks_that_agree_and_can_be_undone_and_redone(field, seed):
    rng = np.random.default_rng(seed)
    states = [field.masks]
    for _ in range(12):
        a, b = rng.integers((10, 10), (80, 50), (2, 2))
        name, number = rng.choice(["Nuclei", "Cells"]), rng.choice([0, 0, 3, 7, 20])
        action, *arguments = [
            (field.paint, name, np.flatnonzero(disc(*a, rng.integers(1, 12))), number),
            (field.add, ring(*a, 6)),
            (field.split, [a, b]),
            (field.merge, [a, b]),
            (field.delete, a),
        ][rng.choice(5, p=[0.5, 0.15, 0.15, 0.15, 0.05])]
        try:
            action(*arguments)
        except CellphenoError:
            continue
        states.append(field.masks)
        if action != field.paint:
            cells, nuclei = field.masks["Cells"], field.masks["Nuclei"]
            np.testing.assert_array_equal(cells[nuclei > 0], nuclei[nuclei > 0])
    for move, expected in ((field.undo, states[-2::-1]), (field.redo, states[1:])):
        for state in expected:
            assert move()
            np.testing.assert_equal(field.masks, state)
        assert move() is None
