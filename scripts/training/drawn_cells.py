"""Drawn cells of many shapes, as a body stain, phase contrast, brightfield or DIC shows them.

Places are x + iy, and a cell is drawn in units of its own radius.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from skimage.measure import label
from skimage.segmentation import find_boundaries

from napari_cellpheno.segmentation.filters2d import Image, LabelImage, blur, distance
from napari_cellpheno.segmentation.masks import typical_diameter
from scripts.training.drawn_nuclei import Grid, grain, oval, turn

SIDE = 288  # px
DIAMETER = 28  # px; of a cell that has room


class Shape(NamedTuple):
    """How a kind of cell departs from a disc."""

    stretch: float
    wobble: float
    spikes: float
    squareness: float = 2


ROUND = Shape(1.25, 0.015, 0)
SHAPES = (
    *(ROUND, Shape(1.4, 0.04, 0.05), Shape(1.8, 0.07, 0.15), Shape(2, 0.1, 0.3)) * 2,
    *(Shape(2.5, 0.1, 0.8), Shape(6, 0.08, 0.4), Shape(4.5, 0, 0, 3.5)),
)


class Culture(NamedTuple):
    """A field of cells before it is photographed."""

    truth: LabelImage
    height: Image
    """1 at a cell's centre, and 0 where its edge would be without neighbours."""
    nuclei: Image
    diameter: float


def _height(rng: Generator, z: Grid, shape: Shape) -> Image:
    stretch = rng.uniform(1 + (shape.stretch - 1) / 4, shape.stretch) ** 0.5
    z = z.real / stretch + 1j * z.imag * stretch
    z += 1j * rng.normal(0, 0.02 + 1.5 * shape.wobble) * z.real**2
    angles = np.linspace(-np.pi, np.pi, 180)
    edge = 1 + sum(
        rng.normal(0, shape.wobble * 2.5 / n) * np.cos(n * angles + rng.uniform(0, 7))
        for n in range(3, 12)
    )
    for place in rng.uniform(-np.pi, np.pi, rng.integers(2, 6)):
        away = np.abs(np.angle(np.exp(1j * (angles - place))))
        edge += shape.spikes * (rng.random() * np.exp(-away / rng.uniform(0.1, 0.4)) - 0.05)
    power = shape.squareness
    radius = (np.abs(z.real) ** power + np.abs(z.imag) ** power) ** (1 / power)
    return (1 - radius / np.interp(np.angle(z), angles, np.maximum(edge, 0.3))).astype(np.float32)


def drawn_culture(rng: Generator) -> Culture:
    """Cells that lie alone, in colonies or in a sheet, and share the ground where they meet."""
    shape, half = SHAPES[rng.integers(len(SHAPES))], 2 * DIAMETER
    whole = (SIDE + 2 * half,) * 2
    truth, height, nuclei = np.zeros(whole, np.int32), *np.zeros((2, *whole), np.float32)
    warp = (grain(rng, whole, 4) + 1j * grain(rng, whole, 4)) * shape.wobble * rng.uniform(2, 14)
    huddling, crowding = rng.random() ** 0.5, rng.uniform(0.03, 0.25 + 2.5 * shape.wobble)
    sizes, rounded, core = rng.uniform(0.08, 0.28), rng.uniform(0, 0.15), rng.uniform(0.33, 0.6)
    y, x = np.ogrid[-half:half, -half:half]
    cells: list[tuple[complex, complex]] = []
    tries = int(rng.uniform(0.2, 1) ** 3 * 600) + 6
    if rng.random() < 0.2:  # a confluent sheet
        tries, crowding = rng.integers(300, 900), rng.uniform(0.4, 0.65)
    for _ in range(tries):
        place, heading = complex(*rng.uniform(0, SIDE, 2)), turn(rng)
        if cells and rng.random() < huddling:
            place, heading = cells[rng.integers(len(cells))]
            place += DIAMETER * rng.uniform(0.45, 1.1) * turn(rng)
            heading *= np.exp(1j * rng.normal(0, 1.5 / shape.stretch))
        top, left = int(place.imag), int(place.real)
        if min(top, left) < 0 or max(top, left) >= SIDE or truth[top + half, left + half]:
            continue
        box, is_rounded = (
            np.s_[top : top + 2 * half, left : left + 2 * half],
            rng.random() < rounded,
        )
        radius = DIAMETER / 2 * rng.lognormal(0, sizes) * (0.7 if is_rounded else 1)
        z = ((x + 1j * y + warp[box] * (not is_rounded)) * heading / radius).astype(np.complex64)
        own = _height(rng, z, ROUND if is_rounded else shape)
        if np.mean(truth[box][own > 0] > 0) > crowding:
            continue
        cells.append((place, heading))
        won = own > height[box]
        truth[box][won], height[box][won] = len(cells), own[won]
        nucleus = oval(rng, z / core - rng.uniform(0, 0.5) * turn(rng)) ** 0.3
        nuclei[box][won] = (nucleus * (own > 0.1))[won]
    inner = np.s_[half:-half, half:-half]
    truth = label(truth[inner], connectivity=1).astype(np.int32)
    areas = np.bincount(truth.ravel())
    truth[areas[truth] < 25] = 0
    return Culture(truth, height[inner], nuclei[inner], typical_diameter(areas[1:]))


