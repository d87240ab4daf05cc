"""Drawing synthetic fields and stacks in which a protein lies in one of five patterns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Intensity = NDArray[np.floating[Any]]
CameraImage = NDArray[np.uint16]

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
class PatternCell:
    """A drawn cell's centre, in pixels, and its true pattern. `z` is 0 in a flat field."""

    x: int
    y: int
    z: int
    pattern: str


class _CellGeometry(NamedTuple):
    """Each voxel's (z, y, x) coordinates, and radii that are 1 at the edge of body or nucleus."""

    coordinates: Intensity
    body: Intensity
    nucleus: Intensity

    @property
    def cytoplasm(self) -> Intensity:
        return _inside(self.body) * (1 - _inside(self.nucleus))


def draw_field(
    rng: np.random.Generator,
    patterns: Sequence[str] = (),
    *,
    rows: int = 5,
    columns: int = 5,
    stack: bool = False,
) -> tuple[dict[str, NDArray[np.uint16]], list[PatternCell]]:
    """Draw a field of synthetic cells, each with a protein in a known pattern.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness.
    patterns : sequence of str, optional
        Some of `PATTERNS`, by default all. Each gets an equal number of the cells.
    rows, columns : int
        The size of the grid of cells.
    stack : bool
        Whether to draw a z-stack.

    Returns
    -------
    images : dict of uint16 arrays
        12-bit "DNA", "Body" and "Protein" images: (y, x) with pixels of `PIXEL_SIZE` µm, or with
        `stack` (z, y, x) at `SPACING`.
    cells : list of PatternCell
        Each cell's `x`, `y`, `z` and `pattern`.

    Examples
    --------
    >>> images, cells = draw_field(np.random.default_rng(0), ["Punctate"], rows=1, columns=2)
    >>> images["Protein"].shape, [cell.pattern for cell in cells]
    ((69, 115), ['Punctate', 'Punctate'])
    """
    planes = PLANES if stack else 1
    shape = (planes, *((count - 1) * _PITCH + 2 * _PATCH + 9 for count in (rows, columns)))
    light = np.zeros((len(CHANNELS), *shape))
    depth = np.full(shape, np.inf)
    cells = []
    chosen = rng.permutation(np.resize(patterns or PATTERNS, rows * columns))
    for pattern, site in zip(chosen, np.ndindex(rows, columns), strict=True):
        y, x = np.array(site) * _PITCH + _PATCH + rng.integers(0, 9, 2)
        offset = int(rng.integers(2))
        z = planes // 2 - offset if stack else 0
        cell = _draw_cell(rng, np.arange(planes) - z)
        window = np.s_[:, y - _PATCH : y + _PATCH + 1, x - _PATCH : x + _PATCH + 1]
        # Each voxel shows the cell that it is deepest inside, so neighbours press on each other.
        owned = cell.body < depth[window]
        depth[window][owned] = cell.body[owned]
        for channel, stain in zip(light, _stains(rng, cell, pattern), strict=True):
            channel[window][owned] = rng.lognormal(0, 0.15) * stain[owned]
        cells.append(PatternCell(int(x), int(y), z, str(pattern)))
    images = {}
    for name, channel, photons in zip(CHANNELS, light, _PHOTONS, strict=True):
        image = _camera_image(rng, channel, photons)
        images[name] = image if stack else image[0]
    return images, cells


def _draw_cell(rng: np.random.Generator, planes: NDArray[np.int64]) -> _CellGeometry:
    side = np.arange(-_PATCH, _PATCH + 1) * PIXEL_SIZE
    z, y, x = np.meshgrid(planes * SPACING[0], side, side, indexing="ij")
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, np.pi))
    coordinates = np.array([z, turned.imag, turned.real])
    angle = np.angle(turned[0])
    ruffle = sum(0.04 * np.cos(lobes * angle + rng.uniform(0, 2 * np.pi)) for lobes in (3, 4, 5))
    radii = []
    for typical_axes in (_BODY, _NUCLEUS):
        axes = typical_axes * rng.lognormal(0, 0.06, 3)
        radii.append(np.linalg.norm(coordinates / axes[:, None, None, None], axis=0))
    body, nucleus = radii
    return _CellGeometry(coordinates, body / (1 + ruffle), nucleus)


