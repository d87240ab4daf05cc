from itertools import product

import numpy as np
import pytest

from benchmarks.segmentation import matches
from napari_cellpheno.segmentation.network import unet
from napari_cellpheno.segmentation.network.grouping import group_pixels
from napari_cellpheno.segmentation.network.inputs import (
    above_background,
    input_planes,
    usual_brightness,
)
from napari_cellpheno.segmentation.network.learning import random_weights
from napari_cellpheno.segmentation.network.targets import target_planes
from tests.segmentation.fields import field, outlines


def planes_of(image):
    signal = above_background(image.astype(np.float32))
    return input_planes(signal, usual_brightness(signal))


def weights_of(widths):
    """Random weights in double precision, with biases and a head that are not near 0."""
    rng = np.random.default_rng(0)
    weights = random_weights(rng, widths)
    return {name: values + rng.normal(0, 0.05, values.shape) for name, values in weights.items()}


def plain_unet(weights, levels, x):
    """The network in NumPy, from the definitions of its layers."""

    def convolved(name, x, stride=1):
        weight = weights[f"{name}.weight"]
        size = weight.shape[-1]
        margin = (size - 1) // 2
        padded = np.pad(x, ((0, 0), (margin, margin), (margin, margin)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), axis=(1, 2))
        total = np.einsum("oiab,iyxab->oyx", weight, windows[:, ::stride, ::stride])
        return total + weights[f"{name}.bias"][:, None, None]

    skips = []
    for level in range(levels):
        x = convolved(f"encode{level}", convolved(f"down{level}", x, 2).clip(0)).clip(0)
        skips.append(x)
    for level in reversed(range(levels - 1)):
        x = convolved(f"up{level}", x).repeat(2, axis=1).repeat(2, axis=2) + skips[level]
        x = convolved(f"decode{level}", x).clip(0)
    blocks = convolved("head", x)
    rows, columns = blocks.shape[1:]
    return blocks.reshape(4, 2, 2, rows, columns).transpose(0, 3, 1, 4, 2).reshape(4, 2 * rows, -1)


@pytest.mark.parametrize("widths", [(8, 12), (16, 32, 64, 64)])
def test_opencv_computes_what_the_layers_define(widths):
    planes, weights = planes_of(field(13, 8, room=5)[0][:48, :32]), weights_of(widths)
    expected = plain_unet(weights, len(widths), planes)
    np.testing.assert_allclose(unet.UNet(weights)(planes), expected, atol=2e-3)


def test_tiles_leave_no_seams():
    planes = planes_of(field(13, 250, room=25)[0][:, :290])
    network = unet.UNet(weights_of((8, 8, 8, 8)))
    whole = network(planes)
    np.testing.assert_allclose(network(planes, tile=96), whole, atol=2e-3)


def test_the_inputs_do_not_depend_on_exposure_or_offset():
    image = field(13, 30)[0]
    np.testing.assert_allclose(planes_of(image * 0.01 + 7), planes_of(image), atol=1e-3)


def test_the_flow_in_a_disc_points_at_its_centre():
    y, x = np.mgrid[-10:11, -10:11]
    radius = np.hypot(y, x)
    foreground, down, across, touching = target_planes((radius < 8.5).astype(np.int32))
    ring = (radius > 1) & (radius < 8.5)
    assert np.all(-(down * y + across * x)[ring] / radius[ring] > 0.9)
    assert np.array_equal(foreground, radius < 8.5)
    assert not touching.any()


def test_touching_marks_both_sides_of_a_shared_boundary():
    assert target_planes(np.array([[0, 1, 1, 2, 2, 0, 0, 3]], np.int32))[3].tolist() == [
        [0, 0, 1, 1, 0, 0, 0, 0]
    ]


def regrouped(truth):
    """The objects that a perfect prediction gives."""
    planes = target_planes(truth)
    planes[3] = 12 * planes[3] - 6
    return group_pixels(planes, truth > 0, splitting=1)


@pytest.mark.parametrize(("seed", "elongation"), list(product(range(3), (1.2, 3))))
def test_grouping_recovers_crowded_objects_from_their_targets(seed, elongation):
    truth = outlines(np.random.default_rng(seed), 14, 60, 128, elongation=elongation, lobes=0.15)
    _, strict, objects = matches(regrouped(truth), truth)
    assert strict / objects > 0.98


def test_grouping_keeps_long_bent_neighbours_whole_and_apart():
    y, x = np.mgrid[:50, -50:50]
    truth = np.digitize(np.hypot(y, x), [25, 33, 41]).astype(np.int32) % 3  # two arcs, 100 px long
    assert matches(regrouped(truth), truth).tolist() == [4, 4, 4]
