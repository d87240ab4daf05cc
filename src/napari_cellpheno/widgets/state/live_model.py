"""The models behind the overlay: the live one, refitted after every label, and the final one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QTimer, Signal

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Model, Project
from napari_cellpheno.project.models.shifts import UnexplainedShift
from napari_cellpheno.project.models.training import ModelState
from napari_cellpheno.project.outputs.results import Results
from napari_cellpheno.results.settings import LISTS, ResultSettings
from napari_cellpheno.results.stats.calls import Calls
from napari_cellpheno.widgets.state.field_view import FieldView
from napari_cellpheno.widgets.state.session import Session
from napari_cellpheno.wording import counted

_STORE_THRESHOLD_AFTER_MS = 500


@dataclass(frozen=True, eq=False)
class Overlay:
    """One model's predictions for the cells in view."""

    view: FieldView
    model: Model
    posteriors: NDArray[np.float32]
    calls: Calls

    @property
    def classified(self) -> NDArray[np.bool_]:
        """Which cells the model has an answer for."""
        outside = self.calls.outside
        return np.ones(len(self.posteriors), bool) if outside is None else ~outside

    @classmethod
    def of(cls, view: FieldView | None, model: Model | None) -> Self | None:
        """Classify a view's cells. None if it has none, or no model applies to them."""
        if not (view and model) or view.cells is None:
            return None
        if not model.can_read(view.cells):
            return None  # measured anew; a model for these cells is on its way
        prediction = model.classify(view.cells)
        return cls(view, model, prediction.posteriors, prediction.calls)


