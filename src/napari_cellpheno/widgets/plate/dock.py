"""The Plate dock: open images, look around, segment and measure."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QMenu, QWidget

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import open_plates
from napari_cellpheno.plates.axes import axes_note
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project import (
    Backup,
    ImportNotes,
    PlateRecord,
    Project,
    Recipe,
    open_anything,
    restore_backup,
)
from napari_cellpheno.project.inputs.removal import work_on
from napari_cellpheno.project.opening import open_collection
from napari_cellpheno.widgets.canvas.user_layers import UserLayers
from napari_cellpheno.widgets.common.qt import (
    SteadyText,
    add_action,
    button,
    column,
    heading,
    menu_button,
    row,
    text,
    tooltip,
)
from napari_cellpheno.widgets.common.settings_form import RecipeForm
from napari_cellpheno.widgets.dock import TABLES, Dock
from napari_cellpheno.widgets.plate.dialogs import (
    AxesDialog,
    ConfirmDialog,
    LayersDialog,
    ObjectNameDialog,
    PatternDialog,
    RemovePlateDialog,
    RestoreDialog,
)
from napari_cellpheno.widgets.plate.navigator import Navigator
from napari_cellpheno.widgets.plate.objects import ObjectLayers
from napari_cellpheno.widgets.plate.preview import Preview
from napari_cellpheno.widgets.plate.project_menu import ProjectMenu
from napari_cellpheno.widgets.plate.teaching import teach, undo_teaching
from napari_cellpheno.widgets.window import show_dock
from napari_cellpheno.wording import counted

_FAILURES_LISTED = 500


class PlateDock(Dock):
    """Opens plates and projects, moves between fields, and segments and measures them."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        session = self.session
        mask_editor = self.bench.mask_editor
        self.open_button = button(
            "Open plate or project…", lambda: self.with_folder("Plate or project", self.open)
        )
        self.layers_button = button(
            "Use layers…", self._ask_for_layers, "Work on images and masks already in the viewer."
        )
        self.project_menu = ProjectMenu(self)
        self.title = SteadyText(1)
        self.summary = SteadyText(1)
        self.hint = text()
        self.navigator = Navigator(session, self.learning)
        self.form = RecipeForm()
        self.objects = ObjectLayers(self, napari_viewer, self.bench.canvas, session, self.form)
        self._preview = Preview(self, session, self.form)
        self.preview_button = button(
            "Preview", lambda: self._with_recipe(self._preview.show), "Outline this field alone."
        )
        self.run_button = button("Segment and measure", lambda: self._with_recipe(session.run))
        self.label_button = button("Label cells ▸", self._go_to_labelling)
        self.correct_button = button(
            "Correct outlines",
            mask_editor.begin,
            "Delete, add, split and merge cells in this field.",
        )
        self.teach_button = button(
            "Teach",
            partial(teach, self, session),
            "Teach a segmenter from your corrections, in about a minute.",
        )
        self.save_button = button("Save corrections", mask_editor.save)
        self.discard_button = button("Discard", self._discard_corrections)
        self.failures = QListWidget()
        self.failures.itemClicked.connect(
            lambda item: session.show_field(item.data(Qt.ItemDataRole.UserRole))
        )
        self._work = QWidget()
        self._work.setLayout(
            column(
                self.summary,
                self.navigator,
                heading("2. Outline and measure the cells"),
                self.form.channels,
                row(self.preview_button, self.run_button, self.label_button, stretch=1),
                row(self.correct_button, self.teach_button, self.save_button, self.discard_button),
                self.failures,
                self.form.objects.fold,
                self.form.more,
            )
        )
        more = menu_button("More", self.fill_menu)
        project = menu_button("Project", self.project_menu.fill)
        top = column(
            row(heading("1. Open"), self.title, project, stretch=1),
            row(self.open_button, self.layers_button, more, stretch=0),
        )
        self.title.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.lay_out_as_panel(column(top, self._work, self.hint, QWidget(), stretch=3))
        self._recipe_shown: object = None
        session.fields_changed.connect(self._show_recipe)
        session.fields_changed.connect(self._show_fields)
        session.long_job.busy_changed.connect(self._show_buttons)
        session.outlines_outdated.connect(self._ask_to_outline_again)
        mask_editor.changed.connect(self._show_buttons)
        self._show_recipe()
        self._show_fields()

    def _discard_corrections(self) -> None:
        self.bench.mask_editor.discard()
        self.session.show_info("Discarded the corrections.")

    def _go_to_labelling(self) -> None:
        show_dock(self.bench.viewer, "Phenotypes")
        self.session.set_labelling(True)

    def open(self, path: Path, pattern: str | None = None) -> None:
        """Open a project, or the project of a plate."""
        self.session.open(lambda _: open_anything(path, pattern))

    def open_classes(self, path: Path) -> None:
        """Open a folder that has a subfolder of single-cell images for each class."""
        self.session.open(partial(open_collection, path))

    def use_layers(self, user_layers: UserLayers) -> None:
        """Open a project on layers that are already in the viewer."""
        self.session.open(
            user_layers.open_project, lambda: self.bench.canvas.use_layers(user_layers)
        )

    def add_plates(self, folder: Path) -> None:
        """Add the plates in a folder to the project, or follow those that have moved there."""

        def work(project: Project, progress: Progress) -> list[PlateRecord]:
            return [project.add_plate(p) for p in reported(open_plates(folder), "Adding", progress)]

        def done(added: list[PlateRecord]) -> None:
            self.session.reload_fields()
            if left_out := ", ".join(plate.name for plate in added if plate.removed):
                self.session.show_info(
                    f"Removed earlier, and left out: {left_out}. See More ▸ Restore."
                )

        self.session.start(work, done)

    def _ask_to_outline_again(self, recipe: Recipe) -> None:
        question = (
            "This project was outlined by an earlier release, whose cells cannot be compared with "
            "new ones. Outline every field again?\n\nLabels and corrections are kept."
        )
        run = partial(self.session.run, recipe, outline_again=True)
        ConfirmDialog(self, "Outline again", question, run)

    def _ask_to_keep_labels(self, count: int) -> None:
        question = (
            f"Set aside, as their images were replaced or are gone: {counted(count, 'label')}.\n\n"
            "Put them on the new images? Only if those show the same cells in the same places."
        )

        def keep(project: Project, progress: Progress) -> str:
            return f"Labels are back on {counted(len(project.keep_labels()), 'field')}."

        ConfirmDialog(self, "Keep labels", question, partial(self._take_in, keep))

    def ask_to_restore(self, folder: Path) -> None:
        """Repair a project or take it back to a backup, and open it."""
        done = []

        def restore(backup: Backup | None, progress: Progress) -> Project:
            done.append(restore_backup(folder, backup))
            return Project.open(folder)

        def start(backup: Backup | None) -> None:
            self.session.open(partial(restore, backup), lambda: self.session.show_info(*done))

        RestoreDialog(self, folder, start)

    def _ask_to_remove(self, project: Project, plate: PlateRecord) -> None:
        remove = partial(self._change_plates, lambda p: p.remove_plate(plate.name, force=True))
        RemovePlateDialog(self, plate.name, work_on(project.catalog, plate), remove)

    def _restore(self, plate: PlateRecord) -> None:
        self._change_plates(lambda project: project.restore_plate(plate.name))

    def _change_plates(self, change: Callable[[Project], None]) -> None:
        self.session.edit(change, lambda _: self.session.reload_fields())

    def load_plate_map(
        self, file: Path, of: Sequence[PlateRecord] = (), *, replace: bool = False
    ) -> None:
        """Add a file to the map of those plates, or of all; or put it in the map's place."""

        def done(notes: ImportNotes) -> None:
            self.session.reload_fields()
            self.session.show_info(notes)

        self.session.start(
            lambda project, _: project.set_plate_map(file, of, replace=replace), done
        )

    def use_masks(self, folder: Path) -> None:
        """Import another program's masks, and measure them."""
        self._take_in(lambda project, progress: project.use_masks(folder, progress=progress))

    def use_objects(self, folder: Path) -> None:
        """Ask what the masks in a folder outline, then import and measure those objects."""

        def use(name: str) -> None:
            self._take_in(lambda project, bar: project.use_objects(name, folder, progress=bar))

        ObjectNameDialog(self, use)

    def drop_objects(self, name: str) -> None:
        """Stop measuring imported objects."""

        def drop(project: Project, progress: Progress) -> str:
            project.drop_objects(name)
            return f"Dropped the masks of {name}."

        self._take_in(drop)

    def use_table(self, source: Path) -> None:
        """Import another program's features."""
        self._take_in(lambda project, progress: project.use_table(source, progress=progress))

    def _take_in(self, take: Callable[[Project, Progress], object]) -> None:
        """Run an import, then segment and measure whatever it has made out of date."""

        def work(project: Project, progress: Progress) -> str:
            taken = take(project, progress)
            return f"{taken}\n{project.run(progress=progress)}"

        self.session.start(work, self.session.show_info)

    def _ask_for_layers(self) -> None:
        LayersDialog(self, self.bench.viewer, self.use_layers)

    def _ask_for_axes(self, note: str) -> None:
        def use(axes: str) -> None:
            def change(project: Project, progress: Progress) -> Path:
                project.set_axes(axes)
                return project.folder

            self.session.start(change, self.open)  # afresh, as its channels may be others

        AxesDialog(self, note, use)

    def ask_for_pattern(self, folder: Path) -> None:
        """Open a plate whose file names the user describes."""
        PatternDialog(self, self.session, folder, lambda pattern: self.open(folder, pattern))

    def fill_menu(self, menu: QMenu) -> None:
        """Fill the More menu with the actions that apply at present."""
        session = self.session
        ask = partial(self.with_folder, "Plate")
        add_action(menu, "Open with a name pattern…", partial(ask, self.ask_for_pattern))
        add_action(
            menu, "Open single cells, a folder for each class…", partial(ask, self.open_classes)
        )
        restore = partial(self.with_folder, "Project", self.ask_to_restore)
        add_action(menu, "Repair a project that does not open…", restore)
        if (project := session.project) and (view := session.view):
            add_action(menu, "Go back to a backup…", partial(self.ask_to_restore, project.folder))
            if set_aside := project.labels.set_aside():
                keep = partial(self._ask_to_keep_labels, set_aside)
                add_action(menu, "Keep the labels of replaced images…", keep)
            self._add_plate_actions(menu, project, project.catalog.plate(view.field.plate_id))
            add_action(
                menu, "Use masks from a folder…", partial(self.with_folder, "Masks", self.use_masks)
            )
            add_action(
                menu, "Use features from a table…", partial(self.with_cell_table, self.use_table)
            )
            objects = partial(self.with_folder, "Masks", self.use_objects)
            add_action(menu, "Use masks of objects within cells…", objects)
            for name in (k.name for k in project.catalog.recipe.subcellular if k.method == "masks"):
                add_action(menu, f"Drop the masks of {name}", partial(self.drop_objects, name))
            if project.catalog.recipe.given or project.catalog.recipe.table:
                back = partial(session.start, lambda project, _: project.use_our_own())
                add_action(menu, "Use the built-in segmentation and features", back)
            if project.catalog.recipe.segmenter.replaces and not session.correcting:
                add_action(menu, "Undo teaching…", partial(undo_teaching, self, session))
            if view.field.corrected and not session.correcting:
                drop = partial(session.drop_corrections, view.field)
                add_action(menu, "Drop this field's corrections", drop)

    def _add_plate_actions(self, menu: QMenu, project: Project, shown: PlateRecord) -> None:
        add = partial(self.with_folder, "Plate", self.add_plates)
        add_action(menu, "Add plates…", add)
        if note := axes_note(shown.source):
            add_action(menu, "Say what the pages are…", partial(self._ask_for_axes, note))
        maps: dict[str, list[PlateRecord]] = {"Load a plate map…": []}
        if len(plates := project.catalog.plates()) > 1:
            maps = {"Load a map of this plate…": [shown], "Load a map of every plate…": plates}
            add_action(menu, "Remove this plate…", lambda: self._ask_to_remove(project, shown))
        for plate in project.catalog.plates(removed=True):
            add_action(menu, f"Restore {plate.name}", partial(self._restore, plate))
        ask = partial(self.with_file, "Plate map", TABLES)
        for title, of in maps.items():
            add_action(menu, title, partial(ask, partial(self.load_plate_map, of=of)))
        if shown.plate_map:
            replace = partial(self.load_plate_map, of=[shown], replace=True)
            add_action(menu, "Replace this plate's map…", partial(ask, replace))

    def _with_recipe(self, use: Callable[[Recipe], None]) -> None:
        """Pass the form's recipe to `use`, or show why it is invalid."""
        assert self.session.project
        try:
            recipe = self.form.recipe(self.session.project)
        except CellphenoError as error:
            self.session.show_error(error)
        else:
            use(recipe)

    def _show_recipe(self) -> None:
        """Show the project's recipe if it has changed; otherwise leave what the user is typing."""
        project = self.session.project
        if project and self._recipe_shown != (project, project.catalog.recipe):
            self._recipe_shown = project, project.catalog.recipe
            self.form.show_recipe(project.catalog.recipe, project.catalog.optics.channels)

    def _show_fields(self) -> None:
        project = self.session.project
        fields = self.session.fields
        self._work.setVisible(project is not None)
        self._show_buttons()
        if project is None:
            self.hint.setText(
                "Open the folder that your microscope wrote, or drop it on the canvas. To try "
                "things first: File ▸ Open Sample ▸ CellPheno."
            )
            return
        self.title.setText(project.name)
        measured = [field.cells or 0 for field in fields if field.measured]
        names = list(dict.fromkeys(field.plate for field in fields))
        title = names[0] if len(names) == 1 else counted(len(names), "plate")
        self.summary.setText(
            f"{title}: {len(measured):,} of {counted(len(fields), 'field')} measured, "
            f"{counted(sum(measured), 'cell')}"
        )
        notes = list(project.catalog.source(fields[0].plate_id).notes)
        if removed := ", ".join(plate.name for plate in project.catalog.plates(removed=True)):
            notes.append(f"Removed: {removed}.")
        if set_aside := project.labels.set_aside():
            notes.append(
                f"Set aside with replaced images: {counted(set_aside, 'label')}. See More."
            )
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
        self.correct_button.setEnabled(idle)
        self.correct_button.setVisible(self.session.has_cells and not self.session.correcting)
        self.teach_button.setEnabled(idle)
        self.teach_button.setVisible(self.session.has_cells and not self.session.correcting)
        self.save_button.setVisible(self.session.correcting)
        self.discard_button.setVisible(self.session.correcting)