def _matter(rng: Generator, culture: Culture, *, stained: bool) -> Image:
    """How much stain, or how much dry mass, each pixel has."""
    truth, height, nuclei, _ = culture
    inside, shape = truth > 0, truth.shape
    depth = distance(inside & ~find_boundaries(truth, mode="inner")) + inside * np.float32(0.5)

    def each(spread: float) -> Image:
        return rng.lognormal(0, spread, truth.max() + 1).astype(np.float32)[truth]

    dome = (1 - np.exp(-depth / (rng.uniform(0.3, 2.6) ** 2 * each(0.3)))) ** 0.6
    floor = rng.uniform(0.1, 1)
    matter = dome * (floor + (1 - floor) * 2 * height ** rng.uniform(0.7, 2))
    matter *= 1 + nuclei * rng.uniform(-0.85, 1 if stained else 0.4) * (rng.random() < 0.8)
    if rng.random() < 0.35:  # cortical actin, a membrane stain, or ruffles
        rim = np.exp(-depth / rng.uniform(0.7, 2) + rng.uniform(0.1, 0.6) * grain(rng, shape, 3))
        matter += rng.lognormal(0.3, 0.7) * rim * inside
    fine = grain(rng, shape, rng.uniform(0.5, 1.3))
    if rng.random() < 0.3:  # fibres
        fine = 1.5 - 2 * np.minimum(np.abs(grain(rng, shape, rng.uniform(1, 2.5))), 1)
    texture = rng.uniform(0.02, 0.25) * fine * (1 - 0.7 * nuclei)
    matter *= np.exp(texture + rng.uniform(0, 0.25) * grain(rng, shape, 3))
    granules = (grain(rng, shape, 0.7) > rng.uniform(1.2, 3.5)) * height * (nuclei == 0)
    nucleoli = (grain(rng, shape, 1.3) > rng.uniform(1, 2.5)) * (nuclei > 0.8)
    matter += rng.uniform(0, 1.2) * granules + rng.uniform(-0.2, 0.6) * nucleoli
    return (matter * each(rng.uniform(0.1, 0.6 if stained else 0.45))).astype(np.float32)


def relief(rng: Generator, image: Image) -> Image:
    """The slope in a random direction, as DIC and oblique light show it."""
    towards = turn(rng)
    across, down = (cv2.Sobel(image, cv2.CV_32F, *order) / 4 for order in ((1, 0), (0, 1)))
    return towards.real * across + towards.imag * down


def photographed_culture(rng: Generator, culture: Culture) -> Image:
    """The cells under one of the microscopes, without noise. Their contrast is about 1."""
    optics = rng.choice(["stain", "phase", "brightfield", "dic"], p=[0.42, 0.25, 0.23, 0.1])
    matter = _matter(rng, culture, stained=optics == "stain")
    dust = grain(rng, matter.shape, rng.uniform(0.7, 1.5)) > rng.uniform(2.6, 5)
    matter = blur(matter + dust * np.float32(rng.uniform(0.2, 1)), rng.uniform(0.5, 1.1))
    if optics == "stain":
        image = matter + rng.uniform(0, 0.4) * blur(matter, 6)
        image *= -1 if rng.random() < 0.1 else 1  # a dye that absorbs
    elif optics == "phase":
        shift = (matter - rng.uniform(0.7, 1) * blur(matter, rng.uniform(1.5, 5))) * rng.uniform(
            1, 4
        )
        image = rng.uniform(0, 1.5) * (1 - np.cos(shift)) - np.sin(shift)
    elif optics == "brightfield":
        focus = rng.uniform(0.5, 1.4)
        image = (blur(matter, focus) - blur(matter, 1.7 * focus)) * rng.choice([-1, 1, 1])
        image += rng.normal(0, 0.04) * matter + rng.normal(0, 0.1) * relief(rng, matter)
    else:
        image = relief(rng, matter) + rng.normal(0, 0.1) * matter
    return (image / (np.abs(image[culture.truth > 0]).mean() + 1e-6)).astype(np.float32)
