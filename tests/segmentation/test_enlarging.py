import numpy as np
import pytest
from skimage.measure import label

from napari_cellpheno.segmentation import segment_nuclei
from napari_cellpheno.segmentation.enlarging import enlarge
from napari_cellpheno.segmentation.filters2d import blur, resize

Y, X = np.mgrid[-60:60, -60:60] + 0.5
RADIUS, ANGLE = np.hypot(Y, X), np.arctan2(Y, X)
SCALLOPED = 30 + 1.2 * np.cos(24 * ANGLE) > RADIUS
DISC = RADIUS < 30


def enlarged(mask, guide=None):
    margin = resize(mask.astype(np.float32), (30, 30)) - np.float32(0.5)
    guide = None if guide is None else guide.astype(np.float32)
    return enlarge(7 * (margin > 0).astype(np.int32), margin, mask.shape, guide)


@pytest.mark.parametrize("image", [SCALLOPED, ~SCALLOPED], ids=["bright", "dark"])
def test_a_guide_brings_back_detail_finer_than_the_coarse_grid(image):
    plain, guided = enlarged(DISC), enlarged(DISC, image)
    assert np.unique(guided).tolist() == [0, 7]
    assert np.sum((guided > 0) != SCALLOPED) < 0.5 * np.sum((plain > 0) != SCALLOPED)


@pytest.mark.parametrize("seed", range(5))
def test_noise_leaves_an_outline_in_one_piece_without_holes(seed):
    image = DISC + np.random.default_rng(seed).normal(0, 0.3, DISC.shape)
    found = enlarged(DISC, image) > 0
    assert label(found).max() == label(~found).max() == 1
    assert np.mean(found != DISC) < 0.005


def test_a_dark_spot_near_the_edge_stays_inside():
    nucleolus = np.hypot(Y, X - 21) < 3
    assert enlarged(DISC, DISC & ~nucleolus)[nucleolus].all()


def test_a_guide_without_edges_changes_nothing():
    assert np.array_equal(enlarged(DISC, np.full(DISC.shape, 0.4)), enlarged(DISC))


def test_a_large_nucleus_keeps_its_blebs():
    found = segment_nuclei(blur(SCALLOPED.astype(np.float32), 0.7), diameter=60) > 0
    rim = np.abs(RADIUS - 30) < 1
    crests, troughs = rim & (np.cos(24 * ANGLE) > 0.8), rim & (np.cos(24 * ANGLE) < -0.8)
    assert found[crests].mean() - found[troughs].mean() > 0.4
