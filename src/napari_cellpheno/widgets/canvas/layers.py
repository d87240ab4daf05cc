"""The layers that show a session: channels, outlines, predictions and the user's own labels."""

from collections.abc import Iterator
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Labels
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QTimer, Signal

from napari_cellpheno.project import Place
from napari_cellpheno.project.outputs.pictures.channel_looks import with_choices
from napari_cellpheno.widgets.canvas.cell_colours import (
    UNCLASSIFIED,
    UNCOLOURED,
    CellColours,
    fills_and_rims,
    narrowest,
)
from napari_cellpheno.widgets.canvas.channel_keeper import ChannelKeeper
from napari_cellpheno.widgets.canvas.channels import (
    OWN,
    Channel,
    layer_options,
    placement,
    widen_slider,
)
from napari_cellpheno.widgets.canvas.features import FeatureTables, calls_table
from napari_cellpheno.widgets.canvas.markers import (
    Marker,
    draw_markers,
    marker_layer,
    markers_of,
    markers_table,
)
from napari_cellpheno.widgets.canvas.opengl import make_canvas_current
from napari_cellpheno.widgets.canvas.user_layers import UserLayers
from napari_cellpheno.widgets.state.field_view import FieldView
from napari_cellpheno.widgets.state.live_model import Learning, Overlay
from napari_cellpheno.widgets.state.session import Session

OUTLINES, PHENOTYPES, MY_LABELS = "Outlines", "Phenotypes", "My labels"

_CLOSE_UP_PIXELS = 260
_TABLES_AFTER_MS = 100


