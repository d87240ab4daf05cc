"""Drawing one synthetic field: touching cells of seven phenotypes, under a microscope's faults."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Plane: TypeAlias = NDArray[np.float32]

CHANNELS = ("DNA", "Actin", "Tubulin")
SIZE = 448
_PATCH = 44  # half the side of the square in which one cell is drawn
_CAMERA_OFFSET = 100
_PHOTONS = (1300, 700, 800)
_Y, _X = np.mgrid[-_PATCH : _PATCH + 1, -_PATCH : _PATCH + 1].astype(np.float32)
_DISTANCE, _DIRECTION = np.hypot(_X, _Y), np.arctan2(_Y, _X)


@dataclass(frozen=True)
class Appearance:
    """A phenotype's typical cell. Lengths are half-axes in pixels."""

    length: float
    width: float
    nucleus_length: float
    nucleus_width: float
    dna: float = 1.0
    actin: float = 1.0
    tubulin: float = 1.0
    ruffle: float = 0.1
    grain: float = 0.15
    cortex: float = 0.5
    fibres: float = 0.2
    spindle: float = 0.0
    nucleus_ruffle: float = 0.03
    foci: float = 0.0

    def towards(self, other: "Appearance", fraction: float) -> "Appearance":
        """The appearance that lies this fraction of the way to another."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Appearance(*(mine + fraction * (theirs - mine) for mine, theirs in pairs))


APPEARANCES = {
    "Interphase": Appearance(21, 16, 10, 8),
    "Mitotic": Appearance(
        13,
        12,
        9,
        4.2,
        dna=2.0,
        actin=1.4,
        tubulin=0.9,
        ruffle=0.02,
        cortex=1.0,
        fibres=0,
        spindle=1.8,
    ),
    "Apoptotic": Appearance(
        12,
        11,
        6,
        5.5,
        dna=1.8,
        actin=1.2,
        tubulin=0.45,
        ruffle=0.2,
        grain=0.45,
        fibres=0,
        nucleus_ruffle=0.1,
    ),
    "Elongated": Appearance(38, 10, 12, 6, tubulin=1.25, ruffle=0.05, fibres=0.35),
    "Spread": Appearance(
        32, 27, 13, 11, dna=0.8, actin=0.75, tubulin=0.75, cortex=0.3, fibres=0.55
    ),
    "Lobed": Appearance(24, 20, 11.5, 10, dna=1.05, grain=0.25, nucleus_ruffle=0.13),
    "Foci": Appearance(24, 19, 12, 10, dna=0.7, grain=0.08, foci=7),
}


@dataclass(frozen=True)
class DrawnCell:
    """A drawn cell's centre, in pixels, and its true phenotype."""

    x: int
    y: int
    phenotype: str


def draw_field(
    rng: np.random.Generator, fractions: Mapping[str, float], cell_count: int
) -> tuple[dict[str, NDArray[np.uint16]], list[DrawnCell]]:
    """12-bit images by channel, and where each cell was drawn. `fractions` sum to 1."""
    cells = _scatter(rng, fractions, cell_count)
    padded = SIZE + 2 * _PATCH
    light = np.zeros((len(CHANNELS), padded, padded), np.float32)
    # Each pixel shows the cell that it is deepest inside, so neighbours press against each other.
    depth = np.full((padded, padded), np.inf, np.float32)
    for cell in cells:
        window = np.s_[cell.y : cell.y + 2 * _PATCH + 1, cell.x : cell.x + 2 * _PATCH + 1]
        # Real phenotypes come in degrees, and the mild cases are the hard ones to classify.
        mildness = 0.9 * rng.beta(0.8, 3)
        appearance = APPEARANCES[cell.phenotype].towards(APPEARANCES["Interphase"], mildness)
        stains, radius = _draw_cell(rng, appearance)
        owned = (radius < depth[window]) & (radius < 1.15)
        depth[window][owned] = radius[owned]
        light[0][window] += stains[0]
        for channel in (1, 2):
            light[channel][window][owned] = stains[channel][owned]
    seen = light[:, _PATCH:-_PATCH, _PATCH:-_PATCH]
    images = zip(CHANNELS, seen, _PHOTONS, strict=True)
    return {name: _camera_image(rng, plane, photons) for name, plane, photons in images}, cells


def _scatter(
    rng: np.random.Generator, fractions: Mapping[str, float], count: int
) -> list[DrawnCell]:
    """Place cells in colonies, close enough for bodies, and a few nuclei, to touch."""
    centres, sizes = np.empty((0, 2)), np.empty(0)
    cells: list[DrawnCell] = []
    for phenotype in rng.choice(list(fractions), count, p=list(fractions.values())):
        size = float(np.sqrt(APPEARANCES[phenotype].length * APPEARANCES[phenotype].width))
        for _ in range(30):
            centre = rng.uniform(0, SIZE, 2)
            if cells and rng.random() < 0.5:
                centre = rng.choice(centres) + rng.normal(0, 30, 2)
            room = np.hypot(*(centres - centre).T) / (sizes + size)
            if (centre >= 0).all() and (centre < SIZE).all() and (room > rng.uniform(0.6, 1)).all():
                centres, sizes = np.vstack([centres, centre]), np.append(sizes, size)
                cells.append(DrawnCell(int(centre[0]), int(centre[1]), str(phenotype)))
                break
    return cells


