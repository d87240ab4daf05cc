import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import (
    NucleiSettings,
    calibrate,
    cytoplasm,
    match_nuclei,
    segment_cells,
    segment_nuclei,
    touching_border,
)

SPACING = (2.5, 1, 1)
# In µm. The first two touch side by side, and the next two one above the other.
CENTRES = np.array([(25, 20, 20), (25, 20, 39), (15, 62, 25), (34, 62, 26), (24, 50, 70)])


def balls(radius, spacing=SPACING):
    """Each voxel within `radius` of a centre has the number of the nearest."""
    axes = [np.arange(0, side, step) for side, step in zip((50, 85, 95), spacing, strict=True)]
    place = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    away = np.array([np.linalg.norm(place - centre, axis=-1) for centre in CENTRES])
    return (away.argmin(axis=0) + 1) * (away.min(axis=0) < radius)


def photograph(labels, photons=200, spacing=SPACING):
    light = np.array([0, 1, 0.8, 1.2, 0.7, 0.6])[labels]
    light = ndimage.gaussian_filter(light, np.divide((1.5, 0.8, 0.8), spacing)) + 0.1
    return (np.random.default_rng(0).poisson(photons * light) + 100).astype(np.uint16)


def assert_found(found, truth, overlap):
    assert len(np.unique(found)) == len(np.unique(truth))
    for number in range(1, truth.max() + 1):
        mine = found == np.bincount(found[truth == number]).argmax()
        assert (mine & (truth == number)).sum() / (mine | (truth == number)).sum() > overlap


@pytest.mark.parametrize(
    ("spacing", "photons"), [(SPACING, 200), (SPACING, 4), ((1, 1, 1), 50), ((4, 0.5, 0.6), 50)]
)
def test_touching_nuclei_are_parted_along_any_axis(spacing, photons):
    truth = balls(10, spacing)
    found = segment_nuclei(photograph(truth, photons, spacing), spacing=spacing)
    assert (found.dtype, found.max()) == (np.int32, 5)
    assert_found(found, truth, 0.75)


def test_units_scale_and_missing_values_do_not_matter():
    dna = photograph(balls(10))
    floats = dna / 7 - 3
    floats[3, 5, 80] = np.nan
    found = segment_nuclei(floats, spacing=np.multiply(SPACING, 0.3))
    assert_found(found, segment_nuclei(dna, spacing=SPACING), 0.97)


def test_settings_apply():
    truth = balls(10)
    dna = photograph(truth)
    assert segment_nuclei(dna, spacing=SPACING, splitting=0).max() == 3
    assert_found(segment_nuclei(1000 - dna, spacing=SPACING, polarity="dark"), truth, 0.75)
    empty = np.zeros_like(dna)
    assert calibrate([empty], NucleiSettings(), spacing=SPACING) == NucleiSettings()
    settings = calibrate([dna, empty], NucleiSettings(), spacing=SPACING)
    assert (settings.diameter, settings.polarity) == (pytest.approx(20, rel=0.1), "bright")
    assert_found(segment_nuclei(dna, spacing=SPACING, **dict(settings)), truth, 0.75)


@pytest.mark.parametrize("planes", [np.s_[10:11], np.s_[9:12]])
def test_a_stack_thinner_than_its_nuclei(planes):
    truth = balls(10)[planes] * (np.arange(85) < 35)[:, None]
    assert_found(segment_nuclei(photograph(truth), spacing=SPACING), truth, 0.75)


@pytest.mark.parametrize("diameter", [None, 6, 20])
def test_blank_stacks_have_no_nuclei(diameter):
    random, shape = np.random.default_rng(0), (8, 90, 90)
    blanks = [np.zeros(shape), np.ones((1, 1, 1)), random.random((2, 3, 3))]
    blanks += [random.poisson(light, shape) for light in (0.2, 100, np.linspace(500, 900, 90))]
    blanks.append(ndimage.gaussian_filter(random.normal(size=shape), (0, 0.7, 0.7)))
    assert [segment_nuclei(b, spacing=SPACING, diameter=diameter).max() for b in blanks] == [0] * 7


@pytest.mark.parametrize("stray_light", [0, np.linspace(0, 80, 95)])
def test_cells_fill_their_stain_and_keep_their_nuclei(stray_light):
    nuclei, truth = balls(7), balls(15)
    cells = segment_cells(photograph(truth) + stray_light, nuclei * 1000, spacing=SPACING)
    assert_array_equal(cells[nuclei > 0], nuclei[nuclei > 0] * 1000)
    assert_found(cells, truth, 0.75)


def test_without_a_stain_cells_reach_equally_far_along_every_axis():
    nuclei = balls(7)
    assert_found(segment_cells(None, nuclei, spacing=SPACING, reach=6), balls(12.5), 0.85)
    assert_array_equal(segment_cells(None, nuclei, spacing=SPACING, reach=0), nuclei)
    assert not segment_cells(nuclei, 0 * nuclei, spacing=SPACING).any()


def test_even_a_speck_on_a_blank_stain_gets_a_rim():
    nuclei = balls(14, (2, 0.6, 0.6))
    nuclei[3, 131, 140] = 9
    cells = segment_cells(0 * nuclei, nuclei, spacing=(2, 0.6, 0.6))
    assert np.unique(cytoplasm(cells, nuclei)).tolist() == [0, 1, 2, 3, 4, 5, 9]


def test_masks_in_3d():
    nuclei, cells = balls(7), balls(22)
    assert_array_equal(match_nuclei(cells, (6 - nuclei) * (nuclei > 0)), nuclei)
    # Cell 5 reaches the top and bottom of this part, as any flat cell may; they do not count.
    assert touching_border(cells[5:15]).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda stack: segment_nuclei(stack), "z step"),
        (lambda stack: segment_cells(None, stack), "z step"),
        (lambda stack: calibrate([stack], NucleiSettings()), "z step"),
        (lambda stack: segment_nuclei(stack, spacing=(0, 1, 1)), "three positive"),
        (lambda stack: segment_nuclei(stack[0], spacing=SPACING), "for a 2D image"),
        (lambda stack: segment_nuclei(stack[:0], spacing=SPACING), r"must be \(z, y, x\)"),
        (lambda stack: segment_cells(stack[1:], stack, spacing=SPACING), "does not fit"),
        (lambda stack: segment_cells(stack, stack[0]), "does not fit"),
    ],
)
def test_bad_input_is_explained(work, message):
    with pytest.raises(CellphenoError, match=message):
        work(np.ones((5, 6, 7), int))
