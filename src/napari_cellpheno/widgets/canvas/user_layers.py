"""The user's own Image and Labels layers, as the source of a project."""

from dataclasses import dataclass
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Labels, Layer
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Project
from napari_cellpheno.project.from_arrays import project_of_arrays
from napari_cellpheno.widgets.canvas.channels import Channel

_MOST_PIXELS = 2_000_000_000


@dataclass(frozen=True)
class UserLayers:
    """The layers chosen as channels and as masks.

    `masks` may hold "Nuclei" and "Cells". Each plane of a stack counts as a field.
    """

    images: list[Image]
    masks: dict[str, Labels]

    def __post_init__(self) -> None:
        if not self.images:
            raise CellphenoError("Choose at least one Image layer to measure.")
        pixels = sum(_largest(layer).size for layer in self.layers)
        if pixels > _MOST_PIXELS:
            raise CellphenoError(
                f"These layers hold {pixels:,} pixels, and at most {_MOST_PIXELS:,} can be copied "
                "into a project. Open their folder as a plate instead."
            )

    @property
    def layers(self) -> list[Layer]:
        return [*self.images, *self.masks.values()]

    @property
    def cells(self) -> Labels | None:
        """The layer whose numbers are those of the project's cells."""
        return self.masks.get("Cells", self.masks.get("Nuclei"))

    @property
    def channels(self) -> dict[str, Channel]:
        """The channels by name. A colour image gives three."""
        channels = {}
        for layer in self.images:
            if layer.rgb:
                for index, colour in enumerate(("red", "green", "blue")):
                    channels[f"{layer.name} {colour}"] = Channel(layer, index)
            else:
                channels[layer.name] = Channel(layer)
        return channels

    def open_project(self, progress: Progress) -> Project:
        """Copy the pixels into a project, or find the one that already holds these images."""
        images = {}
        for name, channel in self.channels.items():
            pixels = _pixels(channel.layer)
            images[name] = pixels if channel.colour is None else pixels[..., channel.colour]
        masks = {kind: _pixels(layer) for kind, layer in self.masks.items()}
        return project_of_arrays(images, masks, progress)

    def placement(self) -> dict[str, Any]:
        """The options that put a 2D layer exactly over these."""
        layer = self.images[0]
        plane = (0,) * (layer.ndim - 2)
        corners = [layer.data_to_world((*plane, *pixel))[-2:] for pixel in [(0, 0), (1, 0), (0, 1)]]
        origin, down, across = np.array(corners)
        affine = np.vstack([np.column_stack([down - origin, across - origin, origin]), (0, 0, 1)])
        return {"affine": affine, "units": layer.units[-2:]}

    @property
    def _planes(self) -> tuple[int, ...]:
        layer = self.images[0]
        return tuple(_largest(layer).shape[: layer.ndim - 2])

    def plane_in_view(self, viewer: napari.Viewer) -> int:
        """The index of the plane that the viewer's sliders show, which is that of its field."""
        if not self._planes:
            return 0
        index = np.rint(self.images[0].world_to_data(viewer.dims.point)[:-2]).astype(int)
        return int(np.ravel_multi_index(tuple(index), self._planes, mode="clip"))

    def show_plane(self, viewer: napari.Viewer, plane: int) -> None:
        """Move the viewer's sliders to a plane."""
        if plane != self.plane_in_view(viewer):
            point = self.images[0].data_to_world((*np.unravel_index(plane, self._planes), 0, 0))
            viewer.dims.set_point(range(-len(point), -2), point[:-2])


def _largest(layer: Layer) -> Any:
    """A layer's data at full resolution."""
    return layer.data[0] if layer.multiscale else layer.data


def _pixels(layer: Layer) -> NDArray[Any]:
    return np.asarray(_largest(layer))
