import numpy as np
import pandas as pd
import pytest
from cp_measure.core.measureobjectintensity import get_intensity
from hypothesis import given
from numpy.testing import assert_allclose

from napari_cellpheno.features import measure_cells
from tests.features.tools import measure, small_masks


def cellprofiler_median(values):
    return np.interp(len(values) / 2, np.arange(len(values)), np.sort(values))


def test_agrees_with_cp_measure(labels, image):
    table, expected = measure("intensity", labels, image), get_intensity(labels, image / 65535)
    for name in table.columns.drop("MADIntensity"):
        assert_allclose(table[name], expected[f"Intensity_{name}"], 1e-9, 1e-12, err_msg=name)


@given(small_masks)
def test_median_and_its_deviation_with_negative_values_and_ties(mask):
    image = np.random.default_rng(0).integers(-9, 9, mask.shape).astype(float)
    for label, row in measure("intensity", mask, image).iterrows():
        values = image[mask == label]
        median = cellprofiler_median(values)
        assert row.MedianIntensity == median
        assert row.MADIntensity == cellprofiler_median(abs(values - median))


def test_cellprofiler_interpolates_the_deviation_where_cp_measure_does_not(real_data):
    """A plain median of an odd count of whole deviations is whole. CellProfiler's need not be."""
    real = pd.read_csv(real_data / "cellprofiler" / "ht29-csv" / "Nuclei.csv")
    halves = (real.filter(regex="(Median|MAD)Intensity_DNA") * 510).round() % 2 == 1
    odd = halves[(real.AreaShape_Area % 2 == 1) & ~halves.Intensity_MedianIntensity_DNA]
    assert odd.Intensity_MADIntensity_DNA.any()
    row = measure("intensity", [[1] * 5], [[0.0, 2, 3, 3, 9]]).loc[1]
    assert (row.MedianIntensity, row.MADIntensity) == (3, 2)


@pytest.mark.parametrize(
    ("dtype", "mean"),
    [("u1", 51 / 255), (">u2", 51 / 65535), ("i2", 51 / 32767), ("f2", 51), (bool, 1)],
)
def test_integers_are_fractions_of_their_types_maximum(dtype, mean):
    row = measure("intensity", [[1, 1]], np.full((1, 2), 51).astype(dtype)).loc[1]
    assert row.MeanIntensity == pytest.approx(mean)
    assert row.StdIntensity == 0


def test_what_is_undefined_is_nan():
    """An object that fills the field has no edge, and a black one no centre of mass."""
    row = measure("intensity", np.ones((3, 3), int), np.zeros((3, 3))).loc[1]
    assert set(row.index[row.isna()]) == {"MassDisplacement", *row.filter(like="Edge").index}


def test_correlation(labels, image):
    images = {"A": image, "B": image[::-1] + 1e6, "Flat": np.full(image.shape, 0.1)}
    table = measure_cells(images, {"O": labels}, families=["correlation"])
    assert table.filter(like="Flat").shape[1] == 2
    assert table.filter(like="Flat").isna().all(axis=None)
    for label in np.flatnonzero(np.bincount(labels.ravel()) > 3)[1:]:
        expected = np.corrcoef(image[labels == label], images["B"][labels == label])[0, 1]
        assert table.O_Correlation_Correlation_A_B[label] == pytest.approx(expected)


SPREADS = {
    "normal": lambda random, n: random.normal(size=n),
    "ties": lambda random, n: random.integers(0, 4, n),
    "two modes": lambda random, n: random.normal(size=n) + 1000 * (np.arange(n) % 2),
    "long tails": lambda random, n: random.standard_cauchy(n),
    "hot pixel": lambda random, n: random.random(n) + 1e9 * (np.arange(n) == 0),
    "skewed": lambda random, n: random.exponential(size=n) ** 4,
    "flat": lambda random, n: np.full(n, 3),
}


@pytest.mark.parametrize("spread", SPREADS)
def test_quartiles_and_median_deviation_are_those_of_a_full_sort(spread):
    random = np.random.default_rng(0)
    sizes = [*range(1, 40), *random.integers(40, 3000, 60), 40_000]
    objects = [SPREADS[spread](random, size).astype(np.float32) for size in sizes]
    labels = np.repeat(np.arange(len(sizes)) + 1, sizes)
    table = measure_cells(
        {"A": np.concatenate(objects)[None]}, {"O": labels[None]}, families=["intensity"]
    )

    def read(values, quantile):
        return np.interp(quantile * len(values), np.arange(len(values)), np.sort(values))

    names = ["LowerQuartile", "Median", "UpperQuartile", "MAD"]
    found = table[[f"O_Intensity_{name}Intensity_A" for name in names]].to_numpy()
    for row, pixels in zip(found, objects, strict=True):
        quartiles = [read(pixels, quantile) for quantile in (0.25, 0.5, 0.75)]
        deviation = read(np.abs(pixels.astype(float) - quartiles[1]), 0.5)
        assert_allclose(row, [*quartiles, deviation], rtol=1e-9, atol=1e-12)
