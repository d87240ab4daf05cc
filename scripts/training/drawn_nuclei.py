"""Drawn fields that hold what outlined images lack: odd nuclei, glow and debris.

Places are x + iy, and a nucleus is drawn in units of its own radius.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from skimage.measure import regionprops

from napari_cellpheno.segmentation.filters2d import Image, LabelImage, blur

Grid = NDArray[np.complex64]


def grain(rng: Generator, shape: tuple[int, ...], sigma: float) -> Image:
    """Smooth noise with a standard deviation of 1."""
    step = max(1, int(sigma / 2))
    coarse = rng.standard_normal([side // step + 2 for side in shape], np.float32)
    smooth = cv2.resize(blur(coarse, max(sigma / step, 0.3)), shape[::-1])
    return (smooth - smooth.mean()) / smooth.std()


def turn(rng: Generator) -> complex:
    """A random rotation."""
    return complex(np.exp(2j * np.pi * rng.random()))


def oval(rng: Generator, z: Grid, stretch: float = 1.5, wobble: float = 0.03) -> Image:
    """The thickness of a slightly bent, uneven ellipsoid."""
    z, stretch = z * turn(rng), rng.uniform(1 + (stretch - 1) / 5, stretch) ** 0.5
    z = z.real / stretch + 1j * z.imag * stretch
    z += 1j * rng.normal(0, 4 * wobble) * z.real**2
    angle = np.angle(z)
    edge = 1 + sum(rng.normal(0, wobble) * np.cos(n * angle + rng.uniform(0, 7)) for n in (3, 4, 5))
    return np.sqrt(np.maximum(1 - (np.abs(z) / edge) ** 2, 0))


def blobs(rng: Generator, z: Grid, count: int, radius: float, spread: float) -> list[Image]:
    places = (spread * rng.random() ** 0.5 * turn(rng) for _ in range(count))
    return [oval(rng, (z - place) / (radius * rng.lognormal(0, 0.2))) for place in places]


def elongated(rng: Generator, z: Grid) -> Image:
    return oval(rng, z, 4.5, 0.06)


def pinched(rng: Generator, z: Grid) -> Image:
    """A bean or a peanut: notched on one side or both."""
    z, length = z * turn(rng), rng.uniform(1, 1.6)
    along, across = z.real / length, z.imag * length**0.6
    across = across + rng.normal(0, 0.35) * (along**2 - 0.3)
    waist = np.exp(-(np.abs((along - rng.normal(0, 0.2)) / rng.uniform(0.1, 0.4)) ** 1.3))
    notch = np.where(across > 0, rng.uniform(0.2, 0.9), rng.uniform(0, 0.5))
    return oval(rng, along + 1j * across / (1 - notch * waist), 1.1, 0.05)


def lobed(rng: Generator, z: Grid) -> Image:
    """Lobes around a shared middle, at times with a cleft between two of them."""
    count, radius = rng.integers(2, 6), rng.uniform(0.55, 0.95)
    angles = turn(rng) * np.exp(
        2j * np.pi * (np.arange(count) + rng.normal(0, 0.15, count)) / count
    )
    reach = radius * rng.uniform(0.6, 0.9 if count == 2 else 1.3)
    lobes = [oval(rng, (z - reach * a) / (radius * rng.lognormal(0, 0.15))) for a in angles]
    body = np.maximum(np.max(lobes, axis=0), oval(rng, z / (0.8 * radius)))
    cleft = z * turn(rng) - rng.uniform(0, 0.4)
    return body * np.where(
        (cleft.real > 0) & (np.abs(cleft.imag) < 0.07), rng.uniform(0, 1) ** 4, 1
    )


def grapes(rng: Generator, z: Grid) -> Image:
    spread = rng.uniform(0.8, 1.9)
    lobes = blobs(rng, z, int(rng.uniform(7, 14) * spread**2), rng.uniform(0.35, 0.6), spread)
    return np.sum([lobe * rng.uniform(0.4, 1) for lobe in lobes], axis=0) ** rng.uniform(0.7, 1.5)


def clumped(rng: Generator, z: Grid) -> Image:
    """A chain of bright lumps of chromatin, as a failed division leaves."""
    radius, place, heading, lumps = rng.uniform(0.35, 0.55), 0j, turn(rng), []
    for _ in range(rng.integers(3, 7)):
        lumps.append(oval(rng, (z - place) / (radius * rng.lognormal(0, 0.2)), wobble=0.07))
        heading *= np.exp(1j * rng.normal(0, 1.1))
        place += radius * rng.uniform(0.8, 1.3) * heading
    return np.sum([lump * rng.uniform(1, 5) for lump in lumps], axis=0) ** 1.3


def condensed(rng: Generator, z: Grid) -> Image:
    chromosomes = blobs(rng, z, rng.integers(12, 30), 0.24, rng.uniform(0.5, 0.9))
    return (np.sum(chromosomes, axis=0) * rng.uniform(0.7, 1.5)) ** 2


def plates(rng: Generator, z: Grid) -> Image:
    """A metaphase plate, or the arms of a multipolar one."""
    count, z = rng.choice([2, 2, 3, 4]), z * turn(rng)
    arms = (z * np.exp(2j * np.pi * (i + rng.normal(0, 0.05)) / count) for i in range(count))
    width, length = rng.uniform(0.2, 0.5), rng.uniform(0.5, 0.95)
    bars = [
        oval(rng, (a.real - 0.5 * length) / length + 1j * a.imag / width, 1, 0.08) for a in arms
    ]
    return np.max([bar * rng.uniform(0.5, 1) for bar in bars], axis=0) * rng.uniform(2, 10)


def dying(rng: Generator, z: Grid) -> Image:
    fragments = blobs(rng, z, rng.integers(2, 8), rng.uniform(0.2, 0.33), 0.65)
    rest = oval(rng, z / 0.9, wobble=0.06) * rng.uniform(0.4, 1.5)
    return rest + np.max(fragments, axis=0) * rng.uniform(3, 14)


ODD = (*(elongated, pinched, clumped, dying) * 2, *(lobed, grapes, plates) * 3, condensed)


class Canvas:
    """A field that is being drawn, one nucleus at a time, in a random style."""

    def __init__(self, rng: Generator, diameter: float) -> None:
        self.rng, self.diameter = rng, diameter
        self.margin = int(2.5 * diameter)
        side = int(diameter * 12.5) + 2 * self.margin
        self.light = np.zeros((side, side), np.float32)
        self.truth = np.zeros((side, side), np.int32)
        self.centres: list[complex] = []
        self.stretch, self.sizes = rng.uniform(1.1, 2.2), rng.uniform(0.06, 0.22)
        self.wobble, self.flatness = rng.uniform(0.005, 0.04), rng.uniform(0.15, 0.7)
        self.gains, self.overlap = rng.uniform(0.3, 1.05) ** 2, rng.uniform(0.05, 0.38) ** 2
        self.odd_fraction, self.huddling = rng.choice([0, 0.3, 0.5, 0.8]), rng.random()
        self.pallor = rng.uniform(0.2, 0.9) * (rng.random() < 0.1)
        self.texture, self.giants = rng.uniform(0, 1.5) ** 0.5, rng.choice([0, 0.1, 0.25])
        if rng.random() < 0.2:  # fibroblasts or muscle, whose long nuclei are often smooth
            self.stretch, self.texture = rng.uniform(2.5, 5.5), rng.uniform(0, 0.8)
        elif rng.random() < 0.2:  # a blood smear: flat, even cells with pale centres
            self.pallor, self.flatness = rng.uniform(0.5, 1.3), rng.uniform(0.05, 0.3)
            self.gains, self.texture, self.odd_fraction = 0.12, 0.2, 0

    def add_nucleus(self) -> None:
        rng = self.rng
        diameter = self.diameter * (rng.uniform(1.4, 2.3) if rng.random() < self.giants else 1)
        half = int(1.6 * diameter)
        y, x = np.ogrid[-half : half + 1, -half : half + 1]
        z = ((x + 1j * y) / (diameter / 2 * rng.lognormal(0, self.sizes))).astype(np.complex64)
        if rng.random() < self.odd_fraction:
            light = ODD[rng.integers(len(ODD))](rng, z / rng.uniform(0.85, 1.25)) ** 0.5
        else:
            thickness = oval(rng, z, self.stretch, self.wobble)
            pale = np.clip((thickness - rng.uniform(0.65, 0.95)) / rng.uniform(0.02, 0.2), 0, 1)
            if rng.random() < 0.2:  # a target cell has a spot in its pale centre
                pale = np.clip(thickness - 0.65, 0, 0.1) * 10 * (thickness < rng.uniform(0.9, 0.97))
            light = thickness**self.flatness * np.maximum(1 - self.pallor * pale, 0.01)
        if box := self._room_for(light > 0, half):
            taken = self.truth[box] > 0
            light = light * rng.lognormal(0, self.gains)
            self.truth[box][(light > 0) & (light > self.light[box] * taken)] = len(self.centres)
            shared = np.minimum(self.light[box], light)
            self.light[box] += light - shared * rng.uniform(0.2, 1.2)

    def _room_for(self, shape: NDArray[np.bool_], half: int) -> tuple[slice, slice] | None:
        """A free place: anywhere, or pushed away from another nucleus until it just touches."""
        rng, side = self.rng, len(self.truth)
        place = complex(*rng.uniform(half, side - half, 2))
        if self.centres and rng.random() < self.huddling:
            place = self.centres[rng.integers(len(self.centres))]
        step, allowed = 0.07 * self.diameter * turn(rng), self.overlap * rng.random() * shape.sum()
        for _ in range(50):
            place += step
            top, left = round(place.imag) - half, round(place.real) - half
            if min(top, left) < 0 or max(top, left) + len(shape) > side:
                break
            box = np.s_[top : top + len(shape), left : left + len(shape)]
            if np.count_nonzero(self.truth[box][shape]) <= allowed:
                self.centres.append(place)
                return box
        return None

    def textured(self) -> tuple[Image, LabelImage]:
        """With chromatin, nucleoli and foci, and cropped so that the border cuts some nuclei."""
        rng, crop = self.rng, (slice(self.margin, -self.margin),) * 2
        light, truth = self.light[crop], self.truth[crop]

        def pattern(width: float) -> Image:
            return self.texture * grain(rng, light.shape, width * self.diameter)

        light = light * np.exp(
            rng.uniform(0, 0.2) * pattern(0.04) + rng.uniform(0, 0.15) * pattern(0.15)
        )
        light *= 1 - rng.uniform(0, 0.7) * (pattern(0.08) > rng.uniform(1.2, 3))
        light *= 1 + rng.uniform(0, 2) * (pattern(0.04) > rng.uniform(1.8, 5))
        return light, truth


def drawn_field(rng: Generator) -> tuple[Image, LabelImage, float]:
    """An image in which a usual nucleus is 1, its outlines, and their usual diameter."""
    diameter = rng.uniform(18, 24)
    canvas = Canvas(rng, diameter)
    crowding = rng.uniform(0.1, 0.3) if rng.random() < 0.3 else rng.uniform(0.3, 1)
    for _ in range(int(crowding**2 * (len(canvas.truth) / diameter) ** 2)):
        canvas.add_nucleus()
    light, truth = canvas.textured()
    softness = rng.uniform(0.07, 0.16) if rng.random() < 0.1 else rng.uniform(0.02, 0.07)
    return blur(light, diameter * softness), truth, diameter


def _strewn(
    rng: Generator,
    image: Image,
    places: list[complex],
    radius: float,
    draw: Callable[[Grid], Image],
) -> Image:
    """An image with a shape drawn at each place."""
    strewn, half = np.zeros_like(image), int(3 * radius) + 1
    for place in places:
        box = tuple(slice(max(int(i) - half, 0), int(i) + half) for i in (place.imag, place.real))
        y, x = (np.arange(side)[part] for side, part in zip(image.shape, box, strict=True))
        z = (x + 1j * y[:, None] - place) / (radius * rng.lognormal(0, 0.2))
        strewn[box] = np.maximum(strewn[box], draw(z.astype(np.complex64)))
    return strewn


def cluttered(rng: Generator, image: Image, truth: LabelImage, diameter: float) -> Image:
    """The image with some of: stained cytoplasm, haze, specks and fibres."""
    centres = [complex(*region.centroid[::-1]) for region in regionprops(np.maximum(truth, 0))]

    def anywhere(most: int) -> list[complex]:
        return [complex(*rng.random(2) * image.shape[::-1]) for _ in range(rng.integers(most) + 1)]

    def cytoplasm(z: Grid) -> Image:
        body = oval(rng, z - rng.uniform(0, 0.4) * turn(rng), rng.uniform(1.5, 9), 0.12) ** 0.5
        return body * np.exp(-np.abs(z) * rng.uniform(0, 0.8)) * rng.lognormal(0, 0.4)

    def speck(z: Grid) -> Image:
        return oval(rng, z, 2, 0.1) * rng.lognormal(0, 0.6)

    def fibre(z: Grid) -> Image:
        return oval(rng, z, 150, 0.01) * rng.lognormal(0, 0.6)

    # Some cells have their nucleus beyond the top. Cytoplasm alone in mid-field would teach that
    # a long, smooth nucleus is none.
    cells = centres + [complex(place.real, -0.4 * diameter) for place in anywhere(3)]
    kinds = [
        (0.45, cells, rng.uniform(0.6, 1.2), cytoplasm, rng.uniform(0.1, 0.7), 0.06),
        (0.2, anywhere(6), 1, speck, rng.uniform(0.05, 0.5), 0.3),
        (0.4, anywhere(30), 0.09, speck, rng.uniform(0.3, 1.5), 0.03),
        (0.1, anywhere(2), 0.4, fibre, rng.lognormal(-0.5, 1), 0.04),
    ]
    for probability, places, radius, draw, strength, width in kinds:
        if rng.random() < probability:
            layer = _strewn(rng, image, places, radius * diameter, draw)
            layer *= np.exp(0.1 * grain(rng, image.shape, 0.2 * diameter))
            image = image + strength * blur(layer, width * diameter)
    return image