def _stains(rng: np.random.Generator, cell: _CellGeometry, pattern: str) -> list[Intensity]:
    """The intensity of one cell in each of `CHANNELS`."""
    # Some protein is always unbound, and the cells with most of that are the hard ones.
    unbound = rng.uniform(0.05, 0.4) * _inside(cell.body)
    return [
        _inside(cell.nucleus) * (1 + 0.12 * _smooth_noise(rng, cell, 0.5)),
        _inside(cell.body) * (1.1 - 0.5 * cell.body + 0.05 * _smooth_noise(rng, cell, 0.6)),
        unbound + _PROTEINS[pattern](rng, cell),
    ]


def _diffuse(rng: np.random.Generator, cell: _CellGeometry) -> Intensity:
    thickness = 0.65 - 0.3 * cell.body
    return np.asarray(_inside(cell.body) * (thickness + 0.04 * _smooth_noise(rng, cell, 1)))


def _punctate(rng: np.random.Generator, cell: _CellGeometry) -> Intensity:
    count = rng.integers(10, 22) * (3 if len(cell.body) > 1 else 1)
    return 1.3 * _spots(rng, cell, cell.cytoplasm > 0.9, count, 0.55)


def _perinuclear(rng: np.random.Generator, cell: _CellGeometry) -> Intensity:
    side = np.cos(np.arctan2(*cell.coordinates[1:]) - rng.uniform(0, 2 * np.pi))
    shell = np.exp(-(((cell.nucleus - 1.22) / 0.2) ** 2)) * cell.cytoplasm
    return np.asarray(shell * (0.7 + 0.35 * side + 0.15 * _smooth_noise(rng, cell, 0.7)))


def _nucleolar(rng: np.random.Generator, cell: _CellGeometry) -> Intensity:
    return 1.3 * _spots(rng, cell, cell.nucleus < 0.65, rng.integers(1, 5), rng.uniform(0.9, 1.3))


def _fibrous(rng: np.random.Generator, cell: _CellGeometry) -> Intensity:
    z, across, along = cell.coordinates
    light = np.zeros_like(z)
    for offset in np.arange(-6, 7, 2.4):
        path = offset + rng.normal(0, 0.4) + along * rng.normal(0, 0.15)
        height = rng.uniform(-2, 2)
        if len(z) == 1:
            height = 0
        light += np.exp(-(((across - path) / 0.45) ** 2) - (z - height) ** 2)
    return np.asarray(light * cell.cytoplasm)


_PROTEINS: dict[str, Callable[[np.random.Generator, _CellGeometry], Intensity]] = {
    "Diffuse": _diffuse,
    "Punctate": _punctate,
    "Perinuclear": _perinuclear,
    "Nucleolar": _nucleolar,
    "Fibrous": _fibrous,
}
PATTERNS = tuple(_PROTEINS)


def _spots(
    rng: np.random.Generator,
    cell: _CellGeometry,
    where: NDArray[np.bool_],
    count: Any,
    radius: float,
) -> Intensity:
    """`count` round spots of this radius in µm, centred at random within `where`."""
    centres = np.zeros(where.shape, bool)
    centres.flat[rng.choice(np.flatnonzero(where), count)] = True
    away = ndimage.distance_transform_edt(~centres, SPACING)
    return np.asarray(np.exp(-((away / radius) ** 4)))


def _inside(radius: Intensity) -> Intensity:
    return np.asarray(0.5 + 0.5 * np.tanh(14 * (1 - radius)))


def _smooth_noise(rng: np.random.Generator, cell: _CellGeometry, width: float) -> Intensity:
    noise = rng.standard_normal(cell.body.shape)
    smooth = ndimage.gaussian_filter(noise, np.divide(width, SPACING))
    return np.asarray(smooth / smooth.std())


def _camera_image(rng: np.random.Generator, light: Intensity, photons: int) -> NDArray[np.uint16]:
    """Add blur, which is longest along z, out-of-focus haze, shot noise and read noise."""
    sharp, haze = (ndimage.gaussian_filter(light, s) for s in [(0.6, 0.8, 0.8), (2, 4, 4)])
    expected = photons * (np.maximum(sharp + 0.1 * haze, 0) + 0.04)
    counts = rng.normal(expected + _CAMERA_OFFSET, np.sqrt(2 * expected + 60))
    return np.asarray(counts.clip(0, 4095).round(), np.uint16)
