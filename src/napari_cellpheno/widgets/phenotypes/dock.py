"""The Phenotypes dock: label cells, see how good the classifier is, and classify the screen."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import napari
import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QLayout,
    QLineEdit,
    QMenu,
    QRadioButton,
    QSlider,
    QWidget,
)

from napari_cellpheno.project import Phenotype
from napari_cellpheno.project.models.queries import Fetch
from napari_cellpheno.project.models.shifts import Shift
from napari_cellpheno.results.figures.style import confidence_curve, confusion_matrix
from napari_cellpheno.widgets.canvas.bindings import key_of
from napari_cellpheno.widgets.common.charts import ConfidenceChart, ConfusionMatrix, legible_on
from napari_cellpheno.widgets.common.qt import (
    SteadyText,
    add_action,
    button,
    column,
    heading,
    menu_button,
    row,
    shortcut_text,
    text,
    tooltip,
)
from napari_cellpheno.widgets.common.saving import SaveButton
from napari_cellpheno.widgets.dock import TABLES, Dock
from napari_cellpheno.widgets.exports import fill_export_menu
from napari_cellpheno.widgets.gallery.dock import GalleryDock
from napari_cellpheno.widgets.phenotypes.alignment import AlignmentDialog
from napari_cellpheno.widgets.phenotypes.learning_curve import LearningCurveDialog
from napari_cellpheno.widgets.phenotypes.plate_map import SmallPlateMap
from napari_cellpheno.widgets.phenotypes.table import PhenotypeTable
from napari_cellpheno.widgets.window import show_dock
from napari_cellpheno.wording import counted


class PhenotypeDock(Dock):
    """The list of phenotypes, the model's cross-validation, and the steps that follow labelling."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        session, learning = self.session, self.learning
        self._was_labelling = False
        self.hint = SteadyText(2)
        self.mode_button = button("", lambda: session.set_labelling(not session.labelling))
        self.mode_button.setFixedSize(170, 26)
        self.plate_map = SmallPlateMap(session)
        self.start_button = button("Go to the Plate panel", self._show_plate_dock)
        self._work = QWidget()
        self._work.setLayout(column(self._labelling(), self.plate_map, self._readouts()))
        self._last = self._final_steps()
        top = row(heading("3. Label cells"), self.mode_button, stretch=0)
        self.lay_out_as_panel(
            column(top, self.hint, self.start_button, self._work, QWidget(), stretch=4), self._last
        )
        for changed in (
            session.fields_changed,
            session.labels_changed,
            session.active_changed,
            session.mode_changed,
            session.long_job.busy_changed,
            learning.models_changed,
        ):
            changed.connect(self._show_state)
        session.editing.busy_changed.connect(self._offer_steps)
        learning.models_changed.connect(self._show_readouts)
        learning.shifts_found.connect(self._ask_about_shifts)
        learning.style_changed.connect(self._show_threshold)
        self._show_state()
        self._show_readouts()

    def set_in_view(self, is_in_view: bool) -> None:
        """Pause labelling while this panel is out of sight."""
        super().set_in_view(is_in_view)
        if is_in_view:
            self.session.set_labelling(self._was_labelling or self.session.labelling)
            self._was_labelling = False
        else:
            self._was_labelling |= self.session.labelling
            self.session.set_labelling(False)

    def _labelling(self) -> QWidget:
        self.table = PhenotypeTable(self.session, self.learning)
        self.name = QLineEdit()
        self.name.setPlaceholderText("New phenotype")
        self.name.returnPressed.connect(self._add)
        self.add_button = button("Add", self._add)
        self.undo_button = button("Undo", self.session.undo)
        self.redo_button = button("Redo", self.session.redo)
        edit = menu_button("Edit", self._fill_edit_menu)
        buttons = self.add_button, self.undo_button, self.redo_button, edit
        return _box(row(self.name, *buttons, stretch=0), self.table)

    def _readouts(self) -> QWidget:
        learning = self.learning
        self.live = QRadioButton("Live model")
        self.final = QRadioButton()
        self._sources = QButtonGroup(self)
        for source in (self.live, self.final):
            self._sources.addButton(source)
            source.clicked.connect(lambda: learning.show_final(self.final.isChecked()))
        self.fill = QCheckBox("Fill")
        self.fill.setChecked(learning.filled)
        self.fill.toggled.connect(lambda filled: learning.restyle(filled=filled))
        self.accuracy = text()
        self.kept = SteadyText(2)
        self.accuracy.setToolTip(
            "This scores the cells that you labelled, which are often the hard ones. "
            "The audit in Results measures accuracy on the screen itself."
        )
        self.matrix = ConfusionMatrix()
        self.curve = ConfidenceChart()
        self.save_matrix = SaveButton(self.session, "Save matrix…")
        self.save_curve = SaveButton(self.session, "Save curve…")
        self.matrix.square_clicked.connect(self._show_square)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, 100)
        self.slider.setValue(round(100 * learning.threshold))
        self.slider.valueChanged.connect(self._set_threshold)
        self._charts = _box(
            row(self.matrix, self.curve, stretch=0),
            row(QWidget(), self.save_matrix, self.save_curve, stretch=0),
        )
        self.curve.setFixedWidth(145)
        self._model_parts = _box(
            heading("4. Check the classifier"),
            row(self.live, self.final, self.fill, stretch=1),
            row(text("Confidence at least", wrap=False), self.slider, stretch=1),
            self.kept,
            self.accuracy,
            self._charts,
        )
        return self._model_parts

    def _final_steps(self) -> QWidget:
        self.gallery_button = button(
            "Find cells…", lambda: self._gallery().fetch(), "Open the gallery of the whole screen."
        )
        self.learning_curve_button = button(
            "Would more labels help?…",
            lambda: LearningCurveDialog(self, self.session, self.learning),
            "The learning curve, the features that drive each phenotype, and which to use.",
        )
        self.classify_button = button("Fit final model and classify", self.learning.classify)
        explore = button(
            "Explore ▸", lambda: show_dock(self.bench.viewer, "Explore"), "Plots, a map and gates."
        )
        results = button("Results ▸", lambda: show_dock(self.bench.viewer, "Results"))
        export = menu_button("Export", self.fill_export_menu)
        return _box(
            row(self.gallery_button, explore, self.learning_curve_button),
            heading("5. Classify the screen"),
            row(self.classify_button, results, export, stretch=0),
        )

    def _add(self) -> None:
        self.session.add_phenotype(self.name.text())
        self.session.set_labelling(True)
        self.name.clear()

    def _fill_edit_menu(self, menu: QMenu) -> None:
        if self.session.active:
            self.table.fill_menu(menu, self.session.active)
            menu.addSeparator()
        add_action(
            menu, "Import labels…", lambda: self.with_file("Labels", TABLES, self.import_labels)
        )
        add_action(menu, "Import a CellProfiler Analyst training set…", self._ask_for_training_set)
        add_action(
            menu,
            "Classify with another project's model…",
            lambda: self.with_file("Model", "Models (*.npz)", self.learning.classify),
        )
        add_action(menu, "Align plates…", self._offer_alignment)

    def _ask_about_shifts(self, shifts: Sequence[Shift], resume: Callable[[], object]) -> None:
        AlignmentDialog(self, self.session, shifts, then=resume)

    def _offer_alignment(self) -> None:
        self.session.start(
            lambda project, _: project.models.shifts(),
            lambda shifts: AlignmentDialog(self, self.session, shifts),
        )

    def fill_export_menu(self, menu: QMenu) -> None:
        fill_export_menu(menu, self)

    def _ask_for_training_set(self) -> None:
        def ask_for_table(file: Path) -> None:
            self.with_cell_table(lambda table: self.import_labels(file, table))

        self.with_file("Training set", TABLES, ask_for_table)

    def import_labels(self, file: Path, table: Path | None = None) -> None:
        """Import a file of labels or, with its table of cells, an Analyst training set."""
        self.session.edit(
            lambda project: project.import_labels(file, table), self.session.show_info
        )

    def _show_plate_dock(self) -> None:
        show_dock(self.bench.viewer, "Plate")

    def _gallery(self) -> GalleryDock:
        gallery: GalleryDock = show_dock(self.bench.viewer, "Gallery")
        return gallery

    def _show_square(self, labelled: Phenotype, predicted: Phenotype) -> None:
        self._gallery().fetch_as(Fetch.SCORED, labelled, predicted)

    def _show_state(self) -> None:
        session = self.session
        model_state = self.learning.model_state
        for part in (self._work, self._last):
            part.setVisible(session.project is not None)
        self.start_button.setVisible(not (session.has_cells or session.long_job.busy))
        self.hint.setText(self._next_step())
        self._show_mode()
        self._offer_steps()
        has_model = model_state is not None and model_state.live is not None
        self.classify_button.setEnabled(has_model and not session.long_job.busy)
        self.learning_curve_button.setEnabled(session.has_cells)
        self.gallery_button.setEnabled(session.has_cells)

    def _show_mode(self) -> None:
        session = self.session
        self.mode_button.setEnabled(session.project is not None and not session.correcting)
        self.mode_button.setText("Stop labelling (Esc)" if session.labelling else "Start labelling")
        style = ""
        if session.labelling and session.active:
            colour = QColor(session.active.colour)
            style = f"background: {colour.name()}; color: {legible_on(colour).name()}"
        if style != self.mode_button.styleSheet():
            self.mode_button.setStyleSheet(style)

    def _offer_steps(self) -> None:
        if self.session.project:
            history = self.session.project.history
            _offer_step(self.undo_button, history.next_undo, "Ctrl+Z")
            _offer_step(self.redo_button, history.next_redo, "Ctrl+Shift+Z")

    def _next_step(self) -> str:
        """The hint at the top of the panel: what the user should do next."""
        session = self.session
        model_state = self.learning.model_state
        if session.project is None:
            return "Open a plate, or use the layers in the viewer, to begin."
        if not (session.has_cells or session.long_job.busy):
            return "Segment and measure the plate first."
        if session.active is None or len(session.phenotypes) < 2:
            return "Name at least two phenotypes: type a name and press Enter."
        if session.labelling:
            step = f"Click cells that are {session.active.name}."
        else:
            step = "To label cells, press Start labelling or click a phenotype."
        if model_state is None or model_state.live is None:
            return f"{step} Colours appear once two phenotypes have a label."
        if model_state.examples.strays:
            strays = counted(len(model_state.examples.strays), "label")
            return f"{step} Review {strays} in the gallery."
        return f"{step} Right-click removes a label; digits switch." if session.labelling else step

    def _show_readouts(self) -> None:
        model_state = self.learning.model_state
        model = self.learning.shown
        self._model_parts.setVisible(model_state is not None and model is not None)
        if model_state is None or model is None:
            return
        stale = model_state.final is not None and not model_state.final_is_current
        self.final.setText("Final model (out of date)" if stale else "Final model")
        self.final.setEnabled(model_state.final is not None)
        self.live.setEnabled(model_state.live is not None)
        (self.final if model is model_state.final else self.live).setChecked(True)
        drop = model_state.drop if model is model_state.live else ""
        self.accuracy.setText(f"{model.summary} {drop}".strip())
        scores = model.validation
        keys = {each.id: key_of(row) for row, each in enumerate(self.session.phenotypes)}
        self.matrix.show_counts(
            scores.confusion if scores else None,
            model.phenotypes,
            [keys.get(phenotype.id, "") for phenotype in model.phenotypes],
        )
        names = [phenotype.name for phenotype in model.phenotypes]
        matrix = partial(confusion_matrix, scores.confusion, names) if scores else None
        self.save_matrix.offer(matrix, "confusion-matrix")
        self._charts.setVisible(scores is not None)
        self.curve.show_curve(scores.confidence_curve() if scores else None, 0)
        self._show_threshold()

    def _set_threshold(self, percent: int) -> None:
        if percent != round(100 * self.learning.threshold):  # else the slider is only following
            self.learning.restyle(threshold=percent / 100)

    def _show_threshold(self) -> None:
        threshold = self.learning.threshold
        self.slider.setValue(round(100 * threshold))
        curve = self.curve.curve
        model = self.learning.shown
        self.curve.show_curve(curve, threshold)
        figure = partial(confidence_curve, curve, threshold) if curve else None
        self.save_curve.offer(figure, "confidence-curve")
        words = f"{threshold:.0%}"
        if curve and model:
            step = round(100 * threshold)
            words += f" keeps {curve.share_kept[step]:.0%} of held-out cells"
            if not np.isnan(curve.accuracy[step]):
                words += f", {curve.accuracy[step]:.1%} of them right"
            first = model.phenotypes[int(curve.first_to_vanish)].name
            words += f". Above {curve.vanishes_at:.1%}, no cell counts as {first}."
        self.kept.setText(words)


def _offer_step(step_button: QWidget, step: str | None, keys: str) -> None:
    """Enable Undo or Redo if there is such a step, and name it and its keys in the tooltip."""
    step_button.setEnabled(step is not None)
    step_button.setToolTip(tooltip(f"{step} ({shortcut_text(keys)})" if step else "Nothing"))


def _box(*parts: QWidget | QLayout) -> QWidget:
    box = QWidget()
    box.setLayout(column(*parts))
    return box
