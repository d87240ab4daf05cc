import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage import io

from benchmarks.segmentation import annotated, matches, ours, whole_fraction
from napari_cellpheno.segmentation import propose_channels, segment_nuclei


@pytest.mark.parametrize(
    ("name", "cells", "least"),
    [
        ("dsb2018", False, 0.9),
        ("dsb2018-more/histology", False, 0.79),
        ("aitslab", False, 0.885),
        ("aitslab", True, 0.84),
        ("bbbc039", False, 0.94),
        ("mnfinder", False, 0.915),
    ],
)
def test_f1(real_data, name, cells, least):
    fields = annotated(real_data, name, cells=cells)
    loose, _, objects = sum(matches(ours(*images), truth) for images, truth in fields)
    assert loose / objects >= least


def test_inverted_images_score_as_well(real_data):
    fields = annotated(real_data, "dsb2018")[::4]
    plain, inverted = (
        sum(matches(segment_nuclei(change(dna)), truth) for [dna], truth in fields)
        for change in (np.asarray, np.invert)
    )
    assert inverted[0] / inverted[2] > plain[0] / plain[2] - 0.03


def test_points_on_a_blood_smear_land_on_cells(real_data):
    folder, hits = real_data / "phenotypes" / "chula-rbc", []
    for name, points in list(pd.read_csv(folder / "labels.csv").groupby("image"))[::4]:
        hits += list(ours(io.imread(folder / "images" / name))[points.y, points.x] > 0)
    assert np.mean(hits) >= 0.93


@pytest.mark.parametrize("phenotype", ["Elongated", "Metaphase", "Prometaphase", "Large"])
def test_odd_nuclei_stay_whole(real_data, phenotype):
    data = np.load(real_data / "phenotypes" / "mitocheck.npz")
    chosen = np.flatnonzero(data["phenotype"] == phenotype)[1::2][:30]
    assert whole_fraction(data["images"][chosen], data["masks"][chosen]) >= 0.9


@pytest.mark.parametrize(
    ("folder", "files", "expected"),
    [
        ("bbbc013", ["Channel1-01-*", "Channel2-01-*"], (1, 0)),
        ("bbbc013", ["Channel1-12-*", "Channel2-12-*"], (1, 0)),  # channel 1 is nuclear here
        ("cellomics-ht29", ["*d1.tif", "*d2.tif", "*d0.tif"], (2, 1)),
    ],
)
def test_channels_by_content(real_data, folder, files, expected):
    paths = (next((real_data / "plates" / folder).glob(name)) for name in files)
    sample = {str(i): tifffile.imread(path) for i, path in enumerate(paths)}
    assert propose_channels([sample], list(sample)) == tuple(map(str, expected))
