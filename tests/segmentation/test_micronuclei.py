"""Finding micronuclei, and their nuclei."""

import numpy as np
import pytest
from scipy import ndimage

import napari_cellpheno as cp
from benchmarks.drawn_spots import photographed
from benchmarks.micronuclei import tally
from benchmarks.outlined import field_paths

Y, X = np.mgrid[:120, :300]


def disc(y, x, radius):
    return np.hypot(Y - y, X - x) < radius


NUCLEI = 3 * disc(40, 40, 15) + 8 * disc(40, 100, 15)


def picture(light):
    return photographed(np.random.default_rng(0), ndimage.gaussian_filter(900.0 * light, 0.9))


@pytest.mark.parametrize("zoom", [1, 2.5])
def test_micronuclei_go_to_the_nearest_nucleus_and_debris_to_none(zoom):
    near, large, far = disc(40, 59, 3), disc(66, 100, 5), disc(40, 250, 3)
    pieces = [(-5, -4, 4), (5, -3, 3), (0, 6, 4), (8, 6, 2.5), (-8, 5, 2.5)]
    dead = sum(disc(90 + y, 50 + x, radius) for y, x, radius in pieces) > 0
    dna = picture((NUCLEI > 0) + 0.7 * (near | large | far) + 2.5 * dead)
    nuclei = NUCLEI + 5 * large  # a segmenter took one for a nucleus
    dna, nuclei = ndimage.zoom(dna, zoom, order=1), ndimage.zoom(nuclei, zoom, order=0)
    found = cp.find_micronuclei(dna, nuclei)
    assert found.max() == 2
    owners = cp.parent_nuclei(found, nuclei)[found]
    assert [owners[round(y * zoom), round(x * zoom)] for y, x in ((40, 59), (66, 100))] == [3, 8]
    assert np.sum(owners == 8) == pytest.approx(large.sum() * zoom**2, rel=0.35)


def test_a_stack_has_them_in_their_own_planes():
    light = np.zeros((5, *NUCLEI.shape))
    light[1:4] = NUCLEI > 0
    light[3] += disc(40, 61, 3)
    found = cp.find_micronuclei([picture(plane) for plane in light], np.stack([NUCLEI] * 5))
    assert found[:, 40, 61].tolist() == [0, 0, 0, 1, 0]


def test_no_nuclei_have_no_micronuclei():
    assert not cp.find_micronuclei(picture(disc(9, 9, 3)), 0 * NUCLEI).any()
    assert not cp.find_micronuclei(np.zeros(NUCLEI.shape), NUCLEI).any()
    with pytest.raises(cp.CellphenoError, match="does not fit"):
        cp.find_micronuclei(np.zeros((9, 9)), NUCLEI)


def test_experiments_that_were_not_learnt_from(real_data):
    counts = tally(field_paths(real_data, "mnfinder", held_out=True), own_nuclei=False)
    assert counts.f1 >= 0.8
    assert counts.rightly_given >= 0.9
