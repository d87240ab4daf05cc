"""The layers that show a session: channels, outlines, predictions and the user's own labels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import napari
import numpy as np
from matplotlib.colors import to_rgba_array
from napari.layers import Image, Labels, Layer, Points
from napari.utils import CyclicLabelColormap
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from napari_cellpheno.project import Place
from napari_cellpheno.widgets.borrowed import Borrowed
from napari_cellpheno.widgets.channels import OWN, Channel, channel_layers, placement
from napari_cellpheno.widgets.field_view import FieldView
from napari_cellpheno.widgets.learning import Learning
from napari_cellpheno.widgets.overlay_codes import colour_table
from napari_cellpheno.widgets.session import Session

OUTLINES, PHENOTYPES, MY_LABELS = "Outlines", "Phenotypes", "My labels"

_OUTLINE_COLOURS = np.array([(0, 0, 0, 0), (1, 1, 1, 0.45), (0.6, 0.8, 1, 0.3)])
_CLOSE_UP_PIXELS = 260
_HELP = "click labels a cell, right click removes its label, digits pick a phenotype"


class Canvas(QObject):
    """A layer that the user deletes comes back with the next field."""

    look_changed = Signal()
    """The colour, contrast or visibility of a channel."""
    layer_claimed = Signal(object)
    """A layer on which our keys should work."""

    def __init__(self, viewer: napari.Viewer, session: Session, learning: Learning) -> None:
        super().__init__()
        self._viewer, self._session, self._learning = viewer, session, learning
        self.channels: dict[str, Channel] = {}
        self.layers: dict[str, Any] = {}
        self.placement: dict[str, Any] = {}
        self._borrowed: Borrowed | None = None
        self._focus: Place | None = None
        self._shape: tuple[int, ...] = ()
        self._colours: CyclicLabelColormap | None = None
        session.project_changed.connect(self._clear)
        session.view_changed.connect(self._show_view)
        session.labels_changed.connect(self._show_labels)
        learning.painted_changed.connect(self._show_predictions)
        learning.style_changed.connect(self._recolour)
        viewer.dims.events.current_step.connect(self._follow_sliders)

    def close(self) -> None:
        self._viewer.dims.events.current_step.disconnect(self._follow_sliders)

    def _clear(self) -> None:
        for layer in [layer for layer in self._viewer.layers if layer.metadata.get(OWN)]:
            self._viewer.layers.remove(layer)
        self.channels, self.layers, self._borrowed, self._shape = {}, {}, None, ()

    def borrow(self, borrowed: Borrowed) -> None:
        """Draw over the user's own layers, in place of adding the project's copy of them."""
        assert self._session.project
        names = self._session.project.catalog.optics.channels
        self._borrowed = borrowed
        self.channels = dict(zip(names, borrowed.channels.values(), strict=True))
        self.placement = borrowed.placement()
        for layer in borrowed.masks.values():
            layer.visible = False  # its random colours would hide ours
        for layer in borrowed.layers:
            self.layer_claimed.emit(layer)
        for image in borrowed.images:
            self._watch(image)
        self._follow_sliders()

    def _follow_sliders(self) -> None:
        if self._borrowed:
            field = self._session.fields[self._borrowed.plane_in_view(self._viewer)]
            if field.id != self._session.field_id:
                self._session.show_field(field.id)

    def look_at(self, place: Place) -> None:
        """Show a place's field, zoomed in on it."""
        self._focus = place
        self._session.show_field(place.field_id)

    def pixel_at(self, event: Any) -> tuple[float, ...] | None:
        """The field's x, y and in a stack z under the mouse. In 3D, of the nearest cell there."""
        dims, layer, view = self._viewer.dims, self.layers.get(OUTLINES), self._session.view
        if layer is None or view is None:
            return None
        if layer.ndim == 2 and set(dims.displayed) != {dims.ndim - 2, dims.ndim - 1}:
            return None
        if dims.ndisplay == 2:
            return tuple(map(float, layer.world_to_data(event.position)[::-1]))
        near, far = layer.get_ray_intersections(
            event.position, event.view_direction, event.dims_displayed
        )
        if near is None:
            return None
        ray = np.linspace(near, far, 2 + int(2 * np.linalg.norm(far - near)))[:, ::-1].tolist()
        return next((tuple(point) for point in ray if view.row_at(*point) is not None), None)

    def _show_view(self) -> None:
        view = self._session.view
        assert view
        if self._borrowed:
            self._borrowed.show_plane(self._viewer, view.field.site - 1)
        else:
            if placement(view.scale) != self.placement:  # as between stacks and their projections
                self._clear()
                self.placement = placement(view.scale)
            self._show_channels(view)
        shape = next(
            (image.shape for image in view.images.values()),
            self._shape or (1,) * max(len(view.scale), 2),
        )
        resized, self._shape = shape != self._shape, shape
        outlines = np.zeros(shape, np.uint8) if view.outlines is None else view.outlines
        self._set_codes(OUTLINES, outlines, _OUTLINE_COLOURS)
        self._show_predictions()
        self._show_labels()
        if resized and not self._borrowed:
            self._viewer.reset_view()
        if (place := self._focus) and place.field_id == view.field.id:
            self._focus = None
            self._centre_on(place)

    def _centre_on(self, place: Place) -> None:
        camera, layer = self._viewer.scene.camera, self.layers[OUTLINES]
        self._viewer.reset_view()
        camera.zoom *= max(max(self._shape) / _CLOSE_UP_PIXELS, 1)
        point = layer.data_to_world((place.z or 0, place.y, place.x)[-layer.ndim :])
        camera.center = point
        if layer.ndim == 3:
            self._viewer.dims.set_point(-3, point[0])

    def _show_channels(self, view: FieldView) -> None:
        assert self._session.project
        recipe = self._session.project.catalog.recipe
        missing = [name for name in view.images if not self._is_shown(self.channels.get(name))]
        for name, channel in self.channels.items():
            if name not in missing:
                channel.layer.data = view.images.get(name, np.zeros_like(channel.layer.data))
        if not missing:
            return
        described = channel_layers(view.images, recipe.nuclei_channel, recipe.cells_channel)
        for index, (image, options, _) in enumerate(described):
            if (name := options["name"]) in missing:
                layer = Image(image, **options | self.placement)
                self._viewer.layers.insert(min(index, len(self._viewer.layers)), layer)
                self.channels[name] = Channel(layer)
                self.layer_claimed.emit(layer)
                self._watch(layer)

    def _watch(self, layer: Image) -> None:
        for name in ("colormap", "contrast_limits", "gamma", "opacity", "visible"):
            getattr(layer.events, name).connect(self._tell_of_look)

    def _tell_of_look(self) -> None:
        self.look_changed.emit()

    def _is_shown(self, channel: Channel | None) -> bool:
        return channel is not None and channel.layer in self._viewer.layers

    def _layer(self, name: str, make: Callable[..., Layer]) -> Any:
        layer = self.layers.get(name)
        if layer is None or layer not in self._viewer.layers:
            layer = make(name=name, metadata={OWN: True}, opacity=1, **self.placement)
            self.layers[name] = self._viewer.add_layer(layer)
            self.layer_claimed.emit(layer)
        return layer

    def _set_codes(self, name: str, codes: NDArray[Any], colours: NDArray[Any]) -> None:
        def make(**options: Any) -> Labels:
            return Labels(codes, colormap=CyclicLabelColormap(colors=colours), **options)

        layer = self._layer(name, make)
        if layer.data is not codes:
            layer.data = codes
        layer.editable = False  # assigning data resets it

    def _show_predictions(self) -> None:
        if not self._shape:
            return
        painted, before = self._learning.painted, self.layers.get(PHENOTYPES)
        codes = painted.codes if painted else np.zeros(self._shape, np.uint16)
        self._set_codes(PHENOTYPES, codes, _OUTLINE_COLOURS)
        if before is not self.layers[PHENOTYPES]:
            self._colours = None
            self.layers[PHENOTYPES].events.colormap.connect(self._undo_shuffle)
        self._recolour()

    def _recolour(self) -> None:
        learning = self._learning
        if not learning.painted or PHENOTYPES not in self.layers:
            return
        table = colour_table(
            learning.painted.model.phenotypes,
            threshold=learning.threshold,
            hidden=learning.hidden,
            filled=learning.filled,
        )
        if self._colours is None or not np.array_equal(table, self._colours.colors):
            self._colours = CyclicLabelColormap(colors=table)
            self.layers[PHENOTYPES].colormap = self._colours

    def _undo_shuffle(self) -> None:
        """napari's shuffle button would give each phenotype another's colour."""
        layer = self.layers.get(PHENOTYPES)
        if layer and self._colours and layer.colormap is not self._colours:
            layer.colormap = self._colours

    def _show_labels(self) -> None:
        """A disc marks a clicked cell, a square a cell of a labelled well, a cross a stray."""
        view = self._session.view
        if view is None or not self._shape:
            return
        labels, marks = self._session.labels_in_view(), []
        if (cells := view.cells) is not None:
            rows = np.flatnonzero(np.isin(cells.numbers, list(labels.own)) | bool(labels.whole))
            numbers, points = cells.numbers[rows].tolist(), cells.points
            for row, number, phenotype_id in zip(rows, numbers, labels.of(numbers), strict=True):
                symbol = "disc" if number in labels.own else "square"
                marks += [(at, phenotype_id, symbol) for at in _through(view, points[row], number)]
        for label in (stray.label for stray in labels.strays):
            if at := label.place:
                point = np.array([at.z or 0, at.y, at.x][-len(self._shape) :])
                marks.append((point, label.phenotype_id or 0, "x"))
        colours = {phenotype.id: phenotype.colour for phenotype in self._session.phenotypes}
        marks = [mark for mark in marks if mark[1] in colours]
        layer = self._layer(MY_LABELS, partial(_marker_layer, self._shape))
        if marks or len(layer.data):
            layer.data = np.array([mark[0] for mark in marks], float).reshape(-1, layer.ndim)
        if marks:
            layer.face_color = to_rgba_array([colours[mark[1]] for mark in marks])
            layer.symbol = [mark[2] for mark in marks]
        layer.editable = False
        layer.help = self._viewer.help = _HELP  # napari's own says that digits pick tools


def _through(view: FieldView, point: NDArray[np.int32], cell: int) -> list[Any]:
    """A cell's point in napari's order of axes: in a stack, once in each of its planes."""
    x, y, *z = point
    if not (z and view.masks):
        return [(y, x)]
    return [(plane, y, x) for plane in np.flatnonzero(view.masks["Cells"][:, y, x] == cell)]


def _marker_layer(shape: tuple[int, ...], **options: Any) -> Points:
    return Points(
        ndim=len(shape),
        size=max(shape) / 55,
        border_color="white",
        border_width=0.12,
        canvas_size_limits=(3, 20),
        blending="translucent_no_depth",
        **options,
    )
