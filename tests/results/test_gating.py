import numpy as np
import pytest
from matplotlib.path import Path

from napari_cellpheno import CellphenoError
from napari_cellpheno.results import Region, Threshold
from napari_cellpheno.results.feature_names import find_feature, search_features
from napari_cellpheno.results.figures.cells import Axis, Group, histogram

FEATURES = [
    "Cells_AreaShape_Area",
    "Nuclei_Haralick_Entropy_3_pH3",
    "Nuclei_Intensity_MaxIntensity_pH3",
    "Nuclei_Intensity_MeanIntensity_pH3",
    "Nuclei_Intensity_IntegratedIntensity_DNA",
    "Nuclei_AreaShape_FormFactor",
    "my score",
]


@pytest.mark.parametrize(
    ("text", "inside", "shown"),
    [
        ("a > 0.2", [0.3], "a > 0.2"),
        ("a>=0.2", [0.2, 0.3], "a ≥ 0.2"),
        ("0.2 > a", [0.1], "a < 0.2"),
        ("0.1 < a ≤ 3e-1", [0.2, 0.3], "a > 0.1 and ≤ 0.3"),
        ("0.3 > a >= 0.1", [0.1, 0.2], "a ≥ 0.1 and < 0.3"),
    ],
)
def test_a_comparison_means_what_it_says(text, inside, shown):
    values = np.float32([0.1, 0.2, 0.3, np.nan])
    threshold = Threshold.parse(text)
    assert values[threshold.holds({"a": values})].tolist() == np.float32(inside).tolist()
    assert str(threshold) == shown


@pytest.mark.parametrize(
    "text", ["a", "a > b", "a > 1,5", "1 < a > 2", "2 < a < 1", "a > nan", "a < 1 < 2", "a = 1"]
)
def test_an_unclear_comparison_is_refused(text):
    with pytest.raises(CellphenoError):
        Threshold.parse(text)


@pytest.mark.parametrize("log", [False, True])
def test_a_region_agrees_with_matplotlib(log):
    rng = np.random.default_rng(0)
    corners, points = rng.uniform(-1, 1, (9, 2)), rng.uniform(-1, 1, (3000, 2))
    scale = (lambda values: 10**values) if log else (lambda values: values)
    region = Region("a", "b", tuple(scale(corners)), log, log)
    found = region.holds(dict(zip("ab", scale(points).T, strict=True)))
    assert (found == Path(corners).contains_points(points)).all()
    assert 0 < found.mean() < 1


def test_features_are_found_by_everyday_words_but_never_guessed():
    assert search_features(FEATURES, "pH3 brightness") == [FEATURES[3], FEATURES[2]]
    assert search_features(FEATURES, "textur") == [FEATURES[1]]
    for words, at in {
        "cell size": 0,
        "DNA content": 4,
        "nucleus roundness": 5,
        "My Score": 6,
    }.items():
        assert find_feature(FEATURES, words) == FEATURES[at]
    assert find_feature(FEATURES, "nuclear intensity of ph3") == FEATURES[3]
    with pytest.raises(CellphenoError, match='several features: "nuclear intensity of pH3", '):
        find_feature(FEATURES, "pH3")
    with pytest.raises(CellphenoError, match="no feature"):
        find_feature(FEATURES, "nuclear intensity of pH")


def test_a_histogram_counts_as_numpy_does_and_is_not_squashed_by_an_outlier():
    rng = np.random.default_rng(0)
    values = np.float32([*rng.normal(10, 1, 2000), 1e6, np.nan])
    codes = (np.arange(len(values)) % 2).astype(np.uint8)
    axis = Axis.around("a", values, False, "a")
    assert 12 < axis.high < 20
    table = histogram(values, codes, [Group("even", "red"), Group("odd", "blue")], axis).data
    odd = table[table["Group"] == "odd"]
    expected = np.histogram(values[1:-1:2], [*odd["From"], odd["To"].iloc[-1]])[0]
    assert odd["Cells"].tolist() == expected.tolist()
