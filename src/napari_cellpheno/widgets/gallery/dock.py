"""The Gallery dock: cells from the whole screen, to label many at a time."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

import napari
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import QAbstractScrollArea, QMainWindow, QStackedWidget

from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Phenotype, Place
from napari_cellpheno.project.models.queries import Fetch, Request
from napari_cellpheno.project.outputs.gallery.arranging import bin_requests, sort_keys, sort_values
from napari_cellpheno.project.outputs.gallery.montage import MontageOf
from napari_cellpheno.project.outputs.pictures.crops import annotate, crop_cells
from napari_cellpheno.results.figures.composites import DisplaySettings
from napari_cellpheno.results.report.html import as_text
from napari_cellpheno.results.report.ordering import reading_order
from napari_cellpheno.widgets.canvas.bindings import DIGITS
from napari_cellpheno.widgets.common.enlarging import FillButton
from napari_cellpheno.widgets.common.keys import use_history_key
from napari_cellpheno.widgets.common.qt import JobBar, SteadyText, button, column, combo_box, row
from napari_cellpheno.widgets.common.side_by_side import SideBySide
from napari_cellpheno.widgets.dock import Dock
from napari_cellpheno.widgets.gallery.bins import Bins
from napari_cellpheno.widgets.gallery.montage_view import MontageView
from napari_cellpheno.widgets.gallery.query_bar import QueryBar
from napari_cellpheno.widgets.gallery.tiles import SIDE, Tile, TileGrid, TileStyle, picture_of
from napari_cellpheno.widgets.gallery.view_bar import ViewBar

CELLS, BINS = "Cells", "Bins of labels"
_MONTAGES: dict[str, MontageOf] = {"Montage of the well": "well", "Montage of the plate": "plate"}

_KEYS = "Digits label · Delete removes · A accepts · Enter shows · S similar · W fills"
_DRAGGING = "Drag cells to another bin, or press its digit, to label them."
_EMPTY = "Choose which cells to see, and press Fetch."
_REDRAW_DELAY_MS = 80


class GalleryDock(Dock):
    """Thumbnails of cells that answer a query, in a grid or in bins; or a montage of fields."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        session = self.session
        self._fetching = session.new_queue(self)
        self._annotating = session.new_queue(self)
        self._drawing = session.new_queue(self)
        reading = session.new_queue(self)
        self._found: list[Tile] = []
        self._tiles: list[Tile] = []  # those found and, for the bins, labelled ones too
        self._style = TileStyle()
        self.view = combo_box()
        self.view.addItems([CELLS, BINS, *_MONTAGES])
        self.bar = QueryBar(session)
        self.look = ViewBar(session)
        self.grid = TileGrid(self._style, self._use_key)
        self.bins = Bins(self._style, self._use_key)
        self.montage = MontageView(session, reading, self._use_key)
        self._pages = QStackedWidget()
        for page in (self.grid, self.bins, self.montage):
            self._pages.addWidget(page)
        self.hint = SteadyText(2)
        self.hint.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        self.hint.setText(_EMPTY)
        self.fetch_button = button("Fetch", self.fetch)
        self.fill_button = FillButton(self)
        self.label_button = button(
            "Label", lambda: self._label(session.active), "Give the selection the active phenotype."
        )
        self.accept_button = button(
            "Accept", self.accept, "Make the selected cells' predictions your labels."
        )
        self.montage.save_button.hide()
        query = row(self.bar, self.fetch_button, self.montage.save_button, stretch=0)
        top = SideBySide(row(self.fill_button, self.view, stretch=1), query, ratio=3)
        jobs = (JobBar(queue, compact=True) for queue in (self._fetching, reading))
        footer = SideBySide(
            row(self.label_button, self.accept_button, self.hint, *jobs, stretch=2), self.look
        )
        layout = column(top, self._pages, footer, stretch=1)
        layout.setContentsMargins(0, 0, 6, 0)
        self.setLayout(layout)
        self._redraw = QTimer(self)
        self._redraw.setSingleShot(True)
        self._redraw.setInterval(_REDRAW_DELAY_MS)
        self._connect()
        self._offer_sorting()

    def _connect(self) -> None:
        session = self.session
        self._redraw.timeout.connect(self._draw_all)
        self._watch(self.grid)
        self._watch(self.montage)
        self.bins.bin_added.connect(self._watch)
        self.bins.moved.connect(lambda tiles, to: self._assign(dict.fromkeys(tiles, to)))
        self.montage.sheet.opened.connect(self._open_field)
        self.view.activated.connect(self._change_view)
        self.look.sorting_changed.connect(self._change_sorting)
        self.look.zoom.valueChanged.connect(self._restyle)
        self.look.channels.toggled.connect(self._restyle)
        self._fetching.progressed.connect(self._repaint)
        self._fetching.failed.connect(self.hint.setText)
        session.project_changed.connect(self._empty)
        session.fields_changed.connect(self._drop_removed)
        session.labels_changed.connect(self._annotate)
        session.view_drawn.connect(self._follow_field)
        session.view_drawn.connect(self._offer_sorting)
        session.message_changed.connect(self._relay)
        self.learning.models_changed.connect(self._annotate)
        self.bench.canvas.display_changed.connect(self._redraw.start)

    def set_in_view(self, is_in_view: bool) -> None:
        """Stop short of the panels on the right, which need the window's whole height."""
        super().set_in_view(is_in_view)
        if is_in_view and isinstance(window := self.window(), QMainWindow):
            window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)

    def _watch(self, page: QAbstractScrollArea) -> None:
        if viewport := page.viewport():
            viewport.installEventFilter(self.look)
        if isinstance(page, TileGrid):
            page.itemDoubleClicked.connect(self._show_in_field)

    def _relay(self, message: str) -> None:
        """Show the session's messages while the panels that show them are hidden."""
        if self.fill_button.is_filling:
            self.hint.setText(" ".join(message.split()) or self._usual_hint)

    @property
    def _usual_hint(self) -> str:
        return {CELLS: _KEYS, BINS: _DRAGGING}.get(self.view.currentText(), "")

    @property
    def _has_bins(self) -> bool:
        return self.view.currentText() == BINS

    @property
    def selected(self) -> list[Tile]:
        """The selected tiles: of the grid, or of the bin that has the keys."""
        grid = {CELLS: self.grid, BINS: self.bins.current}.get(self.view.currentText())
        return grid.selected if grid is not None else []

    def _empty(self) -> None:
        self._show_tiles([], [])
        self.montage.clear()
        self.hint.setText(_EMPTY)

    def _drop_removed(self) -> None:
        """Drop the tiles of plates that were removed."""
        in_use = {field.id for field in self.session.fields}
        self._found = [tile for tile in self._found if tile.place.field_id in in_use]
        self._tiles = [tile for tile in self._tiles if tile.place.field_id in in_use]
        self._arrange()

    def _turn_to(self, view: str) -> None:
        self.view.setCurrentText(view)
        is_montage = view in _MONTAGES
        self._pages.setCurrentWidget({CELLS: self.grid, BINS: self.bins}.get(view, self.montage))
        for part in (self.bar, self.fetch_button, self.label_button, self.accept_button):
            part.setEnabled(not is_montage)
        self.look.for_cells.setEnabled(not is_montage)
        self.montage.save_button.setVisible(is_montage)
        self.hint.setText(self._usual_hint if self._tiles else _EMPTY)
        if not is_montage:
            self.montage.clear()

    def _change_view(self) -> None:
        self._turn_to(self.view.currentText())
        if self.view.currentText() != CELLS:  # they are of no use in one row
            self.fill_button.fill(True)
        self._follow_field()
        if self._has_bins:
            self.learning.when_settled(partial(self._show, [tile.place for tile in self._found]))

    def _follow_field(self) -> None:
        if of := _MONTAGES.get(self.view.currentText()):
            self.hint.setText(self.montage.show_montage(of, self._display_settings()))

    def _open_field(self, field_id: int) -> None:
        self.fill_button.fill(False)
        self.session.show_field(field_id)

    def fetch_as(self, kind: Fetch, *phenotypes: Phenotype) -> None:
        """Set the query, and fetch its cells."""
        self.bar.choose(kind, *phenotypes)
        self.fetch()

    def fetch(self) -> None:
        """Fetch the query's cells, once the model has learnt from the labels made so far."""
        self.bar.resume()
        self._turn_to(BINS if self._has_bins else CELLS)
        if not self._has_bins:
            self.grid.setFocus()
        self.learning.when_settled(partial(self._show, None))

    def show_places(self, places: list[Place], title: str) -> None:
        """Show cells that were chosen elsewhere, under a title that says how."""
        self.bar.set_aside(title)
        self._turn_to(BINS if self._has_bins else CELLS)
        if self._has_bins:
            self.learning.when_settled(partial(self._show, places))
        else:
            self._show(places)

    def _show(self, given: list[Place] | None) -> None:
        """Lay out some cells, or the query's, and fill in their pictures as they are cropped."""
        project = self.session.project
        state, model = self.learning.model_state, self.learning.shown
        if not (project and self.session.has_cells and (state or given is not None)):
            self.hint.setText("Open a plate, and segment and measure it, first.")
            return
        request = self.bar.request(next((t.place for t in self.selected), self.session.last_place))
        if (key := self.look.sort_key) and key.kind == "feature":
            request = replace(request, feature=key.name, highest=self.look.descending.isChecked())
        for_bins = bin_requests(request, self.session.phenotypes if self._has_bins else ())
        look = self._display_settings(), self._picture_style()
        queue = self._fetching
        problems: list[str] = []

        def work(progress: Progress) -> None:
            def find(request: Request) -> list[Place]:
                examples = state.examples if state else None
                return project.models.fetch(request, model, examples, progress)

            found = {place: Tile(place) for place in (find(request) if given is None else given)}
            labelled = (place for each in for_bins for place in find(each) if place not in found)
            tiles = found | {place: Tile(place) for place in labelled}
            done = 0
            progress("Cutting out cells", done, len(tiles))
            queue.post(partial(self._show_tiles, list(found.values()), list(tiles.values())))
            with closing(crop_cells(project.catalog, list(tiles), problems)) as fields:
                for crops in fields:
                    for crop in crops:
                        tiles[crop.place].crop = crop
                        tiles[crop.place].picture = picture_of(crop, *look)
                    done += len(crops)
                    progress("Cutting out cells", done, len(tiles))

        def finish(_: None) -> None:
            if look[1] != self._picture_style():  # zoomed meanwhile
                self._redraw.start()
            self._annotate(sorts=True)
            if problems:
                self.session.show_error(f"Some cells cannot be shown. {problems[0]}")

        queue.cancel()
        queue.submit(work, finish)

    def _show_tiles(self, found: list[Tile], tiles: list[Tile]) -> None:
        self._found, self._tiles = found, tiles
        self.grid.show_tiles(found)
        self.bins.show_tiles([], self.session.phenotypes, self.session.counts)
        if self.view.currentText() not in _MONTAGES:
            self.hint.setText(self._usual_hint if tiles else "No such cell was found.")

    def _offer_sorting(self) -> None:
        project, view = self.session.project, self.session.view
        if project and view and view.cells is not None:
            self.look.offer(sort_keys(project.catalog, view.cells.columns))

    def _change_sorting(self) -> None:
        if self.bar.kind.currentData() is Fetch.EXTREME:
            self.fetch()
        else:
            self._sort()

    def _sort(self) -> None:
        """Sort the tiles. They then keep their places, though labelling changes confidences."""
        project, key = self.session.project, self.look.sort_key
        order = list(range(len(self._tiles)))
        values: list[float | str] = [""] * len(order)
        if project and key:
            cells = [(t.crop, t.confidence if t.predicted else None) for t in self._tiles]
            values = sort_values(project.catalog, key, cells)
            order = reading_order(values, descending=self.look.descending.isChecked())
        for rank, position in enumerate(order):
            tile = self._tiles[position]
            tile.rank = rank
            tile.value = "" if key and key.kind == "confidence" else as_text(values[position])
        self._arrange()

    def _arrange(self) -> None:
        """Put the tiles in their order, and each in its bin."""
        by_rank = partial(sorted, key=lambda tile: tile.rank)
        self.grid.rearrange(by_rank(self._found))
        if self._has_bins:
            self.bins.show_tiles(by_rank(self._tiles), self.session.phenotypes, self.session.counts)

    def _display_settings(self) -> dict[str, DisplaySettings]:
        return {
            name: channel.display_settings() for name, channel in self.bench.canvas.channels.items()
        }

    def _picture_style(self) -> TileStyle:
        """The tiles' style in the screen's own pixels, which are smaller on a high-DPI one."""
        channels = self.bench.canvas.channels if self.look.channels.isChecked() else {}
        names = tuple(channel.name or name for name, channel in channels.items())
        return TileStyle(round(self._style.side * self.devicePixelRatioF()), (*channels,), names)

    def _restyle(self) -> None:
        self._style.side = round(SIDE * self.look.magnification)
        style = self._picture_style()
        self._style.channels, self._style.names = style.channels, style.names
        for grid in (self.grid, *self.bins.bins):
            grid.restyle()
        self.montage.set_zoom(max(self.look.magnification, 1) ** 2)
        self._redraw.start()

    def _repaint(self) -> None:
        for grid in (self.grid, *self.bins.bins):
            grid.repaint_tiles()

    def _draw_all(self) -> None:
        tiles = self._tiles
        display, style = self._display_settings(), self._picture_style()
        if (style.channels, style.names) != (self._style.channels, self._style.names):
            self._restyle()

        def draw(progress: Progress) -> None:
            for tile in tiles:
                progress("Drawing", 0, 0)
                tile.picture = picture_of(tile.crop, display, style) if tile.crop else None

        self._drawing.cancel()
        self._drawing.submit(draw, lambda _: self._repaint())
        self.montage.redraw(display)

    def _annotate(self, *, sorts: bool = False) -> None:
        """Bring each tile's label and prediction up to date. With `sorts`, then sort them."""
        project = self.session.project
        tiles = self._tiles
        model = self.learning.shown
        if not project:
            return

        def work(_: Progress) -> None:
            crops = {tile: tile.crop for tile in tiles if tile.crop}
            annotations = annotate(project.labels, list(crops.values()), model)
            for tile, annotation in zip(crops, annotations, strict=True):
                tile.label, tile.predicted, tile.confidence = annotation

        def show(_: None) -> None:
            if not sorts:
                self._arrange()
                return
            is_untouched = self.grid.selected == self.grid.tiles[:1]
            self._sort()
            if is_untouched:
                self.grid.show_tiles(self.grid.tiles)  # to start at the new first
                self._arrange()

        if tiles or self._has_bins:
            self._annotating.submit(work, show)

    def _label(self, phenotype: Phenotype | None) -> None:
        self._assign(dict.fromkeys(self.selected, phenotype))

    def accept(self) -> None:
        """Label each selected, unlabelled cell as it is predicted."""
        known = self.session.phenotypes
        self._assign(
            {t: t.predicted for t in self.selected if t.predicted in known and not t.label}
        )

    def _assign(self, wanted: dict[Tile, Phenotype | None]) -> None:
        if wanted:
            by_place = {tile.place: phenotype for tile, phenotype in wanted.items()}
            self.session.edit(lambda project: project.labels.assign(by_place))
            if not self._has_bins:
                self.grid.advance()

    def _label_by_position(self, position: int) -> None:
        if position < len(self.session.phenotypes):
            self.session.activate(position)
            self._label(self.session.active)

    def _show_in_field(self) -> None:
        for tile in self.selected[:1]:
            self.fill_button.fill(False)
            self.bench.canvas.look_at(tile.place)

    def _use_key(self, event: QKeyEvent) -> bool:
        """Act on a key, and return whether it is one of the gallery's."""
        actions: dict[object, Callable[[], object]] = {
            **{ord(digit): partial(self._label_by_position, n) for n, digit in enumerate(DIGITS)},
            Qt.Key.Key_Delete: partial(self._label, None),
            Qt.Key.Key_Backspace: partial(self._label, None),
            Qt.Key.Key_A: self.accept,
            Qt.Key.Key_Return: self._show_in_field,
            Qt.Key.Key_Enter: self._show_in_field,
            Qt.Key.Key_S: partial(self.fetch_as, Fetch.SIMILAR),
            Qt.Key.Key_F: self.fetch,
            Qt.Key.Key_C: self.look.channels.toggle,
            Qt.Key.Key_Plus: partial(self.look.zoom_by, 1),
            Qt.Key.Key_Equal: partial(self.look.zoom_by, 1),
            Qt.Key.Key_Minus: partial(self.look.zoom_by, -1),
            Qt.Key.Key_W: self.fill_button.click,
            Qt.Key.Key_Escape: partial(self.fill_button.fill, False),
        }
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return use_history_key(event, self.session)
        action = actions.get(event.key())
        if action:
            action()
        return action is not None
