"""Fields with micronuclei to learn from: outlined ones, and drawn ones among them."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from skimage import io

from benchmarks.outlined import field_paths, read_outlined
from napari_cellpheno.segmentation.filters2d import Image, LabelImage, blur, distance, resize
from napari_cellpheno.segmentation.masks import typical_diameter
from napari_cellpheno.segmentation.micronuclei.find import WORKING_DIAMETER
from napari_cellpheno.segmentation.network.inputs import above_background, input_planes
from scripts.training.drawn_nuclei import grain
from scripts.training.outlined import Example, Outlined, varied, zoomed

SHARES = {"mnfinder": 0.88, "aitslab": 0.12}
NUCLEUS = 30_000  # the label of all nuclei; micronuclei have lower ones
SIDE = 128  # px; of a field as the network sees it
LARGEST = 0.33  # of a nucleus's width; `aitslab` outlines micronuclei among its nuclei


class MicronucleiFields:
    """An endless supply of examples for the network that outlines micronuclei."""

    crop = 64

    def __init__(self, data: Path) -> None:
        self.sets = {
            name: [_read(path) for path in field_paths(data, name, held_out=False)]
            for name in SHARES
        }

    def example(self, rng: Generator) -> Example:
        """A new field at the network's scale."""
        fields = self.sets[rng.choice(list(SHARES), p=list(SHARES.values()))]
        picks = [fields[i] for i in rng.integers(len(fields), size=3)]
        field, places = max(picks[: rng.integers(1, 4)], key=lambda pick: len(pick[1]))
        zoom = WORKING_DIAMETER * rng.lognormal(0, 0.15) / field.diameter
        side = round(SIDE / zoom)
        corner = rng.choice(places) - rng.integers(side, size=2)
        top, left = np.clip(corner, 0, np.subtract(field.truth.shape, side))
        box = np.s_[top : top + side, left : left + side]
        field = varied(rng, Outlined(field.image[box], field.truth[box], field.diameter), side)
        image, truth, _ = zoomed(field, zoom)
        cover = resize(_micronuclei(field.truth).astype(np.float32), truth.shape)
        if rng.random() < 0.15:
            _add_chromocentres(rng, image, truth)
        if rng.random() < 0.55:
            _add_micronuclei(rng, image, truth, cover)
        if rng.random() < 0.15:
            _add_dead_cell(rng, image, truth)
        image = _photographed(rng, image, truth)
        inputs = input_planes(image, rng.lognormal(0, 0.3))
        return Example(inputs, np.where(truth == NUCLEUS, 0, truth), cover)


def _micronuclei(truth: LabelImage) -> np.ndarray:
    return (truth > 0) & (truth < NUCLEUS)


def _read(path: Path) -> tuple[Outlined, np.ndarray]:
    """A field, and places in it that are worth a look."""
    pixels, nuclei = read_outlined(path)
    areas = np.bincount(nuclei.ravel())
    diameter = typical_diameter(areas[1:][areas[1:] > 0])
    own = path.with_name(path.name.replace("_nuclei", "_micronuclei_truth"))
    small = areas[nuclei] < np.pi / 4 * (LARGEST * diameter) ** 2
    micronuclei = io.imread(own) if own.exists() else nuclei * small
    truth = np.where(micronuclei > 0, micronuclei, NUCLEUS * (nuclei > 0)).astype(np.int32)
    field = Outlined(pixels.astype(np.float32), truth, diameter)
    image, truth, diameter = zoomed(field, min(1, 1.2 * WORKING_DIAMETER / diameter))
    signal = above_background(image)
    signal /= np.median(signal[truth == NUCLEUS])
    places = [np.argwhere(_micronuclei(truth))[::10], np.argwhere(truth == NUCLEUS)[::600]]
    return Outlined(signal, truth, diameter), np.concatenate(places)


def _blob(rng: Generator, shape: tuple[int, ...], place: np.ndarray, radius: float) -> Image:
    """The part of each pixel that a small ellipse covers."""
    axes = 16 * radius * np.exp(rng.normal(0, 0.13) * np.array([1, -1]))
    centre = 16 * (place[::-1] + rng.uniform(-0.5, 0.5, 2))
    drawn = np.zeros(shape, np.uint8)
    sizes = np.maximum(axes - 8, 4).astype(int)
    cv2.ellipse(drawn, centre.astype(int), sizes, rng.uniform(0, 180), 0, 360, 255, -1, 16, 4)
    return drawn * np.float32(1 / 255)