class Learning(QObject):
    """The models that one window shows, their overlay, and the settings of results.

    It has the project refresh its live model, in the background, after every change of labels.
    """

    models_changed = Signal()
    overlay_changed = Signal()
    style_changed = Signal()
    shifts_found = Signal(object, object)  # the shifts, and what to call once they are decided on

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.fitting = session.new_queue(self)
        self._painting = session.new_queue(self)
        self._saving = session.new_queue(self)
        self.model_state: ModelState | None = None
        self.overlay: Overlay | None = None
        self._ahead: Overlay | None = None
        self._kept: Model | None = None
        self._started = False
        self.wants_final = True
        self.result_settings = ResultSettings()
        self._threshold_owner: Project | None = None  # set while its threshold is not yet stored
        self._store_soon = QTimer(self)
        self._store_soon.setSingleShot(True)
        self._store_soon.setInterval(_STORE_THRESHOLD_AFTER_MS)
        self._store_soon.timeout.connect(self._store_threshold)
        self.filled = True
        self.hidden: frozenset[int] = frozenset()
        self._waiting: Callable[[], object] | None = None
        for queue in (session.editing, self.fitting):
            queue.busy_changed.connect(self._call_if_settled)
        session.prepare_view = self._classify_ahead
        session.settling.connect(self._store_threshold)
        session.history_moved.connect(self._read_settings)
        session.project_changed.connect(self._forget)
        session.view_drawn.connect(self._start)
        session.labels_changed.connect(self._read_named_settings)
        session.labels_changed.connect(self.retrain)
        session.view_changed.connect(self._repaint)

    @property
    def shown(self) -> Model | None:
        """The model that the overlay comes from."""
        if self.model_state is None:
            return self._kept
        return self.model_state.best if self.wants_final else self.model_state.live

    @property
    def caption(self) -> str:
        """Which model the colours come from."""
        model = self.shown
        if model is None:
            return ""
        if self.model_state and not model.is_current(self.model_state.examples.digest):
            return f"Colours: {model.title} (out of date)"
        return f"Colours: {model.title}"

    @property
    def threshold(self) -> float:
        """The confidence, from 0 to 1, below which a cell is unsure."""
        return self.result_settings.min_confidence

    def choose_for_results(self, name: str, value: object) -> None:
        """Change one of the `ResultSettings`, and store it in the project."""
        change: dict[str, Any] = {name: value}
        self.result_settings = self.result_settings.changed(**change)
        self._session.edit(lambda project: project.results.configure(**change))

    def change_results(self, change: Callable[[Results], object]) -> None:
        """Change the readouts, or what is left out. The project checks the names."""
        self._session.edit(lambda project: change(project.results))

    def _read_settings(self) -> None:
        """Take all the settings from the project, after an undo."""
        if project := self._session.project:
            self.result_settings = project.results.settings
            self.style_changed.emit()

    def _read_named_settings(self) -> None:
        """Take the lists of names from the project, where they follow a renamed phenotype."""
        if project := self._session.project:
            stored = project.results.settings.model_dump(include=set(LISTS))
            if (settings := self.result_settings.changed(**stored)) != self.result_settings:
                self.result_settings = settings
                self.style_changed.emit()

    def _store_threshold(self) -> None:
        """Store the threshold in the background, if it has moved since it was last stored."""
        self._store_soon.stop()
        if self._threshold_owner:
            results = self._threshold_owner.results
            threshold = self.threshold
            self._threshold_owner = None
            self._session.editing.submit(lambda _: results.configure(min_confidence=threshold))

    def _forget(self) -> None:
        """Drop the last project's models, and take the new one's settings."""
        assert self._session.project
        self._store_threshold()  # it may have moved while the new project was being opened
        self.result_settings = self._session.project.results.settings
        self.model_state = None
        self.wants_final = True
        self.hidden = frozenset()
        self._started = False
        self._show_kept(None)
        self.style_changed.emit()

    def _start(self) -> None:
        """Load the models once the first field is drawn, which they would otherwise slow down."""
        if not self._started and (project := self._session.project):
            self._started = True
            self.fitting.submit(lambda _: self._up_to_date(project), self._show_kept)
            self.fitting.submit(lambda _: self._learn(project), self._adopt)

    def _up_to_date(self, project: Project) -> Model | None:
        """A stored model that can be shown at once, while the labelled fields are being read."""
        model = project.models.best_current(self._session.show_error)
        if model:
            model.estimator  # noqa: B018  (loads scikit-learn before the reading competes with it)
        return model

    def _show_kept(self, model: Model | None) -> None:
        self._kept = model
        self._changed()

    def retrain(self) -> None:
        """Refresh the models in the background."""
        if self._started and (project := self._session.project):
            self.fitting.submit(lambda _: self._learn(project), self._adopt, supersede=True)

    def _learn(self, project: Project) -> tuple[ModelState, Overlay | None]:
        """The refreshed models with the live one's overlay, so that the window is drawn once."""
        state = project.models.refresh(self._session.show_error)
        return state, Overlay.of(self._session.view, state.live)

    def when_settled(self, call: Callable[[], object]) -> None:
        """Make a call once the labels made so far have been learnt from."""
        self._waiting = call
        self._call_if_settled()

    def _call_if_settled(self) -> None:
        opening = self._session.project and not self._started
        if self._waiting and not (opening or self._session.editing.busy or self.fitting.busy):
            call, self._waiting = self._waiting, None
            call()

    def _adopt(self, outcome: tuple[ModelState, Overlay | None]) -> None:
        before = self.model_state
        state, overlay = outcome
        self.model_state = state
        if before is None or before.examples.digest != state.examples.digest:
            # New labels should show at once, and only the live model has learnt from them.
            self.wants_final = state.final_is_current and (before is None or not state.live)
        project = self._session.project
        live = state.live
        if project and live and state.refitted:
            self._saving.submit(lambda _: project.models.keep(live), supersede=True)
        if overlay:
            self._set_overlay(overlay)
        self._changed()

    def _changed(self) -> None:
        self.models_changed.emit()
        self._repaint()

    def _classify_ahead(self, view: FieldView) -> None:
        """Have a field's overlay ready when it is shown, so that it is drawn only once."""
        with suppress(CellphenoError):  # `_repaint` will meet it again, and report it
            self._ahead = Overlay.of(view, self.shown)

    def _repaint(self) -> None:
        """Bring the overlay up to date with the field in view and the model shown."""
        view = self._session.view
        model = self.shown
        if (ahead := self._ahead) and ahead.view is view:
            self._ahead = None
            self._set_overlay(ahead)
        if self.overlay and (self.overlay.view is not view or model is None):
            self._set_overlay(None)
        if view and model and not (self.overlay and self.overlay.model is model):
            self._painting.submit(
                lambda _: Overlay.of(view, model), self._set_overlay, supersede=True
            )

    def _set_overlay(self, overlay: Overlay | None) -> None:
        if overlay is None or (overlay.view is self._session.view and overlay.model is self.shown):
            self.overlay = overlay
            self.overlay_changed.emit()

    def show_final(self, wanted: bool) -> None:
        """Show the final model's predictions, or the live one's."""
        self.wants_final = wanted
        self._changed()

    def restyle(
        self,
        *,
        threshold: float | None = None,
        filled: bool | None = None,
        hidden: frozenset[int] | None = None,
    ) -> None:
        """Change how the overlay is drawn. A threshold is stored once it has stopped moving."""
        if threshold is not None:
            self.result_settings = self.result_settings.changed(min_confidence=threshold)
            self._threshold_owner = self._session.project
            self._store_soon.start()
        if filled is not None:
            self.filled = filled
        if hidden is not None:
            self.hidden = hidden
        self.style_changed.emit()

    def classify(self, model_file: Path | None = None, *, classifier: str | None = None) -> None:
        """Fit the final model, or take another project's, and classify the whole screen."""

        def prepare(project: Project, progress: Progress) -> None:
            project.measured_fields()  # refuses before the fit, if some are still to be measured
            if model_file is None:
                project.train(final=True, classifier=classifier, progress=progress)

        self._classify(prepare, model_file)

    def _classify(
        self, prepare: Callable[[Project, Progress], object], model_file: Path | None = None
    ) -> None:
        """Classify the screen or, if plates are shifted, ask about them and then go on."""

        def work(project: Project, progress: Progress) -> str | UnexplainedShift:
            prepare(project, progress)
            try:
                model = project.classify(model_file, progress=progress).model
            except UnexplainedShift as question:
                return question
            cells = sum(field.cells or 0 for field in project.measured_fields())
            classified = f"Classified {counted(cells, 'cell')} with the {model.title}."
            return " ".join(filter(None, [classified, model.alignment, *project.caveats()]))

        def done(outcome: str | UnexplainedShift) -> None:
            self.wants_final = True
            if isinstance(outcome, str):
                self._session.edit(lambda project: None, lambda _: self._session.show_info(outcome))
            else:
                self._session.edit(lambda project: None, lambda _: ask(outcome))

        def ask(question: UnexplainedShift) -> None:
            self._session.show_error(question)  # it stays if the dialog is cancelled
            self.shifts_found.emit(question.shifts, go_on)

        def go_on() -> None:
            def refit(project: Project, progress: Progress) -> None:
                model = project.models.required()
                if not project.models.is_current(model):  # a labelled plate is now aligned
                    project.train(classifier=model.fitted.name, progress=progress)

            self._classify(refit)

        self._session.start(work, done)
