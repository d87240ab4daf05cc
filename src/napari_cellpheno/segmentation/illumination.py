"""Illumination (flat-field) correction, estimated from many fields of one channel."""

from collections.abc import Iterable
from typing import Any, cast

import cv2
import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

GRID = 33  # a model's points along each side, the first and last on the border
BLOCKS = 16  # places along each side where a field's background is read
MIN_FIELDS = 4


def estimate_illumination(images: Iterable[ArrayLike]) -> NDArray[np.float32]:
    """Estimate the shading and background of one channel.

    The gain comes from how bright cells are at each place, not from the background, which holds
    the camera's unknown offset. A pattern that the fields do not agree on is left out, so with
    under 4 fields or even illumination the model changes nothing.

    Parameters
    ----------
    images
        The (y, x) images of one channel in many fields; 20 to 50 will do.

    Returns
    -------
    numpy.ndarray
        A (2, 33, 33) model for `correct_illumination`, on a (y, x) grid over the field: the gain,
        whose mean is about 1, and the background in the images' units.

    Examples
    --------
    >>> import numpy as np
    >>> ramp = np.tile(np.linspace(100, 200, 64), (64, 1))
    >>> gain, background = estimate_illumination([ramp] * 8)
    >>> bool(background[16, 0] < background[16, -1])
    True
    """
    small = [_small(image) for image in images]
    model = np.array([np.ones((GRID, GRID)), np.zeros((GRID, GRID))], np.float32)
    small = [image for image in small if min(image.shape) >= BLOCKS]
    if len(small) < MIN_FIELDS:
        return model
    backgrounds = np.array([_dim_places(image) for image in small])
    model[1] = np.median(backgrounds) + _agreed_surface(_background_readings(backgrounds), degree=4)
    for _ in range(2):  # the second round sees the cells that shade had hidden
        readings = [
            _bright_places(FlatField(model, image.shape, 0).applied(image)) for image in small
        ]
        for reading in readings:
            y, x = np.round((reading[:2] + 1) / 2 * (GRID - 1)).astype(np.intp)
            reading[2] += np.log(model[0, y, x])
        model[0] = np.exp(np.clip(_agreed_surface(readings, degree=2), -1.5, 1.5))
    return model


def correct_illumination(image: ArrayLike, model: ArrayLike) -> NDArray[np.float32]:
    """Correct an image for uneven illumination.

    Parameters
    ----------
    image
        A (y, x) or (y, x, RGB) image.
    model
        The (2, 33, 33) gain and background that `estimate_illumination` gave for its channel.

    Returns
    -------
    numpy.ndarray
        The float32 image as if evenly lit, in its own units. The background keeps its mean level.

    Examples
    --------
    >>> import numpy as np
    >>> model = np.stack([np.ones((33, 33)), np.tile(np.linspace(0, 20, 33), (33, 1))])
    >>> correct_illumination([[100, 110, 120]], model).round().tolist()
    [[110.0, 110.0, 110.0]]
    """
    array, surfaces = filters2d.checked_image(image), np.asarray(model, np.float32)
    if surfaces.shape != (2, GRID, GRID) or not (surfaces[0] > 0).all():
        raise CellphenoError(
            f"Cannot correct illumination with an array of shape {surfaces.shape}: it is not a "
            "model, or has a gain of zero. Estimate the illumination again."
        )
    if np.ptp(surfaces, axis=(1, 2)).max() == 0:
        return array.astype(np.float32)
    return FlatField(surfaces, array.shape).applied(array)


class FlatField:
    """The correction that a model makes to images of one shape.

    It takes away the background, divides by the gain, and adds a `level`: the mean background
    unless given.
    """

    def __init__(
        self, model: ArrayLike, shape: tuple[int, ...], level: float | None = None
    ) -> None:
        surfaces = np.asarray(model, np.float32)
        height, width = shape[:2]
        across = np.maximum(1 - np.abs(np.linspace(0, GRID - 1, width) - np.c_[:GRID]), 0)
        self._wide = surfaces @ across.astype(np.float32)
        self._per_row = (GRID - 1) / max(height - 1, 1)
        self._level = np.float32(surfaces[1].mean() if level is None else level)

    def __call__(self, values: Image, row: Indices, column: Indices, start: Indices) -> None:
        """Correct runs of pixels in place: `values[start[r]]` lies at `row[r]`, `column[r]`."""
        _correct(values, row, column, start, self._wide, self._per_row, self._level)

    def applied(self, image: NDArray[Any]) -> Image:
        """A corrected copy of a (y, x) or (y, x, RGB) image."""
        if image.ndim == 3:
            return np.dstack([self.applied(plane) for plane in np.moveaxis(image, 2, 0)])
        corrected, rows = image.astype(np.float32, order="C"), np.arange(len(image) + 1)
        self(corrected.ravel(), rows[:-1], np.zeros_like(rows), rows * image.shape[1])
        return corrected


