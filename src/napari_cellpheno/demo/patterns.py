"""Drawing synthetic fields and stacks in which a protein lies in one of five patterns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Light = NDArray[np.floating[Any]]
Image = NDArray[np.uint16]

CHANNELS = ("DNA", "Body", "Protein")
PIXEL_SIZE = 0.4  # µm, as are all lengths here
SPACING = (1.0, PIXEL_SIZE, PIXEL_SIZE)
PLANES = 14
_PITCH = 46  # pixels between neighbours, which is close enough for some to touch
_PATCH = 30  # half the side of the square in which one cell is drawn
_BODY, _NUCLEUS = (4.4, 7.6, 9.2), (2.8, 3.7, 4.6)  # half-axes
_PHOTONS = (1300, 700, 900)
_CAMERA_OFFSET = 100


@dataclass(frozen=True)
class DrawnCell:
    """The centre is in pixels. `z` is 0 in a flat field."""

    x: int
    y: int
    z: int
    pattern: str


class _Cell(NamedTuple):
    """Each voxel's (z, y, x) `place`, and radii that are 1 at the edge of the body or nucleus."""

    place: Light
    body: Light
    nucleus: Light

    @property
    def cytoplasm(self) -> Light:
        return _inside(self.body) * (1 - _inside(self.nucleus))


def draw_field(
    rng: np.random.Generator,
    patterns: Sequence[str] = (),
    *,
    rows: int = 5,
    columns: int = 5,
    stack: bool = False,
) -> tuple[dict[str, NDArray[np.uint16]], list[DrawnCell]]:
    """12-bit images by channel, and the cells, which share `patterns` (by default all) evenly.

    Images are (y, x) with pixels of `PIXEL_SIZE`, or with `stack` (z, y, x) at `SPACING`.
    """
    planes = PLANES if stack else 1
    shape = (planes, *((count - 1) * _PITCH + 2 * _PATCH + 9 for count in (rows, columns)))
    light, depth = np.zeros((len(CHANNELS), *shape)), np.full(shape, np.inf)
    cells = []
    chosen = rng.permutation(np.resize(patterns or PATTERNS, rows * columns))
    for pattern, site in zip(chosen, np.ndindex(rows, columns), strict=True):
        y, x = np.array(site) * _PITCH + _PATCH + rng.integers(0, 9, 2)
        z = planes // 2 - int(rng.integers(2)) * stack
        cell = _draw_cell(rng, np.arange(planes) - z)
        window = np.s_[:, y - _PATCH : y + _PATCH + 1, x - _PATCH : x + _PATCH + 1]
        # Each voxel shows the cell that it is deepest inside, so neighbours press on each other.
        owned = cell.body < depth[window]
        depth[window][owned] = cell.body[owned]
        for channel, stain in zip(light, _stains(rng, cell, pattern), strict=True):
            channel[window][owned] = rng.lognormal(0, 0.15) * stain[owned]
        cells.append(DrawnCell(int(x), int(y), z, str(pattern)))
    images = (_photograph(rng, *channel) for channel in zip(light, _PHOTONS, strict=True))
    return dict(zip(CHANNELS, (i if stack else i[0] for i in images), strict=True)), cells


def _draw_cell(rng: np.random.Generator, planes: NDArray[np.int64]) -> _Cell:
    side = np.arange(-_PATCH, _PATCH + 1) * PIXEL_SIZE
    z, y, x = np.meshgrid(planes * SPACING[0], side, side, indexing="ij")
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, np.pi))
    place = np.array([z, turned.imag, turned.real])
    angle = np.angle(turned[0])
    ruffle = sum(0.04 * np.cos(lobes * angle + rng.uniform(0, 2 * np.pi)) for lobes in (3, 4, 5))
    body, nucleus = (
        np.linalg.norm(place / (axes * rng.lognormal(0, 0.06, 3))[:, None, None, None], axis=0)
        for axes in (_BODY, _NUCLEUS)
    )
    return _Cell(place, body / (1 + ruffle), nucleus)


