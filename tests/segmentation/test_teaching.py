import numpy as np
import pytest

import napari_cellpheno as cp
from napari_cellpheno.segmentation import TaughtSegmenter
from napari_cellpheno.segmentation.network.learning import random_weights
from napari_cellpheno.segmentation.teaching.lessons import agreement, as_lesson
from tests.segmentation.fields import with_beads
from tests.segmentation.test_nuclei import BLANK, f1

IMAGE, TRUTH, _ = with_beads(0)


@pytest.fixture(scope="module")
def taught():
    return cp.train_segmenter([IMAGE], [TRUTH], steps=40)


def test_it_learns_to_leave_beads_alone(taught):
    image, truth, _ = with_beads(1)
    assert f1(cp.segment_nuclei(image), truth) == 2 * 24 / (24 + 36)
    assert f1(taught(image), truth) == 1
    assert taught.scores.before < 0.9 < taught.scores.after
    assert (taught.scores.learnt, taught.scores.held_out) == (19, 5)
    assert not taught(BLANK["gaussian"]).any()


def test_it_is_stored_without_pickle_and_damage_is_refused(taught, tmp_path):
    file = tmp_path / "beads.npz"
    taught.save(file)
    with np.load(file, allow_pickle=False) as stored:
        arrays = dict(stored)
    loaded = TaughtSegmenter.load(file)
    assert np.array_equal(loaded(IMAGE), taught(IMAGE))
    assert loaded.scores == taught.scores
    for damage in ({"head.bias": np.zeros(3)}, {"start": np.array("x")}, {"format": np.array(9)}):
        np.savez(file, **arrays | damage)
        with pytest.raises(cp.CellphenoError, match=r"Cannot read a taught segmenter.*beads"):
            TaughtSegmenter.load(file)


def test_it_opens_though_the_shipped_network_has_other_widths(taught):
    weights = random_weights(np.random.default_rng(0), (4, 6, 8, 10))
    loaded = TaughtSegmenter.from_arrays(taught.to_arrays() | weights).to_arrays()
    assert all(np.array_equal(loaded[name], weights[name]) for name in weights)


def test_held_out_outlines_do_not_reach_the_weights():
    held_out = as_lesson(IMAGE, TRUTH).held_out
    numbers = np.unique(TRUTH[held_out])[1:]
    moved = np.where(np.isin(TRUTH, numbers), 0, TRUTH)
    moved += np.roll(TRUTH - moved, 2, axis=0)
    one, other = (cp.train_segmenter([IMAGE], [m], steps=2).to_arrays() for m in (TRUTH, moved))
    assert np.array_equal(one["head.weight"], other["head.weight"])


def test_agreement_by_hand():
    truth = np.array([[1, 0, 2, 0, 3, 0, 4, 0, 0, 5, 0, 0, -1, -1]])
    found = np.array([[1, 0, 0, 0, 3, 0, 4, 0, 0, 5, 0, 6, 0, 7]])
    lesson = as_lesson(np.zeros(truth.shape), truth)
    assert agreement([found], [lesson], held_out=True) == 2 * 1 / (1 + 2)
    assert agreement([found], [lesson], held_out=False) == 2 * 3 / (4 + 3)


def test_a_binary_mask_and_sparse_numbers_give_the_same_lesson():
    for mask in (TRUTH > 0, np.uint8(255) * (TRUTH > 0), TRUTH * 1_000_000):
        assert f1(as_lesson(IMAGE, mask).labels, TRUTH) == 1


@pytest.mark.parametrize(
    ("images", "masks", "message"),
    [
        ([], [], "0 outlines"),
        ([IMAGE], [TRUTH, TRUTH], "1 image and 2 masks"),
        (IMAGE, TRUTH, "in a list"),
        ([IMAGE], [TRUTH[1:]], "does not fit"),
        ([IMAGE], [TRUTH / 2], "whole numbers"),
        ([IMAGE], [TRUTH * (TRUTH < 8)], "it takes 10"),
    ],
)
def test_refusals(images, masks, message):
    with pytest.raises(cp.CellphenoError, match=message):
        cp.train_segmenter(images, masks)
