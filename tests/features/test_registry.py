"""The registry of families, and the columns that they declare."""

import re

import numpy as np
import pytest

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features import (
    FeatureSettings,
    declared_columns,
    families_for,
    measure_cells,
)
from napari_cellpheno.features.registry import FAMILIES

CHANNELS = ("DNA", "A", "A {b}")
EVERY_FAMILY = [(ndim, family) for ndim in (2, 3) for family in families_for(ndim)]


def two_cells(ndim):
    """Images and masks in which every feature is measured on speckled pixels."""
    shape = (8, 40, 72)[-ndim:]
    random = np.random.default_rng(0)
    cells = np.zeros(shape, int)
    cells[..., 2:38, 2:36], cells[..., 2:38, 36:70] = 1, 2
    nuclei = np.zeros(shape, int)
    nuclei[..., 10:24, 8:26], nuclei[..., 14:30, 44:60] = 1, 2
    images = {name: random.random(shape) * (cells > 0) for name in CHANNELS}
    return images, {"Nuclei": nuclei, "Cells": cells}


def measured(images, masks, settings):
    spacing = (1, 0.5, 0.5) if masks["Cells"].ndim == 3 else None
    return measure_cells(images, masks, spacing=spacing, dna="DNA", **dict(settings))


@pytest.mark.parametrize(("ndim", "family"), EVERY_FAMILY)
def test_declared_columns_are_those_measured(ndim, family):
    images, masks = two_cells(ndim)
    settings = FeatureSettings(families=[family], haralick_distances=[2, 1], pattern_channels=[2])
    names = [c.name for c in declared_columns(images, masks, settings, ndim=ndim, dna="DNA")]
    assert names == list(measured(images, masks, settings).columns)
    assert {name.split("_")[1] for name in names} <= set(FAMILIES[family].prefixes)


@pytest.mark.parametrize(("ndim", "family"), EVERY_FAMILY)
def test_a_column_changes_only_with_the_channels_that_it_declares(ndim, family):
    images, masks = two_cells(ndim)
    settings = FeatureSettings(families=[family])
    columns = declared_columns(images, masks, settings, ndim=ndim, dna="DNA")
    before = measured(images, masks, settings)
    for channel, image in images.items():
        after = measured(images | {channel: np.flip(image) ** 3}, masks, settings)
        same = np.isclose(before, after, rtol=1e-4, atol=1e-6, equal_nan=True).all(axis=0)
        reads = np.array([channel in column.channels for column in columns])
        assert same[~reads].all()
        assert reads.any() == (not same.all())


def test_the_order_of_columns():
    settings = FeatureSettings(families=["wavelet", "neighbours", "slf", "shape"])
    columns = declared_columns(["DNA", "GFP"], ["Cells", "Nuclei"], settings, dna="DNA")
    groups = dict.fromkeys((*column.name.split("_")[:2], *column.channels) for column in columns)
    assert [" ".join(group) for group in groups] == [
        "Cells AreaShape",
        "Cells SLF DNA",
        "Cells Wavelet DNA",
        "Cells SLF GFP",
        "Cells Wavelet GFP",
        "Cells SLF GFP DNA",
        "Cells Neighbours",
        "Nuclei AreaShape",
        "Cells Compartments",
    ]


@pytest.mark.parametrize(
    ("channels", "masks", "ndim", "dna", "settings", "message"),
    [
        (["A"], [], 2, None, {}, "no mask"),
        (["A"], ["O"], 3, None, {"families": ["zernike"]}, "zernike in a 3D stack"),
        (["A"], ["O"], 2, "DAPI", {}, "no DNA channel"),
        (["A"], ["O"], 2, None, {"pattern_channels": [2]}, "no channel 2"),
        (["a_b", "c", "a", "b_c"], ["O"], 2, None, {}, "both be named"),
    ],
)
def test_declaring_refuses_what_measuring_does(channels, masks, ndim, dna, settings, message):
    with pytest.raises(CellphenoError, match=message) as declaring:
        declared_columns(channels, masks, FeatureSettings(**settings), ndim=ndim, dna=dna)
    pixel = np.ones((1,) * ndim, int)
    arrays = dict.fromkeys(channels, pixel), dict.fromkeys(masks, pixel)
    with pytest.raises(CellphenoError, match=re.escape(str(declaring.value))):
        measure_cells(*arrays, spacing=(1,) * ndim, dna=dna, **settings)


def test_only_images_and_stacks_have_columns():
    with pytest.raises(CellphenoError, match="2D or 3D"):
        declared_columns(["A"], ["O"], ndim=4)


def test_the_settings_offer_the_registered_families_first():
    first = FeatureSettings.declared()[0]
    assert (first.name, first.choices) == ("families", tuple(FAMILIES))
