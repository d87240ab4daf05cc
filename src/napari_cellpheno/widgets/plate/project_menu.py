"""The Project menu: its name, recent projects, a copy elsewhere, and a file for a colleague."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import QObject, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QLineEdit, QMenu

from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Project, open_anything
from napari_cellpheno.project.copies import PACKED
from napari_cellpheno.project.outputs.pictures.images import file_name
from napari_cellpheno.widgets.common.qt import add_action, text
from napari_cellpheno.widgets.dock import Dock
from napari_cellpheno.widgets.plate.dialogs import ValidatingDialog


class ProjectMenu(QObject):
    """Fills the menu, and carries out its entries."""

    def __init__(self, dock: Dock) -> None:
        super().__init__(dock)
        self._dock = dock
        self._session = dock.session
        self._listing = dock.session.new_queue(dock)
        self._recent: dict[Path, str] = {}
        dock.session.project_changed.connect(self._list_recent)
        self._list_recent()

    def _list_recent(self) -> None:
        """Read the list in the background, since a project may be on a slow drive."""
        self._listing.submit(lambda _: Project.recent(), partial(setattr, self, "_recent"))

    def fill(self, menu: QMenu) -> None:
        """Add the entries that apply at present."""
        dock, project = self._dock, self._session.project
        recent = menu.addMenu("Open recent")
        assert recent
        for folder, name in self._recent.items():
            if not project or folder != project.folder:
                add_action(recent, f"{name}  ({folder})", partial(self._open, folder))
        recent.setEnabled(not recent.isEmpty())
        kinds = f"Packed projects (*{PACKED})"
        add_action(
            menu, "Open a packed project…", lambda: dock.with_file("Open", kinds, self._open)
        )
        if project is None:
            return
        stem = file_name(project.name) or "project"
        menu.addSeparator()
        add_action(menu, "Rename…", partial(self._ask_for_name, project.name))
        save = partial(dock.with_new_file, "Save as", f"{stem}.cellpheno", self._save_as)
        add_action(menu, "Save as…", save)
        for title, images in (("Pack for a colleague…", False), ("Pack with its images…", True)):
            pack = partial(self._pack, images=images)
            add_action(menu, title, partial(dock.with_new_file, "Pack", stem + PACKED, pack))
        menu.addSeparator()
        add_action(menu, "Locate moved images…", dock.locate_images)
        if dock.bench.canvas.deleted_layers:
            add_action(menu, "Bring back deleted layers", dock.bench.canvas.restore_layers)
        url = QUrl.fromLocalFile(str(project.folder))
        add_action(menu, "Show the project's folder", lambda: QDesktopServices.openUrl(url))

    def _open(self, path: Path) -> None:
        self._session.open(lambda progress: open_anything(path, progress=progress))

    def _ask_for_name(self, name: str) -> None:
        session = self._session
        box = QLineEdit(name)
        box.selectAll()

        def rename() -> None:
            new = box.text()
            session.edit(lambda project: project.rename(new), lambda _: session.reload_fields())

        about = text("The name heads the report. The folder stays as it is.")
        ValidatingDialog(self._dock, "Rename the project").ask([about, box], rename)

    def _save_as(self, folder: Path) -> None:
        session = self._session
        if old := session.project:
            said = f"You now work in {folder}. The copy in {old.folder} stays as it was."
            session.open(
                lambda progress: old.save_as(folder, progress=progress),
                lambda: session.show_info(said),
            )

    def _pack(self, file: Path, *, images: bool) -> None:
        def pack(project: Project, progress: Progress) -> str:
            packed = project.pack(file, images=images, progress=progress)
            held = "with" if images else "without"
            return f"Packed the project, {held} its images, as {packed}."

        self._session.start(pack, self._session.show_info)
