"""Generated images with known spots: foci in nuclei, and spots on uneven backgrounds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

Array = NDArray[Any]


@dataclass(frozen=True)
class Foci:
    """How a field of nuclei with foci is drawn. Light is in photons, lengths in pixels."""

    radius: float = 24
    sigma: float = 1.5
    nucleus: float = 150
    """The dimmest nucleus; the brightest has four times as much."""
    focus: float = 150
    """The dimmest focus; likewise."""
    apart: float = 2.5
    """The least distance between foci, in their standard deviations."""
    texture: float = 0.05
    nucleoli: bool = False
    edge: float = 1.0
    size_spread: float = 0.1
    hot_pixels: int = 0

    def field(self, seed: int, counts: list[int]) -> tuple[Array, Array, Array]:
        """An image with so many foci in each nucleus, the nuclei, and the foci's (y, x)."""
        rng = np.random.default_rng(seed)
        across, pitch = int(np.ceil(len(counts) ** 0.5)), int(3 * self.radius)
        y, x = np.mgrid[: across * pitch, : across * pitch]
        nuclei, light, places = np.zeros(y.shape, np.int32), np.zeros(y.shape), []
        for i, count in enumerate(counts):
            centre = (np.array(divmod(i, across)) + 0.5) * pitch
            turned = ((y - centre[0]) + 1j * (x - centre[1])) * np.exp(1j * rng.uniform(0, np.pi))
            stretch = rng.uniform(1, 1.25)
            out = np.hypot(turned.real * stretch, turned.imag / stretch) / self.radius
            nuclei[out < 1] = i + 1
            light[out < 1] = self.nucleus * 4 ** rng.random()
            inner = np.argwhere(out < 1 - 1.5 * self.sigma / self.radius)
            if self.nucleoli:
                for hole in rng.choice(np.argwhere(out < 0.6), 2):
                    light[np.hypot(y - hole[0], x - hole[1]) < self.radius / 6] *= 0.55
            places += _scattered(rng, inner, count, self.apart * self.sigma)
        grain = ndimage.gaussian_filter(rng.normal(size=y.shape), 2)
        light = ndimage.gaussian_filter(
            light * np.exp(self.texture * grain / grain.std()), self.edge
        )
        for place in places:
            sigma = self.sigma * rng.lognormal(0, self.size_spread)
            add_spot(light, place, self.focus * 4 ** rng.random(), sigma)
        image = photographed(rng, light + 20 + 30 * x / x.max())
        image.flat[rng.integers(image.size, size=self.hot_pixels)] += 3000
        return image, nuclei, np.reshape(places, (-1, 2))


def _scattered(rng: np.random.Generator, pixels: Array, count: int, apart: float) -> list[Array]:
    places: list[Array] = []
    while len(places) < count:
        place = rng.choice(pixels) + rng.uniform(-0.5, 0.5, pixels.shape[1])
        if not places or cdist([place], places).min() >= apart:
            places.append(place)
    return places


def scattered_spots(
    seed: int, shape: tuple[int, ...], count: int, sigma: Any, contrast: float
) -> tuple[Array, Array]:
    """An image or stack with spots on a cloudy background, and their places.

    Spots are from one to two times `contrast` standard deviations of the noise high.
    """
    rng = np.random.default_rng(seed)
    clouds = ndimage.gaussian_filter(rng.normal(size=shape[-2:]), 16 * np.ravel(sigma)[-1])
    light = np.broadcast_to(200 * np.exp(0.6 * clouds / clouds.std()), shape).copy()
    places = rng.uniform(2, np.subtract(shape, 3), (count, len(shape)))
    noise = np.sqrt(light[tuple(places.astype(int).T)])
    for place, height in zip(places, noise * contrast * 2 ** rng.random(count), strict=True):
        add_spot(light, place, height, sigma)
    return photographed(rng, light), places


def add_spot(light: Array, place: Array, height: float, sigma: Any) -> None:
    """Add a Gaussian, whose standard deviation may differ between the axes."""
    sigma = np.broadcast_to(sigma, light.ndim)
    box = tuple(
        slice(max(int(at - 5 * s), 0), min(int(at + 5 * s) + 2, side))
        for at, s, side in zip(place, sigma, light.shape, strict=True)
    )
    squares = (((g - at) / s) ** 2 for g, at, s in zip(np.ogrid[box], place, sigma, strict=True))
    light[box] += height * np.exp(-sum(squares) / 2)


def photographed(rng: np.random.Generator, light: Array) -> Array:
    """With shot noise, and a camera's offset and read noise."""
    return (rng.poisson(light) + rng.normal(100, 3, light.shape)).astype(np.uint16)


def matches(found: Array, truth: Array, within: float) -> tuple[Array, Array]:
    """The rows of found and true places that pair up, one to one, within this distance."""
    distances = cdist(found, truth)
    rows, columns = linear_sum_assignment(np.where(distances <= within, distances, 1e6))
    close = distances[rows, columns] <= within
    return rows[close], columns[close]


def f1(found: Array, truth: Array, within: float) -> float:
    """The harmonic mean of precision and recall."""
    return 2 * len(matches(found, truth, within)[0]) / (len(found) + len(truth))
