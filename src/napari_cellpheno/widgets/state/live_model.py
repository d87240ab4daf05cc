"""The models behind the overlay: the live one, refitted after every label, and the final one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Model, Project, TrainingSet
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.calls import Calls
from napari_cellpheno.widgets.state.field_view import FieldView
from napari_cellpheno.widgets.state.overlay import encode
from napari_cellpheno.widgets.state.session import Session


@dataclass(frozen=True, eq=False)
class ModelState:
    """The models for one state of the labels."""

    examples: TrainingSet
    live: Model | None
    final: Model | None

    @property
    def final_is_current(self) -> bool:
        return self.final is not None and self.final.origin.labels in (None, self.examples.digest)


@dataclass(frozen=True, eq=False)
class Overlay:
    """One model's posteriors for the cells in view, and their overlay."""

    view: FieldView
    model: Model
    posteriors: NDArray[np.float32]
    calls: Calls
    codes: NDArray[np.uint16]

    @classmethod
    def of(cls, view: FieldView | None, model: Model | None) -> Self | None:
        if not (view and model) or view.cells is None or view.pixel_rows is None:
            return None
        if not set(model.columns) <= set(view.cells.columns):
            return None  # measured anew; a model for these cells is on its way
        posteriors = model.probabilities(view.cells)
        calls = Calls.of(posteriors)
        return cls(view, model, posteriors, calls, encode(calls, view.pixel_rows))