@kernel
def _correct(
    values: Image,
    row: Indices,
    column: Indices,
    start: Indices,
    wide: Image,
    per_row: float,
    level: np.float32,
) -> None:
    """`wide` is the model, already as wide as the image. Between its rows it is interpolated."""
    for run in range(len(row)):
        above = min(int(row[run] * per_row), GRID - 2)
        part = np.float32(row[run] * per_row - above)
        line = values[start[run] : start[run + 1]]
        gain, next_gain = wide[0, above, column[run] :], wide[0, above + 1, column[run] :]
        ground, next_ground = wide[1, above, column[run] :], wide[1, above + 1, column[run] :]
        for i in range(len(line)):
            signal = line[i] - (ground[i] + part * (next_ground[i] - ground[i]))
            line[i] = signal / (gain[i] + part * (next_gain[i] - gain[i])) + level


def _small(image: ArrayLike) -> Image:
    """The image in grey, at most 256 pixels wide and slightly blurred."""
    grey = filters2d.finite_grey(image).astype(np.float32)
    return filters2d.blur(filters2d.shrink(grey, max(1, max(grey.shape) / 256)), 1)


def _dim_places(image: Image) -> Floats:
    """The darker end of each block."""
    side = BLOCKS * 16
    blocks = filters2d.resize(image, (side, side)).reshape(BLOCKS, 16, BLOCKS, 16)
    return cast(Floats, np.quantile(blocks, 0.15, axis=(1, 3)))


def _background_readings(backgrounds: Floats) -> list[Floats]:
    """Rows of y, x and background, for groups of fields: a colony seldom covers a place in all."""
    y, x = (np.indices((BLOCKS, BLOCKS)).reshape(2, -1) + 0.5) * 2 / BLOCKS - 1
    levelled = backgrounds - np.quantile(backgrounds, 0.25, axis=(1, 2), keepdims=True)
    count = max(MIN_FIELDS, min(8, len(backgrounds) // 4))
    groups = (np.quantile(levelled[i::count], 0.25, axis=0) for i in range(count))
    return [np.array([y, x, group.ravel()]) for group in groups]


def _bright_places(signal: Image) -> Floats:
    """Rows of y, x and log height of the peaks that are clearly cells."""
    signal = signal - filters2d.background(signal, 48)
    peak = signal >= cv2.dilate(signal, np.ones((5, 5), np.uint8))
    noise = filters2d.quantile(filters2d.slope(signal).ravel(), 0.15)
    peak &= signal > max(0.15 * filters2d.quantile(signal.ravel(), 0.995), 25 * noise)
    y, x = np.nonzero(peak[2:-2, 2:-2])
    places = [(at + 2.5) * 2 / side - 1 for at, side in zip((y, x), signal.shape, strict=True)]
    return np.array([*places, np.log(signal[y + 2, x + 2])])


def _agreed_surface(readings: list[Floats], degree: int) -> Floats:
    """A polynomial with mean 0 through the readings, shrunk by how much they disagree on it.

    Each set of readings has its own level. Disagreement is the jackknife's variance.
    """
    readings = [reading for reading in readings if reading.shape[1] > 2]
    if len(readings) < MIN_FIELDS:
        return np.zeros((GRID, GRID))
    terms = [_terms(y, x, degree) for y, x, _ in readings]
    terms = [term - term.mean(axis=0) for term in terms]
    squares = np.array([term.T @ term for term in terms])
    products = np.array([term.T @ r[2] for term, r in zip(terms, readings, strict=True)])
    inverses = np.linalg.pinv(squares.sum(axis=0) - squares)
    without_one = np.einsum("nij,nj->ni", inverses, products.sum(axis=0) - products)
    y, x = np.indices((GRID, GRID)).reshape(2, -1) * 2 / (GRID - 1) - 1
    surfaces = without_one @ _terms(y, x, degree).T
    surface = surfaces.mean(axis=0)
    error = (len(readings) - 1) * surfaces.var(axis=0).mean()
    evidence = np.mean(surface**2) / (error + 1e-30)
    trust = 1 - 1 / evidence if evidence > 2 + 16 / len(readings) else 0
    return cast(Floats, trust * surface.reshape(GRID, GRID))


def _terms(y: Floats, x: Floats, degree: int) -> Floats:
    """The Legendre polynomials of degree 1 to `degree` at these places, a column for each."""
    total = np.add.outer(np.arange(degree + 1), np.arange(degree + 1)).ravel()
    return cast(
        Floats, legendre.legvander2d(y, x, [degree, degree])[:, (total > 0) & (total <= degree)]
    )
