"""Fields of nuclei to learn from, outlined or drawn, as other microscopes would show them."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from skimage.segmentation import expand_labels

from benchmarks.outlined import field_paths, read_outlined
from napari_cellpheno.segmentation.filters2d import SQUARE, Image, LabelImage, blur, resize
from napari_cellpheno.segmentation.masks import typical_diameter
from napari_cellpheno.segmentation.network.inputs import (
    above_background,
    input_planes,
    usual_brightness,
)
from napari_cellpheno.segmentation.network.learning import UNKNOWN
from scripts.training.drawn_nuclei import cluttered, drawn_field, grain
from scripts.training.outlined import Example, Outlined, varied, zoomed

SHARES = {
    "dsb2018": 0.16,
    "dsb2018-more": 0.22,
    "dsb2018-more/brightfield": 0.03,
    "dsb2018-more/histology": 0.07,
    "aitslab": 0.08,
    "bbbc039": 0.08,
    "mnfinder": 0.12,
    "drawn": 0.24,
}
DARK_SETS = ("dsb2018-more/brightfield", "dsb2018-more/histology")
DIAMETER = 14.5  # px; of a usual nucleus as the network sees it
KEPT_DIAMETER = 24  # px; fields are kept and varied at no more than this
PLAIN_SHARE = 0.5  # of outlined fields; these are only cropped, turned and scaled
SIDE = 160  # px; of a field as the network sees it


class NucleiFields:
    """An endless supply of examples for the network that outlines nuclei."""

    crop = 80

    def __init__(self, data: Path) -> None:
        self.sets = {name: [] if name == "drawn" else read_set(data, name) for name in SHARES}

    def example(self, rng: Generator) -> Example:
        """A new field at the network's scale."""
        image, truth, cover = training_field(rng, self.sets)
        signal = above_background(image)
        brightness = usual_brightness(signal) * rng.lognormal(0, 0.35)
        return Example(input_planes(signal, brightness), truth, cover)


def read_set(data: Path, name: str) -> list[Outlined]:
    """The fields of one set that are not held out."""
    fields = []
    for path in field_paths(data, name, held_out=False):
        pixels, truth = read_outlined(path)
        if not truth.any():
            continue
        areas = np.bincount(truth.ravel())
        diameter = typical_diameter(areas[1:][areas[1:] > 0])
        image = (pixels[..., 1] if pixels.ndim == 3 else pixels).astype(np.float32)
        image -= np.median(image[truth == 0])
        image /= np.median(image[truth > 0])  # which also makes dark nuclei bright
        # Some sets outline micronuclei and some do not.
        truth = np.where(areas[truth] < (0.2 * diameter) ** 2, UNKNOWN, truth.astype(np.int32))
        zoom = min(1, KEPT_DIAMETER / diameter)
        fields.append(zoomed(Outlined(image, truth, diameter), zoom))
    return fields


def training_field(
    rng: Generator, sets: dict[str, list[Outlined]]
) -> tuple[Image, LabelImage, Image]:
    """An image at the network's scale, its outlines, and the part of each pixel that they cover."""
    name = rng.choice(list(SHARES), p=list(SHARES.values()))
    while len(sets["drawn"]) < 80 or rng.random() < 0.04:  # drawing is slow, so fields are kept
        sets["drawn"].append(Outlined(*drawn_field(rng)))
    # Full fields have the most nuclei that touch. Of two picks, the fuller is mostly taken.
    count = 1 if name == "drawn" else rng.choice([1, 2, 2])
    picks = [sets[name][i] for i in rng.integers(len(sets[name]), size=count)]
    field = max(picks, key=lambda field: np.mean(field.truth[::4, ::4] > 0))
    seen = DIAMETER * rng.lognormal(0, 0.17)
    if rng.random() < 0.1:  # polyploid nuclei are far larger than a plate's usual ones
        seen = rng.uniform(18, 30)
    elif rng.random() < (0.12 if name in (*DARK_SETS, "aitslab") else 0.04):
        seen = rng.uniform(6, 10)  # as when whole cells or clumps are taken for the nuclei's size
    field = varied(rng, field, round(SIDE * field.diameter / seen))
    if name != "drawn" and rng.random() < PLAIN_SHARE:
        image, truth, _ = zoomed(field, seen / field.diameter)
        return image, truth, resize((field.truth > 0).astype(np.float32), truth.shape)
    if name not in DARK_SETS:
        if rng.random() < 0.2:
            donors = sets[rng.choice(["dsb2018-more", "mnfinder", "bbbc039", "drawn"])]
            field = _with_nuclei_of(rng, field, donors[rng.integers(len(donors))])
        if rng.random() < 0.2:
            field = _unevenly_stained(rng, field)
    image, truth, diameter = field
    if rng.random() < 0.035:  # no nuclei, or the wrong polarity
        image, truth = image * rng.choice([0, 0, -1]).astype(np.float32), np.zeros_like(truth)
    elif rng.random() < (0.6 if name == "drawn" else 0.25):
        image = cluttered(rng, image, truth, diameter)
    zoom = seen / diameter
    cover = (truth > 0).astype(np.float32)
    image, truth, _ = zoomed(Outlined(image, truth, diameter), zoom)
    if rng.random() < (0.9 if name == "drawn" else 0.45) or not truth.any():
        image = _photographed(rng, image, seen)
    return image, truth, resize(cover, truth.shape)