class Learning(QObject):
    models_changed = Signal()
    overlay_changed = Signal()
    style_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.fitting = session.new_lane(self)
        self._painting = session.new_lane(self)
        self._saving = session.new_lane(self)
        self.learnt: ModelState | None = None
        self.painted: Overlay | None = None
        self._kept: Model | None = None
        self._started = False
        self.wants_final = True
        self.threshold = 0.0
        self.filled = True
        self.hidden: frozenset[int] = frozenset()
        self._waiting: Callable[[], object] | None = None
        for queue in (session.editing, self.fitting):
            queue.busy_changed.connect(self._call_if_settled)
        session.project_changed.connect(self._forget)
        session.view_drawn.connect(self._start)
        session.labels_changed.connect(self.retrain)
        session.view_changed.connect(self._repaint)

    @property
    def shown(self) -> Model | None:
        if self.learnt is None:
            return self._kept
        return (self.wants_final and self.learnt.final) or self.learnt.live

    @property
    def caption(self) -> str:
        """Which model the colours come from."""
        if (model := self.shown) is None:
            return ""
        stale = self.learnt and model is self.learnt.final and not self.learnt.final_is_current
        return f"Colours: {model.title}" + (" (out of date)" if stale else "")

    @property
    def result_settings(self) -> ResultSettings:
        """What the Results dock last chose for the project, at the confidence threshold."""
        project = self._session.project
        kept = (project and project.catalog.setting("results")) or {}
        return ResultSettings.checked(**kept).changed(min_confidence=self.threshold)

    def choose_for_results(self, name: str, value: object) -> None:
        kept = self.result_settings.changed(**{name: value}).model_dump(exclude={"min_confidence"})
        self._session.edit(lambda p: p.catalog.set_setting("results", kept))

    def _forget(self) -> None:
        self.learnt, self.wants_final, self.hidden = None, True, frozenset()
        self._started = False
        self._show_kept(None)

    def _start(self) -> None:
        """Not before the first field is drawn, which would otherwise take twice as long."""
        if not self._started and (project := self._session.project):
            self._started = True
            self.fitting.submit(lambda _: self._up_to_date(project), self._show_kept)
            self.fitting.submit(lambda _: self._learn(project), self._adopt)

    def _up_to_date(self, project: Project) -> Model | None:
        """It can be shown at once, while every labelled field is still being read."""
        kept = (self._saved(project, final=final) for final in (True, False))
        model = next((each for each in kept if each and project.models.is_current(each)), None)
        if model:
            model.estimator  # noqa: B018  (loads scikit-learn before the reading competes with it)
        return model

    def _show_kept(self, model: Model | None) -> None:
        self._kept = model
        self._changed()

    def retrain(self) -> None:
        if self._started and (project := self._session.project):
            self.fitting.submit(lambda _: self._learn(project), self._adopt, supersede=True)

    def _learn(self, project: Project) -> tuple[ModelState, Overlay | None]:
        """The overlay comes with the models, so that the window is drawn once for both."""
        examples, known = project.models.examples(), self.learnt
        live = known.live if known else self._saved(project, final=False)
        if live and live.origin.labels == examples.digest:
            live = live.renamed(examples.phenotypes)
        else:
            live = project.models.fit(examples, None) if examples.y.any() else None
        painted = Overlay.of(self._session.view, live)
        return ModelState(examples, live, self._saved(project, final=True)), painted

    def when_settled(self, call: Callable[[], object]) -> None:
        """Make a call once the labels made so far have been learnt from."""
        self._waiting = call
        self._call_if_settled()

    def _call_if_settled(self) -> None:
        opening = self._session.project and not self._started
        if self._waiting and not (opening or self._session.editing.busy or self.fitting.busy):
            call, self._waiting = self._waiting, None
            call()

    def _saved(self, project: Project, *, final: bool) -> Model | None:
        try:
            return project.models.saved(final=final)
        except CellphenoError as error:  # a damaged model must not stop the labelling
            self._session.complain(error)
            return None

    def _adopt(self, outcome: tuple[ModelState, Overlay | None]) -> None:
        learnt, painted = outcome
        before, self.learnt = self.learnt, learnt
        if before is None or before.examples.digest != learnt.examples.digest:
            # New labels should show at once, and only the live model has learnt from them.
            self.wants_final = learnt.final_is_current and (before is None or not learnt.live)
            if (live := learnt.live) and (project := self._session.project):
                self._saving.submit(lambda _: project.models.keep(live), supersede=True)
        if painted:
            self._set_overlay(painted)
        self._changed()

    def _changed(self) -> None:
        self.models_changed.emit()
        self._repaint()

    def _repaint(self) -> None:
        view, model = self._session.view, self.shown
        if self.painted and (self.painted.view is not view or model is None):
            self._set_overlay(None)
        if view and model and not (self.painted and self.painted.model is model):
            self._painting.submit(
                lambda _: Overlay.of(view, model), self._set_overlay, supersede=True
            )

    def _set_overlay(self, painted: Overlay | None) -> None:
        if painted is None or (painted.view is self._session.view and painted.model is self.shown):
            self.painted = painted
            self.overlay_changed.emit()

    def show_final(self, wanted: bool) -> None:
        self.wants_final = wanted
        self._changed()

    def restyle(
        self,
        *,
        threshold: float | None = None,
        filled: bool | None = None,
        hidden: frozenset[int] | None = None,
    ) -> None:
        self.threshold = self.threshold if threshold is None else threshold
        self.filled = self.filled if filled is None else filled
        self.hidden = self.hidden if hidden is None else hidden
        self.style_changed.emit()

    def classify(self, model_file: Path | None = None, *, classifier: str | None = None) -> None:
        """Fit the final model, or take another project's, and classify the whole screen."""

        def work(project: Project, progress: Progress) -> str:
            fields = project.measured_fields()
            if model_file is None:
                project.train(final=True, classifier=classifier, progress=progress)
            model = project.classify(model_file, progress=progress).model
            cells = sum(field.cells or 0 for field in fields)
            return " ".join(
                [f"Classified {cells:,} cells with the {model.title}.", *project.caveats()]
            )

        def done(message: str) -> None:
            self.wants_final = True
            self._session.edit(lambda project: None, lambda _: self._session.say(message))

        self._session.start(work, done)
