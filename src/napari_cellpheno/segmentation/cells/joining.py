"""Joining the cells of nuclei that share one body, in 2D and 3D."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from napari_cellpheno.segmentation import filters2d, filters3d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage, Mask
from napari_cellpheno.segmentation.filters3d import Steps

# Lengths are in nucleus diameters.
MAX_GAP = 0.3
SURROUNDINGS = 0.8
LINE_WIDTH = 0.15  # a line may lie this far from where two cells met
BLUR = 0.04
# A border differs from the cytoplasm beside it by these fractions of the stain.
LINE_CONTRAST = 0.15
STEP_CONTRAST = 0.5
_LEAST_PIXELS = 4


class _Pair(NamedTuple):
    """Two close nuclei, and the cytoplasm around them."""

    numbers: tuple[int, int]
    box: tuple[slice, ...]
    sides: list[Mask]
    strips: list[Mask]
    """They run along the border between the two cells."""


class _Stain(NamedTuple):
    """A smoothed channel above its background."""

    signal: Image
    noise: float
    wall: float | None
    """For a membrane stain, the height of its bright lines."""

    @classmethod
    def of(cls, image: ArrayLike, sigma: Steps, *, is_membrane: bool) -> Self:
        grey, _ = (filters3d if len(sigma) == 3 else filters2d).as_grey(image)
        signal = scipy.ndimage.gaussian_filter(grey, sigma)
        signal -= filters2d.quantile(filters2d.sample(signal.ravel()), 0.02)
        noise = filters2d.median(np.abs(np.diff(signal)).ravel())
        bright = filters2d.quantile(filters2d.sample(signal.ravel()), 0.99)
        return cls(signal, 4 * noise, bright if is_membrane else None)

    def parts(self, pair: _Pair) -> bool:
        """Whether it shows a line or a step between the two nuclei."""
        signal = self.signal[pair.box]
        dimmer, brighter = sorted(np.median(signal[side]) for side in pair.sides)
        profile = [np.median(signal[strip]) for strip in pair.strips]
        if self.wall is not None:
            return bool(max(profile) - brighter > LINE_CONTRAST * self.wall + self.noise)
        return bool(
            dimmer - min(profile) > LINE_CONTRAST * dimmer + self.noise
            or max(profile) - brighter > LINE_CONTRAST * brighter + self.noise
            or brighter - dimmer > STEP_CONTRAST * dimmer + self.noise
        )


def joined(
    cells: LabelImage,
    nuclei: LabelImage,
    bodies: list[ArrayLike],
    membrane: ArrayLike | None,
    steps: Steps,
    diameter: float,
) -> LabelImage:
    """The cells, with those of close nuclei under one number unless a stain parts them."""
    sigma = max(1.0, BLUR * diameter) / steps
    stains = [_Stain.of(body, sigma, is_membrane=False) for body in bodies]
    stains += [] if membrane is None else [_Stain.of(membrane, sigma, is_membrane=True)]
    numbers = np.union1d(nuclei[nuclei > 0], np.int32(0))  # which may be sparse
    cells, nuclei = (np.searchsorted(numbers, mask).astype(np.int32) for mask in (cells, nuclei))
    groups = scipy.cluster.hierarchy.DisjointSet(range(len(numbers)))
    for pair in _close_pairs(cells, nuclei, steps, diameter):
        is_visible = pair.strips and all(side.sum() >= _LEAST_PIXELS for side in pair.sides)
        if not (is_visible and any(stain.parts(pair) for stain in stains)):
            groups.merge(*pair.numbers)
    lowest = [min(groups.subset(each)) for each in range(len(numbers))]
    return numbers[lowest].take(cells)


def _close_pairs(
    cells: LabelImage, nuclei: LabelImage, steps: Steps, diameter: float
) -> Iterator[_Pair]:
    """Each two nuclei that lie within `MAX_GAP` of each other, in cells that touch."""

    def distance_to(region: Mask) -> Image:
        distance: Image = scipy.ndimage.distance_transform_edt(~region, steps)
        return distance

    margins = np.ceil(SURROUNDINGS * diameter / steps).astype(int)
    width = max(2.0, LINE_WIDTH * diameter)
    for number, own in enumerate(scipy.ndimage.find_objects(nuclei), 1):
        box = tuple(
            slice(max(0, side.start - margin), side.stop + margin)
            for side, margin in zip(own, margins, strict=True)
        )
        near, bodies = nuclei[box], cells[box]
        if near.max() == number:
            continue
        away = distance_to(near == number)
        for other in np.unique(near[(away <= MAX_GAP * diameter + 1) & (near > number)]):
            first, second = bodies == number, bodies == other
            if not (scipy.ndimage.binary_dilation(first) & second).any():
                continue
            both = np.array([away, distance_to(near == other)])
            # The blurred edges of the nuclei and of the cells say nothing of a border.
            cytoplasm = (both.min(axis=0) > width / 2) & (distance_to(~(first | second)) > width)
            across = distance_to(first) - distance_to(second)
            between = cytoplasm & (both.max(axis=0) < SURROUNDINGS * diameter)
            levels = np.floor(2 * across / width)
            strips = [between & (levels == level) for level in range(-3, 3)]
            yield _Pair(
                (number, int(other)),
                box,
                [between & (side * across > 1.5 * width) for side in (-1, 1)],
                [strip for strip in strips if strip.sum() >= _LEAST_PIXELS],
            )
