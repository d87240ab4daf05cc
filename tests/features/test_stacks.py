import mahotas
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import ndimage
from skimage.measure import regionprops
from skimage.segmentation import find_boundaries

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features import (
    FeatureSettings,
    families_for,
    feature_columns,
    feature_set,
    measure_cells,
)
from tests.features.tools import measure

SPACING = np.array([0.5, 0.2, 0.2])


def ellipsoid(axes, spacing):
    sides = (np.arange(-7.03, 7, step) / axis for axis, step in zip(axes, spacing, strict=True))
    return sum(side**2 for side in np.meshgrid(*sides, indexing="ij", sparse=True)) < 1


@pytest.fixture(scope="module")
def stack():
    """Labels that touch each other and every face, some in several pieces; and an image."""
    random = np.random.default_rng(0)
    smooth, texture = (ndimage.gaussian_filter(random.normal(size=(9, 24, 30)), s) for s in (2, 1))
    labels = np.digitize(smooth, np.quantile(smooth, [0.3, 0.6, 0.85]))
    return labels, np.interp(texture, (texture.min(), texture.max()), (0, 255)).astype(np.uint8)


@pytest.mark.parametrize("spacing", [(0.2, 0.2, 0.2), SPACING, (0.8, 0.15, 0.25)])
def test_a_sphere_whatever_the_voxels(spacing):
    row = measure("shape", ellipsoid((5, 5, 5), spacing), spacing=spacing).iloc[0]
    expected = {"Volume": 4 / 3 * np.pi * 125, "SurfaceArea": 100 * np.pi, "Extent": np.pi / 6}
    expected |= dict.fromkeys(["Sphericity", "Elongation", "Flatness", "EllipsoidFill"], 1)
    expected |= dict.fromkeys(["EquivalentDiameter", "MajorAxisLength", "MinorAxisLength"], 10)
    assert row.Extent == pytest.approx(expected.pop("Extent"), rel=0.06)
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=0.02)


def test_a_flattened_ellipsoid():
    row = measure("shape", ellipsoid((3, 4, 6), SPACING), spacing=SPACING).iloc[0]
    assert_allclose(row.filter(like="AxisLength"), [12, 8, 6], rtol=0.02)
    assert_allclose(row[["Height", "Elongation", "Flatness"]], [6, 1.5, 4 / 3], rtol=0.02)
    thomsen = 4 * np.pi * np.mean(np.array([12, 18, 24]) ** 1.6075) ** (1 / 1.6075)
    assert row.SurfaceArea == pytest.approx(thomsen, rel=0.03)


