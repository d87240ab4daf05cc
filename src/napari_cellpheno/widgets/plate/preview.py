"""The preview, which follows the settings as they change."""

from qtpy.QtCore import QObject, QTimer

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project import Recipe
from napari_cellpheno.widgets.common.settings_form import RecipeForm
from napari_cellpheno.widgets.state.field_view import FieldView
from napari_cellpheno.widgets.state.session import Session
from napari_cellpheno.wording import counted

_PAUSE_MS = 400  # so that typing "25" does not first try 2


class Preview(QObject):
    """Outlines the field in view with the form's settings, while they are not the project's."""

    def __init__(self, parent: QObject, session: Session, form: RecipeForm) -> None:
        super().__init__(parent)
        self._session = session
        self._form = form
        self._queue = session.new_queue(self)
        self._shown: FieldView | None = None
        self._asked: object = None
        """The field and the settings of the preview that is shown, or on its way."""
        self._has_complained = False
        self._pause = QTimer(self)
        self._pause.setSingleShot(True)
        self._pause.setInterval(_PAUSE_MS)
        self._pause.timeout.connect(self._follow)
        form.on_change(self._pause.start)
        session.view_changed.connect(self._follow_view)
        session.long_job.busy_changed.connect(self._give_way)

    def show(self, recipe: Recipe) -> None:
        """Segment the field in view with a recipe and show its outlines, storing nothing."""
        session = self._session
        project, view = session.project, session.view
        if not (project and view):
            return
        self._asked = view.field.id, recipe.for_masks()
        session.show_info("Previewing…")
        self._queue.cancel()
        self._queue.submit(
            lambda _: FieldView.preview(project, view.field, recipe), self._adopt, supersede=True
        )

    def _adopt(self, previewed: tuple[FieldView, Recipe]) -> None:
        view, recipe = previewed
        if self._session.correcting or view.field.id != self._session.field_id:
            return
        self._shown = view
        self._session.show_view(view)
        size = recipe.nuclei.diameter
        objects = "nuclei" if recipe.nuclei_channel else "typically"
        width = f", {objects} {size:g} px wide" if size else ""
        fixed = " This field keeps its corrected outlines." if view.field.corrected else ""
        self._session.show_info(f"Preview: {counted(view.count_cells(), 'cell')}{width}.{fixed}")

    def _give_way(self, busy: bool) -> None:
        if busy:
            self._queue.cancel()
            self._asked = None

    def _follow_view(self) -> None:
        if self._session.view is not self._shown:
            self._asked = self._shown = None
            self._pause.start()

    def _follow(self) -> None:
        session = self._session
        project, view = session.project, session.view
        if not (project and view and view.images) or session.correcting:
            return
        if session.long_job.busy:
            self._pause.start()
            return
        if self._has_complained:
            self._has_complained = False
            session.show_info("")
        stored = project.catalog.recipe
        try:
            recipe = self._form.recipe(project)
        except CellphenoError as error:
            self._has_complained = True
            session.show_error(error)
            return
        if self._asked == (view.field.id, recipe.for_masks()):
            return
        is_stored = recipe.with_outlines_of(stored).for_masks() == stored.for_masks()
        is_stored |= self._form.is_untouched  # its boxes may round the stored values
        if not is_stored or (self._asked and not view.field.measured):
            self.show(recipe)
        elif self._asked:
            self._queue.cancel()
            self._asked = None
            session.show_info("")
            session.show_field(view.field.id)
