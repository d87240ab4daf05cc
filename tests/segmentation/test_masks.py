import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import ndimage

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import cytoplasm, match_nuclei, touching_border
from napari_cellpheno.segmentation.masks import fill_holes, holes

masks = arrays.arrays(np.int32, (6, 7), elements=st.sampled_from([0, 1, 2, 99_999, 2**31 - 1]))


def test_cytoplasm():
    assert cytoplasm([[7, 7, 7, 0, 2]], [[0, 7, 0, 0, 2]]).tolist() == [[7, 0, 7, 0, 0]]


def test_nuclei_take_the_cell_that_holds_most_of_them():
    cells = [[5, 5, 5, 8, 8, 8, 8, 0, 0]]
    nuclei = [[0, 1, 1, 1, 2, 0, 3, 3, 4]]
    assert match_nuclei(cells, nuclei).tolist() == [[0, 5, 5, 0, 8, 0, 8, 0, 0]]


@given(masks, masks)
def test_matching_agrees_with_a_plain_loop(cells, nuclei):
    expected = np.zeros_like(cells)
    for number in np.unique(nuclei[(nuclei > 0) & (cells > 0)]):
        hosts, counts = np.unique(cells[(nuclei == number) & (cells > 0)], return_counts=True)
        expected[(nuclei == number) & (cells == hosts[counts.argmax()])] = hosts[counts.argmax()]
    assert np.array_equal(match_nuclei(cells, nuclei), expected)


def test_touching_border():
    labels = [[0, 9, 0, 0], [4, 1, 0, 70_000], [0, 0, 2, 0]]
    assert touching_border(labels).tolist() == [2, 4, 9, 70_000]


@pytest.mark.parametrize("seed", range(5))
def test_holes_are_scipys(seed):
    mask = np.random.default_rng(seed).random((30, 30)) < 0.6
    assert np.array_equal(holes(mask, 1e6)[0] > 0, ndimage.binary_fill_holes(mask) & ~mask)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.zeros((3, 3)), "whole numbers"),
        (np.zeros((2, 2, 3, 3), int), "2D or 3D"),
        ([[-1, 0]], "Renumber"),
        ([[2**31, 0]], "Renumber"),
    ],
)
def test_refusals(labels, message):
    with pytest.raises(CellphenoError, match=message):
        touching_border(labels)


def test_only_holes_within_one_object_are_filled():
    labels = np.ones((7, 14), np.int32)
    labels[:, 11:] = 2
    labels[1:6, 1:6] = labels[2:5, 9:12] = 0
    labels[3, 3] = 3
    fill_holes(labels)
    assert np.all(labels[:, :8] == 1)
    assert not labels[2:5, 9:12].any()
