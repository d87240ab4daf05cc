import mahotas
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage import feature, filters, morphology
from skimage.measure import regionprops

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features import FEATURE_SETS, feature_set, measure_cells
from napari_cellpheno.features.families.haralick import FEATURES
from napari_cellpheno.features.location.tiles import isodata
from tests.features.tools import disc, grid, two_level


def slf(protein, dna=None, **known):
    """Of one cell that fills the image, by the features' own names."""
    images = {"P": protein} if dna is None else {"P": protein, "D": dna}
    known |= {} if dna is None else {"dna": "D"}
    cell = np.ones(protein.shape, int)
    row = measure_cells(images, {"O": cell}, families=["slf"], **known).filter(regex="_P$").iloc[0]
    return row.rename(lambda name: name.split("_", 2)[2].removesuffix("_P"))


def assert_has(row, **expected):
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5, abs=1e-7)


@pytest.fixture
def squares():
    """Sides 5 and 10, 30.5 columns apart. The majority filter takes 4 corners from each."""
    image = np.zeros((40, 70))
    image[18:23, 8:13] = image[16:26, 36:46] = 1
    return image


def test_two_squares(squares):
    apart = np.hypot(0.5, 30.5)
    near, far = apart * 21 / 117, apart * 96 / 117
    assert_has(
        slf(squares),
        ObjectCount=2,
        EulerNumber=2,
        ObjectSizeMean=58.5,
        ObjectSizeVariance=75**2 / 2,
        ObjectSizeRatio=96 / 21,
        DistanceMean=apart / 2,
        DistanceVariance=(far - near) ** 2 / 2,
        DistanceRatio=96 / 21,
        NonObjectFluorescence=8 / 125,
    )


def test_sizes_are_in_reference_pixels(squares):
    powers = {"ObjectSizeMean": 2, "ObjectSizeVariance": 4, "DistanceMean": 1}
    powers |= {"DistanceVariance": 2, "DnaOffset": 1, "ObjectSizeRatio": 0}
    fine, coarse = (slf(squares, np.roll(squares, 3), spacing=size) for size in (None, (0.46,) * 2))
    assert_has(coarse, **{name: fine[name] * 2**power for name, power in powers.items()})


def test_dna_features(squares):
    dna = squares * (np.arange(70) > 20)
    apart = np.hypot(0.5, 30.5)
    assert_has(
        slf(squares, dna),
        DnaDistanceMean=apart / 2,
        DnaDistanceVariance=apart**2 / 2,
        DnaDistanceRatio=0,
        DnaOffset=apart * 21 / 117,
        DnaAreaRatio=96 / 117,
        DnaOverlap=96 / 117,
    )
    row = slf(squares, 0 * dna)
    assert row.isna().tolist() == [False] * 84 + [True] * 6


def test_a_ring():
    row = slf(1.0 * (disc(20, 20) & ~disc(15, 25)))
    assert_has(row, ObjectCount=1, EulerNumber=0, DistanceMean=0, DistanceRatio=0)
    assert_has(row, HullEccentricity=0, SkeletonBranching=0, EdgeDirectionDifference=0)
    assert row.HullFraction == pytest.approx(1 - (15 / 20) ** 2, rel=0.04)
    # A circle of radius r is a chain of 4√2 r pixels.
    assert row.SkeletonLength == pytest.approx(4 * np.sqrt(2) * 17.5, rel=0.12)
    assert row.SkeletonHullRatio == pytest.approx(row.SkeletonLength / (np.pi * 18**2), rel=0.06)


@pytest.mark.parametrize("diagonal", [False, True])
def test_a_cross_branches_however_it_lies(diagonal):
    y, x = grid(30)
    u, v = ((x + y) / np.sqrt(2), (x - y) / np.sqrt(2)) if diagonal else (x, y)
    row = slf(1.0 * (np.minimum(abs(u), abs(v)) < 1.6) * (np.hypot(x, y) < 25))
    assert round(row.SkeletonBranching * row.SkeletonLength, 6) in (1, 2)
    assert row.SkeletonFluorescence == pytest.approx(row.SkeletonAreaRatio)


@pytest.fixture(scope="module")
def blotches():
    """An image, and the same without the corners that the majority filter removes."""
    image = two_level(np.random.default_rng(0), (70, 90))
    return image, image * ndimage.median_filter(image > 0, 3)


def test_hull_and_skeleton_match_scikit_image(blotches):
    row, pattern = slf(blotches[0]), blotches[1]
    hull = morphology.convex_hull_image(pattern > 0)
    boundary = (hull & ~ndimage.binary_erosion(hull)).sum()
    assert row.HullFraction == pytest.approx((pattern > 0).sum() / hull.sum())
    assert row.HullShape == pytest.approx(boundary**2 / (4 * np.pi * hull.sum()), rel=0.02)
    assert row.HullEccentricity == pytest.approx(regionprops(1 * hull)[0].eccentricity, abs=0.01)
    each = []
    for piece in regionprops(ndimage.label(pattern, np.ones((3, 3)))[0], pattern):
        line, light = morphology.skeletonize(piece.image), piece.image_intensity
        ratios = line.sum() / morphology.convex_hull_image(line).sum(), line.sum() / piece.area
        each.append([line.sum(), *ratios, light[line].sum() / light.sum()])
    assert_allclose(row.filter(like="Skeleton")[:4], np.mean(each, axis=0), rtol=1e-5)


