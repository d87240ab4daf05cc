"""The Gallery dock: cells from the whole screen, to label many at a time."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

import napari
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QKeyEvent

from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Phenotype, Place
from napari_cellpheno.project.models.queries import Fetch
from napari_cellpheno.project.outputs.crops import annotate, crop_cells
from napari_cellpheno.results.figures.composites import DisplaySettings
from napari_cellpheno.widgets.canvas.bindings import DIGITS
from napari_cellpheno.widgets.common.qt import JobBar, button, column, row, text, tooltip
from napari_cellpheno.widgets.dock import Dock
from napari_cellpheno.widgets.gallery.query_bar import QueryBar
from napari_cellpheno.widgets.gallery.tiles import Tile, TileGrid, picture_of

_KEYS = "Digits label · Delete removes · A accepts · Enter shows · S finds similar · F fetches"
_EMPTY = "Choose which cells to see, and press Fetch."
_REDRAW_DELAY_MS = 80


class GalleryDock(Dock):
    """Thumbnails of cells that answer a query, labelled from the keyboard."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        session = self.session
        self._fetching = session.new_queue(self)
        self._annotating = session.new_queue(self)
        self._drawing = session.new_queue(self)
        self.bar = QueryBar(session)
        self.grid = TileGrid(self._use_key)
        self.hint = text(_EMPTY)
        self.fetch_button = button("Fetch", self.fetch)
        self.label_button = button(
            "Label", lambda: self._label(session.active), "Give the selection the active phenotype."
        )
        self.accept_button = button(
            "Accept", self.accept, "Make the selected cells' predictions your labels."
        )
        job = JobBar(self._fetching, compact=True)
        self.hint.setWordWrap(False)
        footer = row(self.label_button, self.accept_button, self.hint, job, stretch=2)
        layout = column(row(self.bar, self.fetch_button, stretch=0), self.grid, footer, stretch=1)
        layout.setContentsMargins(0, 0, 6, 0)
        self.setLayout(layout)
        self._redraw = QTimer(self)
        self._redraw.setSingleShot(True)
        self._redraw.setInterval(_REDRAW_DELAY_MS)
        self._redraw.timeout.connect(self._draw_all)
        self.grid.itemDoubleClicked.connect(self._show_in_field)
        self._fetching.progressed.connect(self.grid.repaint_tiles)
        self._fetching.failed.connect(self.hint.setText)
        session.project_changed.connect(self._empty)
        session.fields_changed.connect(self._drop_removed)
        session.labels_changed.connect(self._annotate)
        self.learning.models_changed.connect(self._annotate)
        self.bench.canvas.display_changed.connect(self._redraw.start)

    def _empty(self) -> None:
        self.grid.show_tiles([])
        self.hint.setText(_EMPTY)

    def _drop_removed(self) -> None:
        """Drop the tiles of plates that were removed."""
        in_use = {field.id for field in self.session.fields}
        if not all(tile.place.field_id in in_use for tile in self.grid.tiles):
            self.grid.show_tiles([t for t in self.grid.tiles if t.place.field_id in in_use])

    def fetch_as(self, kind: Fetch, *phenotypes: Phenotype) -> None:
        """Set the query, and fetch its cells."""
        self.bar.choose(kind, *phenotypes)
        self.fetch()

    def fetch(self) -> None:
        """Fetch the query's cells, once the model has learnt from the labels made so far."""
        self.grid.setFocus()
        self.learning.when_settled(self._fetch)

    def show_places(self, places: list[Place]) -> None:
        """Show cells that were chosen elsewhere."""
        self._show(lambda _: places)

    def _fetch(self) -> None:
        project = self.session.project
        model_state = self.learning.model_state
        if not (project and model_state and self.session.has_cells):
            self.hint.setText("Open a plate, and segment and measure it, first.")
            return
        like = next((tile.place for tile in self.grid.selected), self.session.last_place)
        request = self.bar.request(like)
        self._show(
            partial(project.models.fetch, request, self.learning.shown, model_state.examples)
        )

    def _show(self, find: Callable[[Progress], list[Place]]) -> None:
        """Lay out the cells that `find` returns, and fill in their pictures as they are cropped."""
        project = self.session.project
        display = self._display_settings()
        queue = self._fetching
        assert project
        problems: list[str] = []

        def work(progress: Progress) -> None:
            tiles = {place: Tile(place) for place in find(progress)}
            done = 0
            progress("Cutting out cells", done, len(tiles))
            queue.post(partial(self._show_tiles, list(tiles.values())))
            with closing(crop_cells(project.catalog, list(tiles), problems)) as fields:
                for crops in fields:
                    for crop in crops:
                        tiles[crop.place].crop = crop
                        tiles[crop.place].picture = picture_of(crop, display)
                    done += len(crops)
                    progress("Cutting out cells", done, len(tiles))

        def finish(_: None) -> None:
            self._annotate()
            if problems:
                self.session.show_error(f"Some cells cannot be shown. {problems[0]}")

        queue.cancel()
        queue.submit(work, finish)

    def _show_tiles(self, tiles: list[Tile]) -> None:
        self.grid.show_tiles(tiles)
        self.hint.setText(_KEYS if tiles else "No such cell was found.")

    def _display_settings(self) -> dict[str, DisplaySettings]:
        return {
            name: channel.display_settings() for name, channel in self.bench.canvas.channels.items()
        }

    def _draw_all(self) -> None:
        tiles = self.grid.tiles
        display = self._display_settings()

        def draw(_: Progress) -> None:
            for tile in tiles:
                tile.picture = picture_of(tile.crop, display) if tile.crop else None

        self._drawing.submit(draw, lambda _: self.grid.repaint_tiles(), supersede=True)

    def _annotate(self) -> None:
        """Bring each tile's label and prediction up to date."""
        project = self.session.project
        tiles = self.grid.tiles
        model = self.learning.shown
        if not (project and tiles):
            return

        def work(_: Progress) -> None:
            crops = {tile: tile.crop for tile in tiles if tile.crop}
            annotations = annotate(project.labels, list(crops.values()), model)
            for tile, annotation in zip(crops, annotations, strict=True):
                tile.label, tile.predicted, tile.confidence = annotation

        self._annotating.submit(work, self._show_annotations, supersede=True)

    def _show_annotations(self, _: None) -> None:
        for index, tile in enumerate(self.grid.tiles):
            if tile.crop and (item := self.grid.item(index)):
                guess = f"\n{tile.predicted.name} {tile.confidence:.0%}" if tile.predicted else ""
                item.setToolTip(tooltip(f"{tile.crop.field}{guess}"))
        self.grid.repaint_tiles()

    def _label(self, phenotype: Phenotype | None) -> None:
        self._assign(dict.fromkeys(self.grid.selected, phenotype))

    def accept(self) -> None:
        """Label each selected, unlabelled cell as it is predicted."""
        known = self.session.phenotypes
        self._assign(
            {t: t.predicted for t in self.grid.selected if t.predicted in known and not t.label}
        )

    def _assign(self, wanted: dict[Tile, Phenotype | None]) -> None:
        if wanted:
            by_place = {tile.place: phenotype for tile, phenotype in wanted.items()}
            self.session.edit(lambda project: project.labels.assign(by_place))
            self.grid.advance()

    def _label_by_position(self, position: int) -> None:
        if position < len(self.session.phenotypes):
            self.session.activate(position)
            self._label(self.session.active)

    def _show_in_field(self) -> None:
        for tile in self.grid.selected[:1]:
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
        }
        action = actions.get(event.key())
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:  # to Qt, also Cmd on macOS
            redo = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            step = self.session.redo if redo else self.session.undo
            action = step if event.key() == Qt.Key.Key_Z else None
        if action:
            action()
        return action is not None
