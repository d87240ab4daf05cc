"""What napari calls for a dropped folder or file, or a sample: one field, then the docks."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import napari
import numpy as np

from napari_cellpheno import plates, segmentation
from napari_cellpheno.demo import patterns, stacks
from napari_cellpheno.demo.drawing import CHANNELS, draw_field
from napari_cellpheno.demo.job import start_sample, start_stacks_sample
from napari_cellpheno.demo.plate import WELLS
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.scan import scan
from napari_cellpheno.plates.formats.registry import BY_EXTENSION
from napari_cellpheno.plates.sampling import sample_fields
from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Project, is_project, open_anything
from napari_cellpheno.project.copies import PACKED
from napari_cellpheno.widgets.canvas.channels import channel_layers
from napari_cellpheno.widgets.layer_files import SUFFIX, read_layer

LayerData: TypeAlias = list[Any]


def get_reader(path: str | Sequence[str]) -> Callable[[object], LayerData] | None:
    """napari's reader for a project, a folder of images, a CZI, ND2 or LIF file or a layer."""
    paths = [path] if isinstance(path, str | Path) else path
    if len(paths) != 1:
        return None
    folder = Path(paths[0])
    if folder.name.lower().endswith(SUFFIX):
        return lambda _: read_layer(folder)
    if folder.name.lower().endswith(PACKED):
        return lambda _: _read_packed(folder)
    if not folder.is_dir():
        found = BY_EXTENSION.get(folder.suffix[1:].lower())
        return (lambda _: _read_plate(folder)) if found and found.library else None
    if is_project(folder):
        return lambda _: _read_project(folder)
    with suppress(CellphenoError):
        listing = scan(folder)
        if listing.images or listing.stores:
            return lambda _: _read_plate(folder)
    return None


def _read_plate(folder: Path) -> LayerData:
    plate = plates.open_plates(folder)[0]
    [(_, images)] = sample_fields(plate, 1)
    dna, body = segmentation.propose_channels([images], plate.channels)
    _hand_to_docks(lambda _: open_anything(folder))
    return channel_layers(images, dna, body, plate.pixel_size_um)


def _read_packed(file: Path) -> LayerData:
    _hand_to_docks(lambda progress: open_anything(file, progress=progress))
    return [(None,)]


def _read_project(folder: Path) -> LayerData:
    _hand_to_docks(lambda _: Project.open(folder))
    with Project.open(folder) as project:
        recipe = project.catalog.recipe
        first = project.catalog.fields()[0]
        plate = project.catalog.whole_plate(first.plate_id)
    if not plate.root.exists():
        return [(None,)]  # the docks say how to find the images again
    [(_, images)] = sample_fields(plate, 1)
    return channel_layers(
        images, recipe.outlined_channel, recipe.cells_channel, plate.pixel_size_um
    )


def sample_field() -> LayerData:
    """One field of the synthetic plate, for File ▸ Open Sample."""
    images, _ = draw_field(np.random.default_rng(0), WELLS[0].fractions, 80)
    _hand_to_docks(start_sample)
    return channel_layers(images, *CHANNELS[:2])


def sample_stack() -> LayerData:
    """One of the synthetic z-stacks, for File ▸ Open Sample."""
    images, _ = stacks.draw_well(stacks.WELLS[0], stack=True)
    _hand_to_docks(start_stacks_sample)
    return channel_layers(images, *patterns.CHANNELS[:2])


def _hand_to_docks(opener: Callable[[Progress], Project]) -> None:
    """Open the project in the docks, once napari has added the layers that they replace."""
    if (viewer := napari.current_viewer()) is not None:
        # Without a window there may be no Qt, and the layers are all that is asked for.
        from qtpy.QtCore import QTimer

        from napari_cellpheno.widgets.window import show_docks

        QTimer.singleShot(0, lambda: show_docks(viewer).session.open(opener))
