"""A project for images that exist only in memory, such as napari's layers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import replacing
from napari_cellpheno.plates import Field, Plate, Source
from napari_cellpheno.progress import Progress, reported, silent
from napari_cellpheno.project.digests import digest_arrays
from napari_cellpheno.project.home import default_folder
from napari_cellpheno.project.inputs.masks import use_masks
from napari_cellpheno.project.project import Project
from napari_cellpheno.project.recipe import SegmenterId

LAYOUT = "Layers"


def project_of_arrays(
    images: Mapping[str, NDArray[Any]],
    masks: Mapping[str, NDArray[Any]],
    progress: Progress = silent,
) -> Project:
    """Copy the images into a project of their own, which the same pixels will find again.

    All arrays have one shape, and each plane is a field. `masks` may hold "Nuclei" and "Cells",
    which are then measured at once in place of the built-in segmentation.
    """
    shape = _common_shape([*images.items(), *masks.items()])
    # Layers are renamed freely, so only their pixels count, and they keep their first names.
    identity = digest_arrays({str(n): image for n, image in enumerate(images.values())})
    project = Project.open(default_folder(LAYOUT, identity), create=True)
    if project.catalog.plates():
        images = dict(zip(project.catalog.optics.channels, images.values(), strict=True))
    root = project.folder / "images"
    planes = list(np.ndindex(shape[:-2]))
    fields = []
    for site, plane in enumerate(reported(planes, "Copying the images", progress), 1):
        sources = tuple(Source(channel, (f"{site}-{n}.tif",)) for n, channel in enumerate(images))
        for source in sources:
            if not (path := root / source.files[0]).exists():
                with replacing(path) as partial:
                    tifffile.imwrite(partial, images[source.channel][plane], metadata=None)
        fields.append(Field(f"plane {site}", "", site, 1, sources))
    project.add_plate(Plate(next(iter(images)), root, LAYOUT, tuple(images), tuple(fields)))
    if masks:
        use_masks(
            project.catalog,
            lambda field: {kind: mask[planes[field.site - 1]] for kind, mask in masks.items()},
            SegmenterId(kind="layers", name=identity, description="Labels layers"),
            progress,
        )
        project.run(progress=progress)
    else:
        project.use_our_own()
    return project


def _common_shape(arrays: list[tuple[str, NDArray[Any]]]) -> tuple[int, ...]:
    first, reference = arrays[0]
    for name, array in arrays:
        if array.shape != reference.shape:
            raise CellphenoError(
                f'"{name}" has shape {array.shape} but "{first}" has {reference.shape}. '
                "Choose images and masks of the same field, at the same size."
            )
    return reference.shape
