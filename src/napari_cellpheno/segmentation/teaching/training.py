"""Teaching: training a shipped network further, on a user's own outlines."""

from collections import deque
from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.parallel import no_inner_threads
from napari_cellpheno.progress import Progress, reported, silent
from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.masks import checked_labels, typical_diameter
from napari_cellpheno.segmentation.network.learning import Learner, learning_rate, mirrored
from napari_cellpheno.segmentation.network.outlines import shipped_network
from napari_cellpheno.segmentation.network.unet import UNet
from napari_cellpheno.segmentation.scores import count_objects
from napari_cellpheno.segmentation.settings import NucleiSettings
from napari_cellpheno.segmentation.teaching.lessons import Lesson, agreement, as_lesson, crops
from napari_cellpheno.segmentation.teaching.starts import STARTS, Start
from napari_cellpheno.segmentation.teaching.taught import TaughtSegmenter, TeachingScores
from napari_cellpheno.wording import counted

STEPS = 1500
BATCH, NEW_CROPS = 4, 2  # for each step; the others are recent crops again
LEARNING_RATE = 2e-4  # at 1,500 steps; faster, it forgets the kinds of cell that it is not shown
LEAST_OUTLINES = 10
MOST_PIXELS = 500_000_000


def train_segmenter(
    images: Sequence[ArrayLike],
    masks: Sequence[ArrayLike],
    *,
    before: Sequence[ArrayLike] | None = None,
    steps: int | None = None,
    progress: Progress = silent,
) -> TaughtSegmenter:
    """Teach a segmenter from a few outlined fields, in about a minute on one core.

    It starts from whichever built-in network fits the outlines best. A fifth of each field's
    outlines is not learnt from, and scores it. The same input gives the same segmenter.

    Parameters
    ----------
    images
        (y, x) or (y, x, RGB) images of one kind and magnification. They may differ in size.
    masks
        A label image for each, of nuclei or of cells. 0 teaches that there is no object, so mark
        whatever you did not outline with -1.
    before
        Label images from the segmenter that it is to be compared with; by default from the network
        that it starts from.
    steps
        How long it learns; by default 1,500. More steps help where there are many outlines.
    progress
        Called with the step's name, the units done and their total. It cancels by raising.

    Returns
    -------
    TaughtSegmenter
        Call it with an image to get a label image. Its `scores` tell how much teaching helped.

    Raises
    ------
    CellphenoError
        If images and masks do not fit together, or hold fewer than 10 outlines.

    Examples
    --------
    >>> segmenter = train_segmenter(images, masks)  # doctest: +SKIP
    >>> segmenter.scores.after > segmenter.scores.before  # doctest: +SKIP
    True
    >>> cells = segmenter(another_image)  # doctest: +SKIP
    """
    steps = STEPS if steps is None else steps
    lessons = _checked_lessons(images, masks, steps)
    areas = np.concatenate([np.bincount(each.labels[each.labels > 0])[1:] for each in lessons])
    diameter = typical_diameter(areas)

    def outlined(start: Start, network: UNet) -> list[LabelImage]:
        return [
            start.segment(network, lesson.image, diameter, NucleiSettings())
            for lesson in reported(lessons, "Comparing outlines", progress)
        ]

    with no_inner_threads:
        untaught = {name: outlined(s, shipped_network(s.objects)) for name, s in STARTS.items()}
        fits = {name: agreement(found, lessons, held_out=False) for name, found in untaught.items()}
        # Where none fits, the network for cells has seen the most kinds of image.
        name = max(fits, key=lambda name: max(fits[name], 0.4 * (name == "cells")))
        weights = _learnt(lessons, STARTS[name], diameter, steps, progress)
        # How readily neighbours are parted is settled on the outlines that were learnt from.
        networks = (UNet(_shifted(weights, shift)) for shift in STARTS[name].touching_shifts)
        tries = [(each.weights, outlined(STARTS[name], each)) for each in networks]
        weights, taught = max(tries, key=lambda one: agreement(one[1], lessons, held_out=False))
    earlier = untaught[name]
    if before is not None:
        earlier = [
            checked_labels(b, each.labels.shape) for b, each in zip(before, lessons, strict=True)
        ]
    held_out = sum(count_objects(each.labels * each.held_out) for each in lessons)
    scores = TeachingScores(
        before=agreement(earlier, lessons, held_out=True),
        after=agreement(taught, lessons, held_out=True),
        learnt=len(areas) - held_out,
        held_out=held_out,
    )
    return TaughtSegmenter(name, weights, diameter, scores)


def _checked_lessons(
    images: Sequence[ArrayLike], masks: Sequence[ArrayLike], steps: int
) -> list[Lesson]:
    if len(images) != len(masks):
        raise CellphenoError(
            f"Cannot teach from {counted(len(images), 'image')} and {counted(len(masks), 'mask')}. "
            "Give two lists, with a mask for each image."
        )
    if any(np.ndim(mask) != 2 for mask in masks):
        raise CellphenoError(
            "Teaching needs a list of flat images and a list of (y, x) masks. Put a single field "
            "in a list, and project stacks."
        )
    if steps < 1:
        raise CellphenoError(f"Cannot teach in {steps} steps. Give 1 or more.")
    if (pixels := sum(np.size(mask) for mask in masks)) > MOST_PIXELS:
        raise CellphenoError(
            f"Cannot teach from {pixels:,} pixels: the limit is {MOST_PIXELS:,}. Give fewer fields."
        )
    lessons = list(map(as_lesson, images, masks))
    counts = [max(int(lesson.labels.max()), 0) for lesson in lessons]
    if sum(counts) < LEAST_OUTLINES or not any(lesson.held_out.any() for lesson in lessons):
        raise CellphenoError(
            f"Cannot teach from {counted(sum(counts), 'outline')}: it takes {LEAST_OUTLINES}, with "
            "three or more in one field, and works best with 100 or more. Outline more."
        )
    return lessons


def _shifted(weights: dict[str, Image], shift: float) -> dict[str, Image]:
    """The weights, with `shift` added to the log odds that two objects touch."""
    return weights | {
        "head.bias": weights["head.bias"] + np.array([0, 0, 0, shift], np.float32).repeat(4)
    }


def _learnt(
    lessons: Sequence[Lesson], start: Start, diameter: float, steps: int, progress: Progress
) -> dict[str, Image]:
    rng = np.random.default_rng(0)
    learner = Learner(shipped_network(start.objects).weights)
    supply = crops(rng, lessons, start, diameter)
    recent = deque(islice(supply, min(steps, 40)), maxlen=200)
    for step in reported(range(steps), "Learning", progress):
        recent.extend(islice(supply, NEW_CROPS))
        batch = [mirrored(rng, recent[i]) for i in rng.integers(len(recent), size=BATCH)]
        learner.step(batch, LEARNING_RATE * (1500 / steps) ** 0.5 * learning_rate(step, steps))
    return learner.weights
