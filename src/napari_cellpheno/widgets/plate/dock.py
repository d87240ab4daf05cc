"""The Plate dock: open images, look around, segment and measure."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import napari
from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QMenu, QWidget

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import open_plates
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project import PlateRecord, Project, Recipe, open_anything
from napari_cellpheno.project.inputs.removal import work_on
from napari_cellpheno.project.opening import open_collection
from napari_cellpheno.widgets.canvas.user_layers import Borrowed
from napari_cellpheno.widgets.common.qt import (
    add_action,
    button,
    column,
    menu_button,
    row,
    text,
    tooltip,
)
from napari_cellpheno.widgets.common.settings_form import RecipeForm
from napari_cellpheno.widgets.dock import TABLES, Dock
from napari_cellpheno.widgets.plate.dialogs import LayersQuestion, PatternQuestion, RemovalQuestion
from napari_cellpheno.widgets.plate.navigator import Navigator
from napari_cellpheno.widgets.window import show_dock

_FAILURES_LISTED = 500


class PlateDock(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        session, corrections = self.session, self.bench.corrections
        self._matching = session.new_lane()
        self.open_button = button(
            "Open plate or project…", lambda: self.with_folder("Plate or project", self.open)
        )
        self.layers_button = button(
            "Use layers…", self._ask_for_layers, "Work on images and masks already in the viewer."
        )
        self.summary, self.hint = text(), text()
        self.navigator, self.form = Navigator(session, self.learning), RecipeForm()
        self.preview_button = button(
            "Preview", lambda: self._with_recipe(session.preview), "Outline this field alone."
        )
        self.run_button = button("Segment and measure", lambda: self._with_recipe(session.run))
        self.label_button = button(
            "Label cells ▸", lambda: show_dock(self.bench.viewer, "Phenotypes")
        )
        self.save_button = button("Save corrections", corrections.save)
        self.discard_button = button("Discard", corrections.discard)
        self.failures = QListWidget()
        self.failures.itemClicked.connect(
            lambda item: session.show_field(item.data(Qt.ItemDataRole.UserRole))
        )
        self._work = QWidget()
        self._work.setLayout(
            column(
                self.navigator,
                self.form.channels,
                row(self.preview_button, self.run_button, self.label_button, stretch=1),
                row(self.save_button, self.discard_button),
                self.failures,
                self.form.more,
            )
        )
        more = menu_button("More", self.fill_menu)
        top = row(self.open_button, self.layers_button, more, stretch=0)
        self.lay_out_as_panel(
            column(top, self.summary, self._work, self.hint, QWidget(), stretch=4)
        )
        self._recipe_shown: object = None
        session.fields_changed.connect(self._show_recipe)
        session.fields_changed.connect(self._show_fields)
        session.long_job.busy_changed.connect(self._show_buttons)
        corrections.changed.connect(self._show_buttons)
        self._show_recipe()
        self._show_fields()

    def open(self, path: Path, pattern: str | None = None) -> None:
        self.session.open(lambda _: open_anything(path, pattern))

    def open_classes(self, path: Path) -> None:
        self.session.open(partial(open_collection, path))

    def use_layers(self, borrowed: Borrowed) -> None:
        self.session.open(borrowed.open_project, lambda: self.bench.canvas.borrow(borrowed))

    def add_plates(self, folder: Path) -> None:
        def work(project: Project, progress: Progress) -> list[PlateRecord]:
            return [project.add_plate(p) for p in reported(open_plates(folder), "Adding", progress)]

        def done(added: list[PlateRecord]) -> None:
            self.session.reload_fields()
            if left_out := ", ".join(plate.name for plate in added if plate.removed):
                self.session.say(f"Removed earlier, and left out: {left_out}. See More ▸ Restore.")

        self.session.start(work, done)

    def _ask_to_remove(self, project: Project, plate: PlateRecord) -> None:
        remove = partial(self._change_plates, lambda p: p.remove_plate(plate.name, force=True))
        RemovalQuestion(self, plate.name, work_on(project.catalog, plate), remove)

    def _restore(self, plate: PlateRecord) -> None:
        self._change_plates(lambda project: project.restore_plate(plate.name))

    def _change_plates(self, change: Callable[[Project], None]) -> None:
        self.session.edit(change, lambda _: self.session.reload_fields())

    def load_plate_map(self, file: Path, of: Sequence[PlateRecord] = ()) -> None:
        def done(notes: list[str]) -> None:
            self.session.reload_fields()
            self.session.say(" ".join([f"Loaded {file.name}.", *notes]))

        self.session.start(lambda project, _: project.set_plate_map(file, of), done)

    def use_masks(self, folder: Path) -> None:
        self._take_in(lambda project, progress: project.use_masks(folder, progress=progress))

    def use_table(self, source: Path) -> None:
        self._take_in(lambda project, progress: project.use_table(source, progress=progress))

    def _take_in(self, take: Callable[[Project, Progress], list[str]]) -> None:
        def work(project: Project, progress: Progress) -> str:
            notes = take(project, progress)
            return " ".join([str(project.run(progress=progress)), *notes[:3]])

        self.session.start(work, self.session.say)

    def _ask_for_layers(self) -> None:
        LayersQuestion(self, self.bench.viewer, self.use_layers)

    def ask_for_pattern(self, folder: Path) -> None:
        PatternQuestion(self, self._matching, folder, lambda pattern: self.open(folder, pattern))

    def fill_menu(self, menu: QMenu) -> None:
        session = self.session
        ask = partial(self.with_folder, "Plate")
        add_action(menu, "Open with a name pattern…", partial(ask, self.ask_for_pattern))
        add_action(
            menu, "Open single cells, a folder for each class…", partial(ask, self.open_classes)
        )
        if (project := session.project) and (view := session.view):
            self._add_plate_actions(menu, project, project.catalog.plate(view.field.plate_id))
            add_action(
                menu, "Use masks from a folder…", partial(self.with_folder, "Masks", self.use_masks)
            )
            add_action(
                menu, "Use features from a table…", partial(self.with_cell_table, self.use_table)
            )
            if project.catalog.recipe.given or project.catalog.recipe.table:
                back = partial(session.start, lambda project, _: project.use_our_own())
                add_action(menu, "Go back to our own masks and features", back)
            if not session.correcting:
                add_action(menu, "Correct this field's outlines", self.bench.corrections.begin)
            if view.field.corrected:
                add_action(
                    menu, "Drop this field's corrections", lambda: session.correct(view.field, {})
                )
            folder = QUrl.fromLocalFile(str(project.folder))
            add_action(menu, "Show the project's folder", lambda: QDesktopServices.openUrl(folder))

    def _add_plate_actions(self, menu: QMenu, project: Project, shown: PlateRecord) -> None:
        add = partial(self.with_folder, "Plate", self.add_plates)
        add_action(menu, "Add plates, or find moved ones…", add)
        maps: dict[str, list[PlateRecord]] = {"Load a plate map…": []}
        if len(plates := project.catalog.plates()) > 1:
            maps = {"Load a map of this plate…": [shown], "Load a map of every plate…": plates}
            add_action(menu, "Remove this plate…", lambda: self._ask_to_remove(project, shown))
        for plate in project.catalog.plates(removed=True):
            add_action(menu, f"Restore {plate.name}", partial(self._restore, plate))
        for title, of in maps.items():
            load = partial(self.load_plate_map, of=of)
            add_action(menu, title, partial(self.with_file, "Plate map", TABLES, load))

    def _with_recipe(self, use: Callable[[Recipe], None]) -> None:
        assert self.session.project
        try:
            recipe = self.form.recipe(self.session.project)
        except CellphenoError as error:
            self.session.complain(error)
        else:
            use(recipe)

    def _show_recipe(self) -> None:
        """Only when it has changed, so as not to undo what the user is typing."""
        project = self.session.project
        if project and self._recipe_shown != (project, project.catalog.recipe):
            self._recipe_shown = project, project.catalog.recipe
            self.form.show_recipe(project.catalog.recipe, project.catalog.optics.channels)

    def _show_fields(self) -> None:
        project, fields = self.session.project, self.session.fields
        self._work.setVisible(project is not None)
        self._show_buttons()
        if project is None:
            self.summary.setText(
                "Open the folder that your microscope wrote, or drop it on the canvas. To try "
                "things first: File ▸ Open Sample ▸ CellPheno."
            )
            return
        measured = [field.cells or 0 for field in fields if field.measured]
        names = list(dict.fromkeys(field.plate for field in fields))
        self.summary.setText(
            f"{names[0] if len(names) == 1 else f'{len(names)} plates'}: {len(measured):,} of "
            f"{len(fields):,} fields measured, {sum(measured):,} cells"
        )
        notes = list(project.catalog.source(fields[0].plate_id).notes)
        if removed := ", ".join(plate.name for plate in project.catalog.plates(removed=True)):
            notes.append(f"Removed: {removed}.")
        waiting = any(field.state == "pending" for field in fields)
        advice = "Check the two channels, preview, then segment and measure." if waiting else ""
        self.hint.setText(
            " ".join([advice, *notes, f"Saved as you work in {project.folder}"]).strip()
        )
        self.failures.clear()
        for field in [field for field in fields if field.state == "failed"][:_FAILURES_LISTED]:
            item = QListWidgetItem(f"Failed: {field}: {field.error}", self.failures)
            item.setToolTip(tooltip(item.text()))
            item.setData(Qt.ItemDataRole.UserRole, field.id)
        self.failures.setVisible(self.failures.count() > 0)

    def _show_buttons(self) -> None:
        idle = not (self.session.long_job.busy or self.session.correcting)
        self.preview_button.setEnabled(idle)
        self.run_button.setEnabled(idle)
        self.save_button.setVisible(self.session.correcting)
        self.discard_button.setVisible(self.session.correcting)