def _stains(rng: np.random.Generator, cell: _Cell, pattern: str) -> list[Light]:
    # Some protein is always unbound, and the cells with most of that are the hard ones.
    unbound = rng.uniform(0.05, 0.4) * _inside(cell.body)
    return [
        _inside(cell.nucleus) * (1 + 0.12 * _mottle(rng, cell, 0.5)),
        _inside(cell.body) * (1.1 - 0.5 * cell.body + 0.05 * _mottle(rng, cell, 0.6)),
        unbound + _PROTEINS[pattern](rng, cell),
    ]


def _diffuse(rng: np.random.Generator, cell: _Cell) -> Light:
    thickness = 0.65 - 0.3 * cell.body
    return np.asarray(_inside(cell.body) * (thickness + 0.04 * _mottle(rng, cell, 1)))


def _punctate(rng: np.random.Generator, cell: _Cell) -> Light:
    count = rng.integers(10, 22) * (3 if len(cell.body) > 1 else 1)
    return 1.3 * _spots(rng, cell, cell.cytoplasm > 0.9, count, 0.55)


def _perinuclear(rng: np.random.Generator, cell: _Cell) -> Light:
    side = np.cos(np.arctan2(*cell.place[1:]) - rng.uniform(0, 2 * np.pi))
    shell = np.exp(-(((cell.nucleus - 1.22) / 0.2) ** 2)) * cell.cytoplasm
    return np.asarray(shell * (0.7 + 0.35 * side + 0.15 * _mottle(rng, cell, 0.7)))


def _nucleolar(rng: np.random.Generator, cell: _Cell) -> Light:
    return 1.3 * _spots(rng, cell, cell.nucleus < 0.65, rng.integers(1, 5), rng.uniform(0.9, 1.3))


def _fibrous(rng: np.random.Generator, cell: _Cell) -> Light:
    z, across, along = cell.place
    light = np.zeros_like(z)
    for offset in np.arange(-6, 7, 2.4):
        path = offset + rng.normal(0, 0.4) + along * rng.normal(0, 0.15)
        height = rng.uniform(-2, 2) * (len(z) > 1)
        light += np.exp(-(((across - path) / 0.45) ** 2) - (z - height) ** 2)
    return np.asarray(light * cell.cytoplasm)


_PROTEINS: dict[str, Callable[[np.random.Generator, _Cell], Light]] = {
    "Diffuse": _diffuse,
    "Punctate": _punctate,
    "Perinuclear": _perinuclear,
    "Nucleolar": _nucleolar,
    "Fibrous": _fibrous,
}
PATTERNS = tuple(_PROTEINS)


def _spots(
    rng: np.random.Generator, cell: _Cell, where: NDArray[np.bool_], count: Any, radius: float
) -> Light:
    centres = np.zeros(where.shape, bool)
    centres.flat[rng.choice(np.flatnonzero(where), count)] = True
    away = ndimage.distance_transform_edt(~centres, SPACING)
    return np.asarray(np.exp(-((away / radius) ** 4)))


def _inside(radius: Light) -> Light:
    return np.asarray(0.5 + 0.5 * np.tanh(14 * (1 - radius)))


def _mottle(rng: np.random.Generator, cell: _Cell, width: float) -> Light:
    noise = rng.standard_normal(cell.body.shape)
    smooth = ndimage.gaussian_filter(noise, np.divide(width, SPACING))
    return np.asarray(smooth / smooth.std())


def _photograph(rng: np.random.Generator, light: Light, photons: int) -> NDArray[np.uint16]:
    """Add blur, which is longest along z, out-of-focus haze, shot noise and read noise."""
    sharp, haze = (ndimage.gaussian_filter(light, s) for s in [(0.6, 0.8, 0.8), (2, 4, 4)])
    expected = photons * (np.maximum(sharp + 0.1 * haze, 0) + 0.04)
    counts = rng.normal(expected + _CAMERA_OFFSET, np.sqrt(2 * expected + 60))
    return np.asarray(counts.clip(0, 4095).round(), np.uint16)