def test_edges_match_plain_filters(blotches):
    row, pattern = slf(blotches[0]), blotches[1]
    down, across = ndimage.prewitt(pattern, 0), ndimage.prewitt(pattern, 1)
    size = np.hypot(down, across)
    angle = np.arctan2(down, across)[size > 0]
    h = np.histogram(np.where(angle == -np.pi, np.pi, angle), 8)[0]
    assert_has(
        row,
        EdgeHomogeneity=np.histogram(size[size > 0], 4)[0][0] / len(angle),
        EdgeDirectionRange=h.max() / h.min(),
        EdgeDirectionLead=h.max() / np.sort(h)[-2],
        EdgeDirectionDifference=np.sum(abs(h[:4] - h[4:]) / (h[:4] + h[4:])),
    )
    smooth = filters.gaussian(pattern, np.sqrt(2))
    strong = np.hypot(ndimage.sobel(smooth, 0), ndimage.sobel(smooth, 1)).max() / 64
    edges = feature.canny(pattern, np.sqrt(2), 0.4 * strong, strong)
    assert row.EdgeFraction == pytest.approx(edges.sum() / (pattern > 0).sum(), rel=0.1)


@pytest.mark.parametrize("radius", [150, 28.3])
def test_zernike_matches_mahotas(blotches, radius):
    image, pattern = blotches
    centre = np.array(ndimage.center_of_mass(pattern))
    within = np.hypot(*(np.indices(pattern.shape) - centre[:, None, None])) <= radius
    expected = mahotas.features.zernike_moments(pattern, radius, 12, cm=centre)
    row = slf(image, spacing=34.5 / radius).filter(like="Zernike")
    assert_allclose(row, expected * pattern[within].sum() / pattern.sum(), atol=1e-6)


def test_texture_matches_mahotas(blotches):
    image, pattern = blotches
    grey = np.minimum(256 * pattern / pattern.max(), 255).astype(int)
    ranks = np.unique(grey, return_inverse=True)[1]
    each = mahotas.features.haralick(ranks, ignore_zeros=True, use_x_minus_y_variance=True)
    each[:, 5] -= 2  # mahotas keeps 0 for the outside, and so counts levels from 1
    each[:, 6] += (each[:, 5] - each[:, 7]) ** 2
    row = slf(image, spacing=1.15)
    assert_allclose(row[[f"Texture{name}" for name in FEATURES]], each.mean(axis=0), rtol=1e-6)


def test_texture_is_read_at_one_resolution():
    coarse = np.pad(np.random.default_rng(0).integers(200, 204, (6, 8)), 4).astype(float)
    fine = np.kron(coarse, np.ones((5, 5)))
    fine[:, :12] = 90 * (np.arange(12) % 3 == 0)  # stray light, so that all the block is kept
    # Five-pixel squares of random brightness are independent once shrunken, and smooth before.
    assert abs(slf(fine, spacing=0.23).TextureCorrelation) < 0.3
    assert slf(fine, spacing=1.15).TextureCorrelation > 0.7


@np.errstate(invalid="ignore")
def test_threshold_is_one_of_scikit_images():
    random = np.random.default_rng(0)
    counts = np.array([np.bincount(random.integers(0, n, 300) ** 2, None, 256) for n in (5, 9, 16)])
    for threshold, histogram in zip(isodata(counts), counts, strict=True):
        values = np.repeat(np.arange(256), histogram)
        assert threshold in filters.threshold_isodata(values[values > 0], return_all=True)


def test_named_sets(squares):
    images = {"My_GFP": squares, "DNA": squares, "RFP": squares}
    table = measure_cells(images, {"Cells": squares > 0}, families=["slf"], dna="DNA")
    sizes = {name: len(set(members.split())) for name, members in FEATURE_SETS.items()}
    assert list(sizes.values()) == [84, 90, 32, 31, 28, 9, 14]
    assert len(feature_set(table, "SLF8")) == 3 * 32
    slf13 = feature_set(table, "slf13")
    assert slf13[:3] == [
        "Cells_SLF_ObjectSizeMean_My_GFP",
        "Cells_SLF_TextureEntropy_My_GFP",
        "Cells_SLF_DnaOverlap_My_GFP",
    ]
    assert (len(slf13), sum("Texture" in name for name in slf13)) == (2 * 31, 2 * 9)
    with pytest.raises(CellphenoError, match="3D stacks, the slf family, and a DNA channel"):
        feature_set(table, "SLF10")
    with pytest.raises(CellphenoError, match="no feature set 'SLF99'"):
        feature_set(table, "SLF99")