class Canvas(QObject):
    """The napari layers that show one field.

    Outlines and Phenotypes hold cell numbers. A layer that the user deletes is kept up to date out
    of sight, for `restore_layers`.
    """

    display_changed = Signal()
    """The colour, contrast or visibility of a channel has changed."""
    cleared = Signal()
    """All the plugin's layers were removed, as for another project."""
    layer_claimed = Signal(object)
    """A layer on which the plugin's keys should work."""

    def __init__(self, viewer: napari.Viewer, session: Session, learning: Learning) -> None:
        super().__init__()
        self._viewer = viewer
        self._session = session
        self._learning = learning
        self.channels: dict[str, Channel] = {}
        self.layers: dict[str, Any] = {}
        self.placement: dict[str, Any] = {}
        self._user_layers: UserLayers | None = None
        self._focus: Place | None = None
        self._shape: tuple[int, ...] = ()
        self._colours: dict[str, CellColours] = {}
        self._pixels: dict[str, NDArray[Any] | None] = {}
        self._tables = FeatureTables()
        self._keeper = ChannelKeeper(session)
        self._keeper.changed.connect(self.display_changed)
        self._label_names: list[str] = []
        self._deleted: set[str] = set()
        self._drawn: FieldView | None = None
        self._markers: list[Marker] = []
        self._steps: Iterator[object] = iter(())
        self._next_step = QTimer(self)
        self._next_step.timeout.connect(self._go_on)
        self._tables_soon = QTimer(self)  # so that a click or a drag of the slider is drawn first
        self._tables_soon.setSingleShot(True)
        self._tables_soon.setInterval(_TABLES_AFTER_MS)
        self._tables_soon.timeout.connect(self._write_tables)
        session.drawing_timers.append(self._tables_soon)
        session.project_changed.connect(self._start_afresh)
        session.view_changed.connect(self._show_view)
        session.labels_changed.connect(self._show_labels)
        session.clicks_changed.connect(self._show_labels)
        learning.overlay_changed.connect(self._show_predictions)
        learning.style_changed.connect(self._show_predictions)
        viewer.dims.events.current_step.connect(self._follow_sliders)
        viewer.layers.events.removing.connect(self._prepare_removal)
        # napari reads its table of units for its first layer, so let that be before a plate opens.
        QTimer.singleShot(0, lambda: Image(np.zeros((1, 1))))

    def close(self) -> None:
        """Stop drawing and following the viewer. The layers stay."""
        self._next_step.stop()
        self._tables_soon.stop()
        self._tables.forget()
        self._viewer.dims.events.current_step.disconnect(self._follow_sliders)
        self._viewer.layers.events.removing.disconnect(self._prepare_removal)

    def _prepare_removal(self) -> None:
        make_canvas_current(self._viewer)

    def _start_afresh(self) -> None:
        self._steps = iter(())
        self._clear()
        self._deleted = set()

    @property
    def _by_key(self) -> dict[str, Any]:
        channels = {} if self._user_layers else self.channels
        return {f"channel {name}": each.layer for name, each in channels.items()} | self.layers

    @property
    def deleted_layers(self) -> list[Any]:
        """The plugin's layers that the user has taken from the viewer."""
        return [layer for layer in self._by_key.values() if layer not in self._viewer.layers]

    def restore_layers(self) -> None:
        """Put the deleted layers back."""
        self._deleted = set()
        for layer in self.deleted_layers:
            self._put(layer, "", 0 if isinstance(layer, Image) else None)
            layer.editable = False

    def _put(self, layer: Any, key: str, index: int | None = None) -> None:
        """Add a layer to the viewer, unless the user has deleted the one that it replaces."""
        if key not in self._deleted:
            layers = self._viewer.layers
            layers.insert(len(layers) if index is None else min(index, len(layers)), layer)
            self.layer_claimed.emit(layer)

    def _clear(self) -> None:
        self._keeper.forget()
        gone = self.deleted_layers
        self._deleted |= {key for key, layer in self._by_key.items() if layer in gone}
        if own := [layer for layer in self._viewer.layers if layer.metadata.get(OWN)]:
            with self._viewer.layers.batched_update():  # or napari collects garbage after each
                for layer in own:
                    self._viewer.layers.remove(layer)
        self.channels = {}
        self.layers = {}
        self._pixels = {}
        self._tables.forget()
        self._drawn = None
        self._user_layers = None
        self._shape = ()
        self.cleared.emit()

    def use_layers(self, user_layers: UserLayers) -> None:
        """Draw over the user's own layers, in place of adding the project's copy of them."""
        assert self._session.project
        names = self._session.project.catalog.optics.channels
        self._user_layers = user_layers
        self.channels = dict(zip(names, user_layers.channels.values(), strict=True))
        self.placement = user_layers.placement()
        for layer in user_layers.masks.values():
            layer.visible = False  # its random colours would hide the overlay
        for layer in user_layers.layers:
            self.layer_claimed.emit(layer)
        for name, channel in self.channels.items():
            self._keeper.watch(name, channel, store_now=True)
        self._follow_sliders()

    def _follow_sliders(self) -> None:
        if self._user_layers:
            field = self._session.fields[self._user_layers.plane_in_view(self._viewer)]
            if field.id != self._session.field_id:
                self._session.show_field(field.id)

    def look_at(self, place: Place) -> None:
        """Show a place's field, zoomed in on it."""
        self._focus = place
        self._session.show_field(place.field_id)

    def pixel_at(self, event: Any) -> tuple[float, ...] | None:
        """The field's x, y and in a stack z under the mouse. In 3D, of the nearest cell there."""
        dims = self._viewer.dims
        layer = self.layers.get(OUTLINES)
        view = self._session.view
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
        assert self._session.view
        self._steps = self._drawing(self._session.view)
        self._go_on()

    def _go_on(self) -> None:
        """Take one step of drawing, and schedule the next if there is one."""
        self._session.drawing = next(self._steps, None) is not None
        if self._session.drawing:
            self._next_step.start()
        else:
            self._next_step.stop()

    def _drawing(self, view: FieldView) -> Iterator[object]:
        """Draw a field, yielding each layer added: that is slow, so input is handled between."""
        if self._user_layers:
            self._user_layers.show_plane(self._viewer, view.field.site - 1)
        else:
            if placement(view.scale) != self.placement:  # as between stacks and their projections
                self._clear()
                self.placement = placement(view.scale)
            yield from self._show_channels(view)
        shape = next(
            (image.shape for image in view.images.values()),
            self._shape or (1,) * max(len(view.scale), 2),
        )
        for name in (PHENOTYPES, OUTLINES, MY_LABELS):
            if name not in self.layers:
                yield self._add_layer(name, shape)
        resized = shape != self._shape
        self._shape = shape
        self._drawn = view
        self._set_pixels(PHENOTYPES, view.masks["Cells"] if view.masks else None)
        self._recolour(view)
        self._show_labels()
        if resized and not self._user_layers:
            self._viewer.reset_view()
        if self._focus and self._focus.field_id == view.field.id:
            self._centre_on(self._focus)
            self._focus = None
        self._session.view_drawn.emit()

    def _centre_on(self, place: Place) -> None:
        camera = self._viewer.scene.camera
        layer = self.layers[OUTLINES]
        self._viewer.reset_view()
        camera.zoom *= max(max(self._shape) / _CLOSE_UP_PIXELS, 1)
        point = layer.data_to_world((place.z or 0, place.y, place.x)[-layer.ndim :])
        camera.center = point
        if layer.ndim == 3:
            self._viewer.dims.set_point(-3, point[0])

    def _show_channels(self, view: FieldView) -> Iterator[Image]:
        """Put a field's images in the channels' layers, yielding each layer that was missing."""
        assert self._session.project
        shown = {name: each.layer for name, each in self.channels.items()}
        for name, layer in shown.items():
            layer.data = view.images[name] if name in view.images else np.zeros_like(layer.data)
        missing = view.images.keys() - shown.keys()
        if not missing:
            return
        looks = with_choices(self._session.project.catalog, self._session.limits)
        for index, name in enumerate(view.images):
            if name in missing:
                image = view.images[name]
                layer = Image(image, **layer_options(looks[name], image) | self.placement)
                widen_slider(layer)
                self._put(layer, f"channel {name}", index)
                self.channels[name] = Channel(layer)
                self._keeper.watch(name, self.channels[name])
                yield layer

    def _add_layer(self, name: str, shape: tuple[int, ...]) -> Any:
        options = {"name": name, "metadata": {OWN: True}, "opacity": 1, **self.placement}
        layer: Any
        if name == MY_LABELS:
            layer = marker_layer(shape, **options)
            self._markers = []
        else:
            layer = Labels(np.zeros(shape, np.uint16), **options)
            self._colours[name] = CellColours(layer)
            self._colours[name].show_alike()
        self.layers[name] = layer
        self._put(layer, name)
        layer.editable = False
        return layer

    def _set_pixels(self, name: str, mask: NDArray[Any] | None) -> None:
        """Replace the pixels of a Labels layer. None blanks it."""
        layer = self.layers[name]
        if mask is not None and self._pixels.get(name) is mask:
            return
        self._pixels[name] = mask
        kind = np.uint16 if mask is None else narrowest(mask)
        if (layer.data.shape, layer.data.dtype) != (self._shape, kind):
            self._colours[name].show_alike()  # the last colours may not suit this type
            layer.data = np.zeros(self._shape, kind)
            layer.editable = False  # assigning data resets it
        # In place, since for a new array napari works out the extent of every layer again.
        layer.data[...] = 0 if mask is None else mask
        layer.refresh(extent=False)

    def _overlay_of(self, view: FieldView) -> Overlay | None:
        overlay = self._learning.overlay
        return overlay if overlay and overlay.view is view else None

    def _show_predictions(self) -> None:
        if self._drawn and self._drawn is self._session.view:
            self._recolour(self._drawn)
            self._tables_soon.start()

    def _recolour(self, view: FieldView) -> None:
        """Colour cells by their calls. Without a model, outline them and their nuclei."""
        learning = self._learning
        overlay = self._overlay_of(view)
        is_classified = view.cells is not None and learning.shown is not None
        self._set_pixels(OUTLINES, view.rims if is_classified else view.outlines)
        if overlay and view.cells is not None:
            colours = fills_and_rims(
                overlay,
                threshold=learning.threshold,
                hidden=learning.hidden,
                filled=learning.filled,
            )
            for name, each in zip((PHENOTYPES, OUTLINES), colours, strict=True):
                self._colours[name].show(view.cells.numbers, each)
        else:
            self._colours[PHENOTYPES].show_alike()
            self._colours[OUTLINES].show_alike(UNCOLOURED if is_classified else UNCLASSIFIED)

    def _show_labels(self) -> None:
        session = self._session
        view = session.view
        if view is None or view is not self._drawn:
            return
        layer, labels = self.layers[MY_LABELS], session.labels_in_view()
        markers = markers_of(view, labels, session.phenotypes, layer.ndim)
        if markers != self._markers:
            self._markers = markers
            draw_markers(layer, markers)
        names: dict[int | None, str] = {each.id: each.name for each in session.phenotypes}
        numbers = [] if view.cells is None else view.cells.numbers.tolist()
        self._label_names = [names.get(each, "") for each in labels.of(numbers)]
        self._tables_soon.start()

    def _write_tables(self) -> None:
        """Bring the `features` of the overlay, the markers and the user's own mask up to date."""
        view = self._drawn
        if view is None:
            return
        theirs = self._user_layers and self._user_layers.cells
        masks = [self.layers[PHENOTYPES], *([theirs] if theirs else [])]
        if view.cells is None:
            for layer in (*masks, self.layers[MY_LABELS]):
                self._tables.clear(layer)
            return
        overlay, threshold = self._overlay_of(view), self._learning.threshold
        table = calls_table(view, overlay, threshold, self._label_names)
        for name, inside in view.in_gates(self._session.gates).items():
            table[f"Gate_{name}"] = inside
        for layer in masks:
            self._tables.write(layer, view, table)
        self._tables.write(self.layers[MY_LABELS], view, markers_table(self._markers, table))