def _draw_cell(rng: np.random.Generator, appearance: Appearance) -> tuple[list[Plane], Plane]:
    """The three stains of one cell, and each pixel's radius, which is 1 at the cell's edge."""
    # Factors are Python's floats: NumPy's would make the planes float64, and several times slower.
    angle = rng.uniform(0, np.pi)
    scale = rng.lognormal(0, 0.09)
    cos, sin = math.cos(angle) / scale, math.sin(angle) / scale
    along, across = _X * cos + _Y * sin, _Y * cos - _X * sin
    radius = _outline(rng, along / appearance.length, across / appearance.width, appearance.ruffle)
    body = _inside(radius, 14) * _inside(_DISTANCE / (_PATCH - 3), 40)
    in_nucleus = along / appearance.nucleus_length, across / appearance.nucleus_width
    nucleus = _inside(_outline(rng, *in_nucleus, appearance.nucleus_ruffle), 16)

    fibres = np.sin(across * rng.uniform(0.8, 1.2) + 1.5 * _smooth_noise(rng, 6))
    cortex = _bell(((radius - 0.9) / 0.1) ** 2)
    spindle = _bell((along / 4.5) ** 2 + ((np.abs(across) - 6) / 3.5) ** 2)
    rays = np.sin(11 * _DIRECTION + 2 * _smooth_noise(rng, 4))
    dna = nucleus * (1 + appearance.grain * _smooth_noise(rng, 1.2))
    if appearance.foci:
        dna += _foci(rng, nucleus, round(appearance.foci * rng.uniform(0.7, 1.3)))
    actin = 0.6 + appearance.cortex * cortex + appearance.fibres * 0.5 * fibres
    actin = actin + 0.08 * _smooth_noise(rng, 1.5)
    tubulin = (1.2 - 0.7 * radius) * (1 - 0.45 * nucleus) * (1 + appearance.fibres * 0.6 * rays)
    stains = [dna, body * actin, body * tubulin + appearance.spindle * spindle]
    typical_gains = np.array([appearance.dna, appearance.actin, appearance.tubulin])
    gains = (typical_gains * rng.lognormal(0, 0.16, 3)).tolist()
    return [np.maximum(stain * gain, 0) for stain, gain in zip(stains, gains, strict=True)], radius


def _foci(rng: np.random.Generator, nucleus: Plane, count: int) -> Plane:
    """Specks of dense chromatin within a nucleus, as senescent cells have."""
    light, free = np.zeros_like(nucleus), nucleus > 0.99
    for _ in range(count):
        if free.any():
            at = rng.choice(np.flatnonzero(free))
            squares = (_X - _X.flat[at]) ** 2 + (_Y - _Y.flat[at]) ** 2
            light += rng.uniform(2.2, 3.2) * _bell(squares / 1.3)
            free &= squares > 20
    return light


def _outline(rng: np.random.Generator, along: Plane, across: Plane, ruffle: float) -> Plane:
    """Each pixel's radius in an ellipse with a wavy edge, at which it is 1."""
    u, v = along * rng.lognormal(0, 0.07), across * rng.lognormal(0, 0.07)
    angle = np.arctan2(v, u)
    waves = sum(np.cos(lobes * angle + rng.uniform(0, 2 * np.pi)) for lobes in (3, 4, 5))
    return np.asarray(np.sqrt(u * u + v * v) / (1 + 0.7 * ruffle * waves), np.float32)


def _inside(radius: Plane, steepness: float) -> Plane:
    """A soft mask: 1 well within a radius of 1, and 0 well beyond it."""
    return np.asarray(0.5 + 0.5 * np.tanh(steepness * (1 - radius)), np.float32)


def _bell(squares: Plane) -> Plane:
    """exp(−squares), kept above the denormal numbers, with which arithmetic is slow."""
    return np.exp(-np.minimum(squares, 30))


def _smooth_noise(rng: np.random.Generator, width: float) -> Plane:
    """A patch of blurred noise with a standard deviation of 1."""
    noise = rng.standard_normal((2 * _PATCH + 1,) * 2, np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), width)
    return np.asarray(smooth / cv2.meanStdDev(smooth)[1].item(), np.float32)


def _camera_image(rng: np.random.Generator, light: Plane, photons: int) -> NDArray[np.uint16]:
    """Add blur, stray light, a lamp that is off centre, shot noise and read noise."""
    y, x = np.ogrid[:SIZE, :SIZE]
    lamp = 1 - 0.55 * ((x / SIZE - 0.42) ** 2 + (y / SIZE - 0.55) ** 2)
    blurred = cv2.GaussianBlur(light, (0, 0), 0.9) + 0.08 * cv2.GaussianBlur(light, (0, 0), 7)
    expected = photons * lamp * (blurred + 0.06)
    noise = np.sqrt(2 * expected + 60) * rng.standard_normal(expected.shape)
    counts = expected + _CAMERA_OFFSET + noise
    return np.asarray(counts.clip(0, 4095).round(), np.uint16)