def _with_nuclei_of(rng: Generator, field: Outlined, donor: Outlined) -> Outlined:
    """With another field's nuclei wherever they have room, at another brightness and size."""
    zoom = field.diameter / donor.diameter * rng.lognormal(0.1, 0.3)
    donor = zoomed(varied(rng, donor, round(len(field.truth) / zoom)), zoom)
    box = tuple(map(slice, np.minimum(field.truth.shape, donor.truth.shape)))
    image, truth = field.image[box], field.truth[box]
    added = np.maximum(donor.truth[box], 0)
    covered = np.bincount(added.ravel(), (truth != 0).ravel())
    fits = covered <= 0.12 * np.bincount(added.ravel())
    if box[0].stop < len(field.truth) or box[1].stop < field.truth.shape[1]:
        fits[added[-1]] = fits[added[:, -1]] = False  # these would end in mid-field
    added *= fits[added]
    near = blur(cv2.dilate((added > 0).astype(np.float32), SQUARE), 0.8)
    light = donor.image[box] * near * rng.lognormal(-0.2, 0.6)
    new = (added > 0) & ((truth == 0) | (light > image))
    truth[new] = added[new] + field.truth.max() + 1
    image += light - rng.uniform(0.2, 1) * np.maximum(np.minimum(image, light), 0)
    return field


def _unevenly_stained(rng: Generator, field: Outlined) -> Outlined:
    """With some nuclei far dimmer than their neighbours."""
    gains = rng.lognormal(0, rng.uniform(0.4, 1), field.truth.max() + 2).astype(np.float32)
    owner = expand_labels(np.maximum(field.truth, 0), field.diameter)
    return field._replace(image=field.image * blur(gains[owner], 0.06 * field.diameter))


def _photographed(rng: Generator, image: Image, diameter: float) -> Image:
    """The image with a microscope's blur, scattered light, shading, saturation and noise."""
    if rng.random() < 0.25:
        image = blur(image, max(0.3, diameter * rng.uniform(0.17, 0.43) ** 2))
    if rng.random() < 0.25:
        image = image * np.exp(rng.uniform(0, 0.25) * grain(rng, image.shape, rng.uniform(0.5, 2)))
    image = image + rng.uniform(-0.2, 0.4) * blur(image, 0.4 * diameter)  # halo, or scattered light
    if rng.random() < 0.3:
        image = np.sign(image) * ((np.abs(image) + 0.1) ** (g := rng.lognormal(0, 0.3)) - 0.1**g)
    if rng.random() < 0.3:
        image = image * np.exp(0.3 * grain(rng, image.shape, 3 * diameter))
    if rng.random() < 0.2:
        image = np.minimum(image, rng.uniform(0.8, 2.5))
    smear = rng.choice([0, 0, 0.6, 1, 1.6])
    noise = 10 ** rng.uniform(-2.5, -0.65) / (1 + smear / 2) * grain(rng, image.shape, smear)
    image = image + noise * np.sqrt(0.5 + np.maximum(image, 0) * rng.random())
    image = image + 10 ** rng.uniform(-3, -1.3) * grain(rng, image.shape, 0.6 * diameter)
    return image.astype(np.float32)
