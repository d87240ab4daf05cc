"""Fields of whole cells to learn from: phase contrast in many guises, and drawn cells."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.outlined import field_paths, read_outlined
from napari_cellpheno.segmentation.filters2d import Image, blur, distance, resize
from napari_cellpheno.segmentation.masks import typical_diameter
from napari_cellpheno.segmentation.network.inputs import (
    about_ground,
    contrast_planes,
    usual_contrast,
)
from scripts.training.drawn_cells import Culture, drawn_culture, photographed_culture, relief
from scripts.training.drawn_nuclei import grain
from scripts.training.outlined import Example, Outlined, varied, zoomed

DRAWN_SHARE = 0.45
DIAMETER = 21  # px; of a usual cell as the network sees it
SIDE = 192  # px; of a field as the network sees it


class CellFields:
    """An endless supply of examples for the network that outlines cells without nuclei."""

    crop = 96

    def __init__(self, data: Path) -> None:
        self.real = [_read(path) for path in field_paths(data, "usiigaci", held_out=False)]
        self.drawn: list[Culture] = []

    def example(self, rng: Generator) -> Example:
        """A new field at the network's scale."""
        is_drawn = rng.random() < DRAWN_SHARE
        seen = DIAMETER * rng.lognormal(0, 0.3 if rng.random() < 0.3 else 0.15)
        field = self._drawn(rng) if is_drawn else self.real[rng.integers(len(self.real))]
        field = varied(rng, field, round(SIDE * field.diameter / seen))
        if not is_drawn and rng.random() < 0.4:
            field = _in_other_optics(rng, field)
        if is_blank := rng.random() < 0.02:
            field = Outlined(0 * field.image, 0 * field.truth, field.diameter)
        cover = (field.truth > 0).astype(np.float32)
        image, truth, _ = zoomed(field, seen / field.diameter)
        if is_drawn or is_blank or rng.random() < 0.4:
            image = _with_flaws(rng, image)
        signal = about_ground(image)
        inputs = contrast_planes(signal, usual_contrast(signal) * rng.lognormal(0, 0.3))
        return Example(inputs, truth, resize(cover, truth.shape))

    def _drawn(self, rng: Generator) -> Outlined:
        while len(self.drawn) < 20 or rng.random() < 0.06:  # drawing is slow, so cultures are kept
            self.drawn.append(drawn_culture(rng))
        culture = self.drawn[rng.integers(len(self.drawn))]
        return Outlined(photographed_culture(rng, culture), culture.truth, culture.diameter)


def _read(path: Path) -> Outlined:
    pixels, truth = read_outlined(path)
    image = pixels.astype(np.float32) - np.float32(np.median(pixels))
    areas = np.bincount(truth.ravel())[1:]
    image /= np.abs(image[truth > 0]).mean()
    return Outlined(image, truth.astype(np.int32), typical_diameter(areas[areas > 0]))


def _in_other_optics(rng: Generator, field: Outlined) -> Outlined:
    """Phase contrast made to look like negative phase, brightfield, DIC or a body stain."""
    image, inside = field.image, field.truth != 0
    kind = rng.choice(["negative", "brightfield", "dic", "stain"])
    if kind == "negative":
        image = -image
    elif kind == "brightfield":
        focus = rng.uniform(0.5, 1.6)
        image = (blur(image, focus) - blur(image, 2 * focus)) * rng.choice([-3, -3, 3])
    elif kind == "dic":
        image = relief(rng, blur(image, rng.uniform(0.6, 1.5)))
    else:
        body = blur(1 - np.exp(-distance(inside) / rng.uniform(1, 6)), rng.uniform(0.7, 1.5))
        image = 2 * body * np.exp(-rng.uniform(0.3, 0.7) * np.arcsinh(image))
    return field._replace(image=image.astype(np.float32))


def _with_flaws(rng: Generator, image: Image) -> Image:
    """The image with a microscope's blur, uneven light, saturation and noise."""
    if rng.random() < 0.25:
        image = blur(image, rng.uniform(0.4, 1.2))
    if rng.random() < 0.3:
        image = image * np.exp(0.3 * grain(rng, image.shape, 40))
    if rng.random() < 0.15:
        image = np.minimum(image, rng.uniform(1.2, 3))
    image = image + 10 ** rng.uniform(-2, -0.35) * grain(rng, image.shape, rng.choice([0, 0, 0.7]))
    image = image + 10 ** rng.uniform(-2, -0.4) * grain(rng, image.shape, rng.uniform(8, 50))
    return image.astype(np.float32)
