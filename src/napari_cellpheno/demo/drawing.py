"""Drawing one synthetic field: touching cells of six phenotypes, under a microscope's faults."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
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

    def towards(self, other: "Appearance", share: float) -> "Appearance":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Appearance(*(mine + share * (theirs - mine) for mine, theirs in pairs))


LOOKS = {
    "Interphase": Appearance(21, 16, 10, 8),
    "Mitotic": Appearance(13, 12, 9, 4.2, 2.0, 1.4, 0.9, 0.02, cortex=1.0, fibres=0, spindle=1.8),
    "Apoptotic": Appearance(
        12, 11, 6, 5.5, 1.8, 1.2, 0.45, 0.2, 0.45, fibres=0, nucleus_ruffle=0.1
    ),
    "Elongated": Appearance(38, 10, 12, 6, tubulin=1.25, ruffle=0.05, fibres=0.35),
    "Spread": Appearance(32, 27, 13, 11, 0.8, 0.75, 0.75, cortex=0.3, fibres=0.55),
    "Lobed": Appearance(24, 20, 11.5, 10, 1.05, grain=0.25, nucleus_ruffle=0.13),
}


@dataclass(frozen=True)
class DrawnCell:
    x: int
    y: int
    phenotype: str


def draw_field(
    rng: np.random.Generator, shares: Mapping[str, float], cell_count: int
) -> tuple[dict[str, NDArray[np.uint16]], list[DrawnCell]]:
    """12-bit images by channel, and where each cell was drawn. `shares` sum to 1."""
    cells = _scatter(rng, shares, cell_count)
    padded = SIZE + 2 * _PATCH
    light = np.zeros((len(CHANNELS), padded, padded), np.float32)
    # Each pixel shows the cell that it is deepest inside, so neighbours press against each other.
    depth = np.full((padded, padded), np.inf, np.float32)
    for cell in cells:
        window = np.s_[cell.y : cell.y + 2 * _PATCH + 1, cell.x : cell.x + 2 * _PATCH + 1]
        # Real phenotypes come in degrees, and the mild cases are the ones a classifier doubts.
        look = LOOKS[cell.phenotype].towards(LOOKS["Interphase"], 0.9 * rng.beta(0.8, 3))
        stains, radius = _draw_cell(rng, look)
        owned = (radius < depth[window]) & (radius < 1.15)
        depth[window][owned] = radius[owned]
        light[0][window] += stains[0]
        for channel in (1, 2):
            light[channel][window][owned] = stains[channel][owned]
    seen = light[:, _PATCH:-_PATCH, _PATCH:-_PATCH]
    images = zip(CHANNELS, seen, _PHOTONS, strict=True)
    return {name: _photograph(rng, plane, photons) for name, plane, photons in images}, cells


def _scatter(rng: np.random.Generator, shares: Mapping[str, float], count: int) -> list[DrawnCell]:
    """Place cells in colonies, close enough for bodies, and a few nuclei, to touch."""
    places, sizes = np.empty((0, 2)), np.empty(0)
    cells: list[DrawnCell] = []
    for phenotype in rng.choice(list(shares), count, p=list(shares.values())):
        size = float(np.sqrt(LOOKS[phenotype].length * LOOKS[phenotype].width))
        for _ in range(30):
            place = rng.uniform(0, SIZE, 2)
            if cells and rng.random() < 0.5:
                place = rng.choice(places) + rng.normal(0, 30, 2)
            room = np.hypot(*(places - place).T) / (sizes + size)
            if (place >= 0).all() and (place < SIZE).all() and (room > rng.uniform(0.6, 1)).all():
                places, sizes = np.vstack([places, place]), np.append(sizes, size)
                cells.append(DrawnCell(int(place[0]), int(place[1]), str(phenotype)))
                break
    return cells


def _draw_cell(rng: np.random.Generator, look: Appearance) -> tuple[list[Plane], Plane]:
    """The three stains of one cell, and each pixel's radius, which is 1 at the cell's edge."""
    y, x = np.mgrid[-_PATCH : _PATCH + 1, -_PATCH : _PATCH + 1].astype(np.float32)
    turn, scale = rng.uniform(0, np.pi), rng.lognormal(0, 0.09)
    along = (x * np.cos(turn) + y * np.sin(turn)) / scale
    across = (y * np.cos(turn) - x * np.sin(turn)) / scale
    radius = _outline(rng, along / look.length, across / look.width, look.ruffle)
    body = _inside(radius, 14) * _inside(np.hypot(x, y) / (_PATCH - 3), 40)
    in_nucleus = along / look.nucleus_length, across / look.nucleus_width
    nucleus = _inside(_outline(rng, *in_nucleus, look.nucleus_ruffle), 16)

    fibres = np.sin(across * rng.uniform(0.8, 1.2) + 1.5 * _mottle(rng, 6))
    cortex = np.exp(-(((radius - 0.9) / 0.1) ** 2))
    spindle = np.exp(-((along / 4.5) ** 2) - ((np.abs(across) - 6) / 3.5) ** 2)
    rays = np.sin(11 * np.arctan2(y, x) + 2 * _mottle(rng, 4))
    stains = [
        nucleus * (1 + look.grain * _mottle(rng, 1.2)),
        body * (0.6 + look.cortex * cortex + look.fibres * 0.5 * fibres + 0.08 * _mottle(rng, 1.5)),
        body * ((1.2 - 0.7 * radius) * (1 - 0.45 * nucleus) * (1 + look.fibres * 0.6 * rays))
        + look.spindle * spindle,
    ]
    gains = np.array([look.dna, look.actin, look.tubulin]) * rng.lognormal(0, 0.16, 3)
    return [np.maximum(stain * gain, 0) for stain, gain in zip(stains, gains, strict=True)], radius


def _outline(rng: np.random.Generator, along: Plane, across: Plane, ruffle: float) -> Plane:
    u, v = along * rng.lognormal(0, 0.07), across * rng.lognormal(0, 0.07)
    angle = np.arctan2(v, u)
    waves = sum(np.cos(lobes * angle + rng.uniform(0, 2 * np.pi)) for lobes in (3, 4, 5))
    return np.asarray(np.hypot(u, v) / (1 + 0.7 * ruffle * waves), np.float32)


def _inside(radius: Plane, sharpness: float) -> Plane:
    return np.asarray(0.5 + 0.5 * np.tanh(sharpness * (1 - radius)), np.float32)


def _mottle(rng: np.random.Generator, width: float) -> Plane:
    noise = rng.standard_normal((2 * _PATCH + 1,) * 2, np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), width)
    return np.asarray(smooth / smooth.std(), np.float32)


def _photograph(rng: np.random.Generator, light: Plane, photons: int) -> NDArray[np.uint16]:
    """Add blur, stray light, a lamp that is off centre, shot noise and read noise."""
    y, x = np.ogrid[:SIZE, :SIZE]
    lamp = 1 - 0.55 * ((x / SIZE - 0.42) ** 2 + (y / SIZE - 0.55) ** 2)
    blurred = cv2.GaussianBlur(light, (0, 0), 0.9) + 0.08 * cv2.GaussianBlur(light, (0, 0), 7)
    expected = photons * lamp * (blurred + 0.06)
    counts = rng.normal(expected + _CAMERA_OFFSET, np.sqrt(2 * expected + 60))
    return np.asarray(counts.clip(0, 4095).round(), np.uint16)