def _add_micronuclei(rng: Generator, image: Image, truth: LabelImage, cover: Image) -> None:
    """Draw some beside the nuclei and each other, many of them touching."""
    nuclear = truth == NUCLEUS
    if not nuclear.any():
        return
    usual = blur(image * nuclear, 5) / (blur(nuclear.astype(np.float32), 5) + 1e-6)
    texture, softness = grain(rng, image.shape, 1.2), rng.uniform(0.6, 1.2)
    for _ in range(rng.integers(2, 9)):
        radius = np.clip(rng.lognormal(0.85, 0.45), 1.0, 7)
        gap = rng.uniform(0.25 * radius - 0.7, 1.6) if rng.random() < 0.6 else rng.exponential(6)
        places = np.argwhere(np.abs(distance(truth == 0) - radius - gap) < 0.4)
        if not len(places):
            continue
        place = rng.choice(places)
        blob = _blob(rng, image.shape, place, radius)
        level = (usual[*place] if usual[*place] > 0.2 else 1) * rng.lognormal(-0.45, 0.5)
        light = blur(blob * np.exp(rng.uniform(0, 0.2) * texture), softness) * level
        image += light - rng.uniform(0.5, 1) * np.maximum(np.minimum(image, light), 0)
        truth[(blob > 0.4) & (truth == 0)] = 10_000 + rng.integers(10_000)
        np.maximum(cover, np.minimum(blob * 1.2, 1) * (truth != NUCLEUS), out=cover)


def _add_chromocentres(rng: Generator, image: Image, truth: LabelImage) -> None:
    """Draw bright specks within the nuclei, as mouse cells and senescent ones have."""
    specks = (distance(truth == NUCLEUS) > 3) & (rng.random(image.shape) < rng.uniform(0.004, 0.02))
    width = rng.uniform(1.2, 2.2)
    image *= 1 + rng.uniform(0.4, 1.8) * 2 * np.pi * width**2 * blur(
        specks.astype(np.float32), width
    )


def _add_dead_cell(rng: Generator, image: Image, truth: LabelImage) -> None:
    """Draw a nucleus that has broken into condensed fragments. None of them is a micronucleus."""
    places = np.argwhere(distance(truth == 0) > 22)
    if not len(places):
        return
    middle, level = rng.choice(places), rng.uniform(1.3, 4)
    light = _blob(rng, image.shape, middle, 12) * np.float32(rng.uniform(0, 0.15))
    for _ in range(rng.integers(4, 11)):
        blob = _blob(rng, image.shape, middle + rng.normal(0, 5.5, 2), rng.uniform(1.8, 5))
        light = np.maximum(light, blob * np.float32(level * rng.uniform(0.6, 1.2)))
    image += blur(light, rng.uniform(0.7, 1.3))


def _photographed(rng: Generator, image: Image, truth: LabelImage) -> Image:
    """The image with dust, stained cytoplasm, blur, shading, hot pixels and noise."""
    if rng.random() < 0.15:  # dust lies out of focus
        dust = _blob(rng, image.shape, rng.integers(len(image), size=2), rng.uniform(1, 6))
        image = image + blur(dust, rng.uniform(3, 6)) * rng.uniform(0.2, 1.5)
    if rng.random() < 0.2:
        glow = blur((truth == NUCLEUS).astype(np.float32), rng.uniform(6, 12))
        image = image + rng.uniform(0, 0.4) * glow * np.exp(0.2 * grain(rng, image.shape, 2))
    if rng.random() < 0.2:
        image = blur(image.astype(np.float32), rng.uniform(0.4, 1.1))
    if rng.random() < 0.4:
        image = np.sign(image) * ((np.abs(image) + 0.1) ** (g := rng.lognormal(0, 0.2)) - 0.1**g)
    if rng.random() < 0.4:
        image = image * np.exp(0.35 * grain(rng, image.shape, 20))
    if rng.random() < 0.1:
        image.flat[rng.integers(image.size, size=4)] += rng.uniform(0.2, 2, 4)
    if rng.random() < 0.5:
        noise = 10 ** rng.uniform(-2.3, -1.2) * grain(rng, image.shape, rng.choice([0, 0.6]))
        image = image + noise * np.sqrt(0.5 + np.maximum(image, 0))
    return image.astype(np.float32)
