"""The fragments that clumps are cut into, and the network that joins them again."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from skimage import draw

from napari_cellpheno.segmentation import segment_nuclei
from napari_cellpheno.segmentation.filters2d import as_grey
from napari_cellpheno.segmentation.nuclei import declump
from napari_cellpheno.segmentation.nuclei.fragments import Fragments, describe
from napari_cellpheno.segmentation.nuclei.split_classifier import log_odds, trained
from napari_cellpheno.segmentation.nuclei.split_features import boundary_features
from napari_cellpheno.segmentation.nuclei.threshold import find_foreground
from scripts import train_seams
from tests.segmentation.fields import field
from tests.segmentation.test_nuclei import discs, photographed


def summit(framed, y, x):
    rises = (framed[y - 1 : y + 2, x - 1 : x + 2] - framed[y, x]) * np.float32(
        [[0.7071, 1, 0.7071], [1, 1, 1], [0.7071, 1, 0.7071]]
    )
    v, u = np.unravel_index(rises.argmax(), (3, 3))
    return summit(framed, y + v - 1, x + u - 1) if rises.max() > 0 else (y, x)


@given(arrays.arrays(np.uint8, arrays.array_shapes(min_dims=2, max_dims=2, max_side=9)))
def test_each_pixel_goes_with_its_summit(heights):
    framed = np.pad(heights, 1).astype(np.float32)
    labels, count = declump._hills(framed)
    found = {(labels[y, x], summit(framed, y + 1, x + 1)) for y, x in np.argwhere(heights)}
    assert sorted(label for label, _ in found) == list(range(1, count + 1))
    assert len({top for _, top in found}) == count
    assert not labels[heights == 0].any()


def test_the_network_by_hand():
    layers = [np.float32([[1, -1], [2, 0], [0, 1]]), np.float32([[1], [10], [-4]])]
    assert log_odds(layers, np.float32([[3, 1], [-2, 0]])).tolist() == [1, 26]


def first_features(image):
    seen = []

    def score(*boundaries):
        seen.append(boundary_features(found, 24, *boundaries))
        return np.ones(len(seen[-1]))

    found = find_foreground(*as_grey(image), 24, 1, hollow=False)
    declump.split_clumps(found, 24, score)
    return seen[0]


@pytest.mark.parametrize("change", [np.rot90, np.flipud, np.transpose, lambda a: 900 * a + 40])
def test_a_boundary_looks_the_same_turned_mirrored_or_brighter(change):
    shapes = np.maximum(discs((96, 96), (40, 36), radius=13), discs((96, 96), (47, 56), radius=10))
    image = photographed(shapes * np.linspace(0.8, 1.2, 96)[:, None], 0.005)
    [plain], [changed] = first_features(image), first_features(change(image))
    assert np.mean(abs(plain - changed) > 0.1) < 0.02


def test_many_boundaries_are_judged_in_batches_alike(monkeypatch):
    image, _ = field(18, 150)
    whole = segment_nuclei(image)
    monkeypatch.setattr(declump, "_BATCH", 7)
    assert np.array_equal(segment_nuclei(image), whole)


def bean():
    return discs((60, 60), (30, 30), radius=16) * (1 - discs((60, 60), (17, 30), radius=6))


def budded():
    return np.maximum(discs((60, 60), (30, 26), radius=13), discs((60, 60), (30, 41), radius=6))


def trefoil():
    return discs((60, 60), (23, 30), (34, 23), (34, 37), radius=9)


def tripolar():
    arms = np.zeros((60, 60))
    for angle in (0, 2.1, 4.2):
        middle = 30 + 7 * np.cos(angle), 30 + 7 * np.sin(angle)
        arms[draw.ellipse(*middle, 9, 4, rotation=angle)] = 2.2
    return arms


def dying():
    fragments = discs((60, 60), (25, 26), (35, 27), (30, 36), radius=3.5)
    return discs((60, 60), (30, 30), radius=12) * 0.9 + 1.5 * fragments


@pytest.mark.parametrize("shape", [bean, budded, trefoil, tripolar, dying])
def test_a_phenotype_among_round_nuclei_is_one_cell(shape):
    shapes = discs((200, 240), *((y, x) for y in (30, 170) for x in range(30, 240, 45)), radius=12)
    shapes[70:130, 90:150] = shape()
    found = segment_nuclei(photographed(shapes))[70:130, 90:150]
    assert len(np.unique(found)) == 2
    assert np.mean(found[shape() > 0] > 0) > 0.85


def test_training_answers_by_hand():
    labels = np.int32([[1, 1, 2, 2, 3, 3, 4, 4, 5, 5]])
    truth = np.int32([[1, 1, 1, 1, 2, 2, 0, 0, -1, 3]])
    flat = np.ones(labels.shape, np.float32)
    fragments = Fragments(labels, np.arange(6), describe(labels, 5, flat, flat, flat, flat))
    apart, weights = train_seams.answers(
        truth, 1, fragments, np.int32([[1, 2, 3, 4], [2, 3, 4, 5]])
    )
    assert apart.tolist()[:3] == [False, True, True]
    assert weights.tolist() == [train_seams.FALSE_CUT, 1, 1, 0]


def test_training_learns_and_the_stored_network_suits_the_features():
    outlined = [field(seed=5)]
    batches, unseen = (
        train_seams.training_batches(seeds, outlined, lambda batch, _: batch.apart - 0.5)
        for seeds in (range(10**6, 10**6 + 50), range(10**7, 10**7 + 12))
    )
    features, apart, weights = map(np.concatenate, zip(*unseen, strict=True))
    first_network, stored = (
        np.average((log_odds(layers, features) > 0) == apart, weights=weights)
        for layers in (train_seams.learn(batches), trained())
    )
    assert 0.8 < first_network < stored
    assert stored > 0.92


def test_engulfed_fragments_are_joined_whatever_the_network_says():
    labels = np.zeros((12, 24), np.int32)
    labels[1:11, 1:12], labels[1:11, 12:23] = 1, 2
    labels[3:8, 3:8] = 3  # inside one fragment
    labels[2, 11:13] = 4  # a speck between two
    labels[4:9, 10:15] = 5  # a nucleus between two
    flat = np.ones(labels.shape, np.float32)
    table = describe(labels, 5, flat, flat, flat, flat)
    pairs = np.int32([[1, 1, 1, 2, 1, 2], [2, 3, 4, 4, 5, 5]])
    assert declump._engulfed(table, pairs).tolist() == [False, True, True, True, False, False]
