"""Outlining a field's nuclei and cells with a Cellpose model."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from napari_cellpheno.segmentation import filters2d, filters3d
from napari_cellpheno.segmentation.cellpose.models import ModelChoice, load
from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.masks import checked_labels, renumbered
from napari_cellpheno.spacing import Spacing

_ONE_AT_A_TIME = threading.Lock()  # a model fills a GPU, or every core
_MOST_CHANNELS = 3


def loaded(choice: ModelChoice) -> Any:
    """The model, loaded once however many threads ask."""
    with _ONE_AT_A_TIME:
        return load(choice)


def outline(
    choice: ModelChoice,
    images: Sequence[NDArray[Any]],
    spacing: Spacing,
    diameter: float | None,
    sensitivity: float,
) -> LabelImage:
    """The objects that a model finds in some channels, of which it is shown three.

    The first channels are averaged if there are more. A lone RGB image keeps its colours.
    """
    is_stack = filters3d.is_stack(images[0], spacing)
    planes: list[Image]
    if not is_stack and len(images) == 1 and images[0].ndim == 3:
        images = list(np.moveaxis(filters2d.checked_image(images[0]), -1, 0))
    planes = [(filters3d if is_stack else filters2d).as_grey(image)[0] for image in images]
    if not any(plane.any() for plane in planes):
        return np.zeros(planes[0].shape, np.int32)
    if len(planes) > _MOST_CHANNELS:
        planes[: 1 - _MOST_CHANNELS] = [np.mean(planes[: 1 - _MOST_CHANNELS], axis=0)]
    planes += [np.zeros_like(planes[0])] * (_MOST_CHANNELS - len(planes))
    depth = {}
    if is_stack:
        depth = {"do_3D": True, "z_axis": 0, "anisotropy": filters3d.checked_steps(spacing)[0]}
    model = loaded(choice)
    import torch

    with _ONE_AT_A_TIME:
        threads = torch.get_num_threads()
        torch.set_num_threads(psutil.cpu_count(logical=False) or 1)  # a run gives each job one
        try:
            masks, *_ = model.eval(
                np.stack(planes, axis=-1),
                channel_axis=planes[0].ndim,
                diameter=diameter,
                cellprob_threshold=-2 * np.log(sensitivity),
                **depth,
            )
        finally:
            torch.set_num_threads(threads)
    return checked_labels(masks, planes[0].shape)


def with_missed_cells(cells: LabelImage, nuclei: LabelImage, grown: LabelImage) -> LabelImage:
    """The cells, and on free ground the `grown` cell of each nucleus that lies in none."""
    is_missed = np.ones(nuclei.max() + 1, bool)
    is_missed[nuclei[cells > 0]] = False
    added = renumbered(grown, is_missed)
    return np.where((cells == 0) & (added > 0), added + cells.max(), cells)
