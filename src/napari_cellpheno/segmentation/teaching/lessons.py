"""A user's outlines, divided into those that are learnt from and those that score the result."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage, Mask
from napari_cellpheno.segmentation.masks import checked_labels, renumbered
from napari_cellpheno.segmentation.network.learning import UNKNOWN, as_crop
from napari_cellpheno.segmentation.scores import best_overlaps, count_objects
from napari_cellpheno.segmentation.teaching.starts import Start

HELD_OUT = 0.2  # the share of each field's outlines that is not learnt from
CROP = 80  # px


class Lesson(NamedTuple):
    """An outlined field."""

    image: NDArray[Any]
    labels: LabelImage
    """Numbered from 1, with `UNKNOWN` where nothing was outlined."""
    held_out: Mask
    """The strip that is not learnt from. No outline crosses its border."""

    @property
    def learnt(self) -> LabelImage:
        """The labels that may be learnt from."""
        return np.where(self.held_out, UNKNOWN, self.labels)


def as_lesson(image: ArrayLike, mask: ArrayLike) -> Lesson:
    """A checked field, with the strip that holds its rightmost outlines held out."""
    pixels, given = filters2d.checked_image(image), np.asarray(mask)
    is_unknown = given < 0 if given.dtype.kind == "i" else np.zeros(given.shape, bool)
    labels = checked_labels(np.where(is_unknown, False, given), pixels.shape[:2])
    if labels.max() == 1 or len(np.unique(labels)) == 2:  # a binary mask, or one object
        labels = np.asarray(cv2.connectedComponents((labels > 0).view(np.uint8))[1])
    inside = labels > 0
    owner = np.unique(labels[inside], return_inverse=True)[1]
    labels = np.where(is_unknown, np.int32(UNKNOWN), np.int32(0))
    labels[inside] = owner + 1
    centres = np.bincount(owner, np.nonzero(inside)[1]) / np.bincount(owner)
    held_out = np.zeros(labels.shape, bool)
    if count := round(HELD_OUT * len(centres)):
        order = np.argsort(centres, kind="stable")
        held_out[:, int(centres[order[-count - 1 :][:2]].mean()) :] = True
        held_out[inside] = np.isin(owner, order[-count:])
    return Lesson(pixels, labels, held_out & ~is_unknown)


def agreement(found: Sequence[LabelImage], lessons: Sequence[Lesson], *, held_out: bool) -> float:
    """F1 at an IoU of 0.5, in the parts that are held out or in those that are learnt from."""
    matches = objects = 0
    for labels, lesson in zip(found, lessons, strict=True):
        part = lesson.held_out if held_out else lesson.learnt != UNKNOWN
        areas = np.bincount(labels.ravel())
        theirs = renumbered(labels, 2 * np.bincount(labels[part], minlength=len(areas)) > areas)
        truth = lesson.labels * part
        matches += int(np.sum(best_overlaps(truth, theirs) > 0.5))
        objects += count_objects(truth) + count_objects(theirs)
    return 2 * matches / max(objects, 1)


def crops(
    rng: Generator, lessons: Sequence[Lesson], start: Start, diameter: float
) -> Iterator[Image]:
    """Endless crops to learn from, mostly around outlines, turned and at varied size and gain."""
    fields = [_Seen.of(lesson, start, diameter) for lesson in lessons]
    shares = np.sqrt([len(field.known) for field in fields])
    if not shares.any():
        raise CellphenoError("The outlines are too small to learn from. Outline whole objects.")
    while True:
        field = fields[rng.choice(len(fields), p=shares / shares.sum())]
        places = field.outlined if len(field.outlined) and rng.random() < 0.75 else field.known
        centre = places[rng.integers(len(places))] + rng.integers(-CROP // 4, CROP // 4, 2)
        signal, labels, cover = field.around(centre, _distortion(rng))
        planes = start.planes(signal, rng.lognormal(0, 0.2))
        yield as_crop(planes, labels, cover, CROP)


def _distortion(rng: Generator) -> NDArray[np.float64]:
    """A random turn and stretch; at times none, since they smooth the noise that fields have."""
    if rng.random() < 0.25:
        return np.eye(2)
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), rng.lognormal(0, 0.25))[:, :2]
    return np.asarray(turn * rng.lognormal(0, 0.08, 2))


class _Seen(NamedTuple):
    """A lesson at the network's scale. Places are (x, y)."""

    signal: Image
    labels: LabelImage
    """These alone stay at the field's own scale, so that turning them leaves no steps."""
    cover: Image
    known: NDArray[np.intp]
    outlined: NDArray[np.intp]

    @classmethod
    def of(cls, lesson: Lesson, start: Start, diameter: float) -> "_Seen":
        signal, labels = start.seen(lesson.image, diameter), lesson.learnt
        cover, known = (
            filters2d.resize(part.astype(np.float32), signal.shape)
            for part in (labels > 0, labels != UNKNOWN)
        )
        places = (2 * np.argwhere(part.T[::2, ::2] > 0.5) for part in (known, cover))
        return cls(signal, labels, cover, *places)

    def around(
        self, centre: NDArray[np.intp], distortion: NDArray[np.float64]
    ) -> tuple[Image, LabelImage, Image]:
        """The signal, labels and cover of a crop. Beyond the field lies empty ground."""

        def warped(image: NDArray[Any], method: int) -> NDArray[Any]:
            scale = np.divide(image.shape, self.signal.shape)[::-1]
            corner = centre - distortion @ np.full(2, CROP // 2)
            matrix = np.c_[distortion * scale[:, None], (corner + 0.5) * scale - 0.5]
            return cv2.warpAffine(image, matrix, (CROP, CROP), flags=method | cv2.WARP_INVERSE_MAP)

        return (
            warped(self.signal, cv2.INTER_CUBIC),
            warped(self.labels, cv2.INTER_NEAREST),
            warped(self.cover, cv2.INTER_LINEAR),
        )