def test_places_and_intensities_match_scikit_image(stack):
    labels, image = stack
    shape, light = (measure(f, labels, image, spacing=SPACING) for f in ("shape", "intensity"))
    for region in regionprops(labels, image / 255):
        row, values = shape.loc[region.label], image[labels == region.label] / 255
        assert_allclose(row.filter(like="Center")[::-1], region.centroid)
        assert_allclose(row.filter(like="BoxMax")[::-1], region.bbox[3:])
        edge = image[find_boundaries(labels, mode="inner") & (labels == region.label)] / 255
        offset = np.subtract(region.centroid_weighted, region.centroid) * SPACING
        expected = {
            "IntegratedIntensity": values.sum(),
            "StdIntensity": values.std(),
            "IntegratedIntensityEdge": edge.sum(),
            "MassOffset": np.linalg.norm(offset),
        }
        assert light.loc[region.label, list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("distance", [1, 3])
def test_haralick_matches_mahotas(stack, distance):
    labels, image = stack
    table = measure("haralick", labels, image, spacing=(1, 1, 1), haralick_distances=[distance])
    for label, row in table.iterrows():
        values = image[labels == label].astype(int)
        grey = np.minimum((image.astype(int) - values.min()) * 16 // np.ptp(values), 15) + 1
        options = {"ignore_zeros": True, "use_x_minus_y_variance": True, "distance": distance}
        expected = mahotas.features.haralick(grey * (labels == label), **options).mean(axis=0)
        expected[5] -= 2  # mahotas keeps 0 for the outside
        assert_allclose(row, expected, rtol=1e-6)


def test_texture_steps_are_equally_long_in_z():
    layers = np.indices((6, 8, 8))[0] % 2
    whole, known = np.ones_like(layers), {"haralick_distances": [2], "haralick_levels": 2}
    # Nine of the 13 directions leave the plane: by two planes, or by one that is twice as far.
    for step, contrast in [(1, 0), (2, 9 / 13)]:
        row = measure("haralick", whole, layers, spacing=(step, 1, 1), **known).iloc[0]
        assert row.Contrast_2 == pytest.approx(contrast)


def test_slf9_of_two_cubes():
    """A hollow cube of 26 voxels and a solid one of 27, (3, 0, 4) µm apart. DNA is the latter."""
    protein, dna = np.zeros((2, 12, 7, 28))
    protein[1:4, 2:5, 1:4] = protein[7:10, 2:5, 21:24] = dna[7:10, 2:5, 21:24] = 1
    protein[2, 3, 2] = 0
    table = measure_cells(
        {"P": protein, "D": dna}, {"O": dna > -1}, families=["slf"], spacing=SPACING, dna="D"
    )

    def own(apart):
        return [apart / 2, apart / 53 / np.sqrt(2), 27 / 26]

    def from_dna(apart):
        return [apart / 2, apart / np.sqrt(2), 0]

    expected = [2, 1, 26.5 * 0.02, 0.02 / np.sqrt(2), 27 / 26, *own(5), *from_dna(5)]
    expected += [5 * 26 / 53, 53 / 27, 27 / 53, *own(4), *own(3), *from_dna(4), *from_dna(3)]
    expected += [4 * 26 / 53, -3 * 26 / 53]
    assert_allclose(table[feature_set(table, "SLF9")].iloc[0], expected, rtol=1e-5)
    assert [len(feature_set(table, name)) for name in ("SLF10", "SLF14")] == [9, 2 * 14]


def everything(labels, image, spacing=SPACING):
    images = {"A": image, "DNA": np.sqrt(image, dtype=float)}
    masks = {"Nuclei": labels * (image > 128), "Cells": labels}
    table = measure_cells(images, masks, families=families_for(3), spacing=spacing, dna="DNA")
    return table[feature_columns(table)]


@pytest.mark.parametrize("move", [lambda a: np.rot90(a, axes=(1, 2)), lambda a: a[..., ::-1]])
def test_turning_about_z_and_mirroring_change_nothing(stack, move):
    assert_allclose(everything(*map(move, stack)), everything(*stack), rtol=1e-5, atol=1e-9)


def test_lengths_follow_the_spacing(stack):
    ratio = (everything(*stack, 2 * SPACING) / everything(*stack)).iloc[0]
    names = ["Shape3D_Volume", "Shape3D_SurfaceArea", "Compartments_Offset", "Shape3D_Sphericity"]
    assert_allclose(ratio[[f"Cells_{name}" for name in names]], [8, 4, 2, 1])


@pytest.mark.parametrize("shape", [(1, 1, 1), (0, 0, 0), (1, 5, 5), (4, 1, 1)])
@pytest.mark.parametrize("label", [0, 1])
def test_degenerate_stacks_give_the_same_columns(stack, shape, label):
    table = everything(np.full(shape, label), np.full(shape, 200))
    assert list(table.columns) == list(everything(*stack).columns)
    assert not np.isinf(table).any(axis=None)


def test_default_families_are_cut_to_those_that_apply(stack):
    def table(**settings):
        return measure_cells({"A": stack[1]}, {"O": stack[0]}, spacing=SPACING, **settings)

    expected = table(families=["shape", "intensity", "correlation", "haralick"])
    assert_frame_equal(table(), expected)
    assert_frame_equal(table(**dict(FeatureSettings())), expected)


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({}, "without knowing its z step"),
        ({"spacing": 0.2}, "three positive numbers"),
        ({"spacing": (None, 1, 1)}, "three positive numbers"),
        ({"spacing": (1e-6, 0.2, 0.2)}, "all in µm"),
        ({"spacing": SPACING, "families": ["shape", "gabor"]}, "Cannot measure gabor in a 3D"),
    ],
)
def test_bad_input_is_explained(known, message):
    with pytest.raises(CellphenoError, match=message):
        measure_cells({}, {"O": [[[1]]]}, **known)
