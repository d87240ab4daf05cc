import numpy as np
import pytest
from scipy.special import log_expit

from napari_cellpheno.segmentation.network.gradients import loss_and_gradients
from napari_cellpheno.segmentation.network.learning import UNKNOWN, Learner, as_crop, mirrored
from napari_cellpheno.segmentation.network.unet import UNet
from tests.segmentation.fields import outlines
from tests.segmentation.test_network import weights_of


@pytest.fixture
def batch():
    rng = np.random.default_rng(0)
    shape = (2, 16, 24)
    return rng.normal(size=(*shape, 2)), rng.random((*shape, 4)), 1.0 * (rng.random(shape) > 0.3)


def test_the_loss_is_that_of_the_network_that_opencv_runs(batch):
    weights, (inputs, targets, known) = weights_of((4, 6, 8)), batch
    network = UNet(weights)
    out = np.array([network(np.float32(crop.transpose(2, 0, 1))) for crop in inputs])
    out = out.transpose(0, 2, 3, 1)
    entropy = -targets * log_expit(out) - (1 - targets) * log_expit(-out)
    flow = ((out - targets)[..., 1:3] ** 2).sum(axis=-1)
    expected = np.mean(known * (entropy[..., 0] + 1.5 * flow + 2 * entropy[..., 3]))
    assert loss_and_gradients(weights, *batch)[0] == pytest.approx(expected, rel=1e-4)


def test_gradients_are_those_of_finite_differences(batch):
    weights, rng = weights_of((4, 6, 8)), np.random.default_rng(1)
    loss, gradients = loss_and_gradients(weights, *batch)
    assert gradients.keys() == weights.keys()
    for name, gradient in gradients.items():
        nudge = 1e-8 * rng.normal(size=gradient.shape)
        nudged, _ = loss_and_gradients(weights | {name: weights[name] + nudge}, *batch)
        assert nudged - loss == pytest.approx(np.vdot(gradient, nudge), rel=1e-3), name


def crop_of(labels):
    cover = np.float32(labels > 0)
    return as_crop(np.array([cover, cover]), labels, cover, len(labels))


def test_a_mirrored_crop_is_the_crop_of_the_mirrored_outlines():
    rng = np.random.default_rng(0)
    labels = outlines(rng, 10, 6, 32)
    images = [np.rot90(side, turns) for side in (labels, labels.T) for turns in range(4)]
    expected = [crop_of(image.copy()) for image in images]
    for _ in range(16):
        crop = mirrored(rng, expected[0])
        assert min(np.abs(crop - each).mean() for each in expected) < 0.002


def test_learning_lowers_the_loss_and_unknown_pixels_teach_nothing():
    labels = outlines(np.random.default_rng(0), 10, 6, 32)
    learner = Learner(weights_of((8, 8)))
    losses = [learner.step([crop_of(labels)], 0.02) for _ in range(60)]
    assert losses[-1] < 0.1 * losses[0]
    assert learner.step([crop_of(np.full_like(labels, UNKNOWN))], 0.02) == 0
