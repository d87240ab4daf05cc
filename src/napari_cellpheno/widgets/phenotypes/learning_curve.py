"""The dialog with the learning curve, the driving features, and the features to learn from."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from magicgui import widgets
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QDialog, QPlainTextEdit, QWidget

from napari_cellpheno import classifiers
from napari_cellpheno.features import FEATURE_SETS
from napari_cellpheno.project import Model, TrainingSet
from napari_cellpheno.results.feature_names import ChannelNames, everyday_name
from napari_cellpheno.results.figures.style import learning_curve
from napari_cellpheno.widgets.common.charts import BLUE, CENTRED, Chart, faded
from napari_cellpheno.widgets.common.qt import column, combo_box, row, set_choices, text
from napari_cellpheno.widgets.common.saving import SaveButton
from napari_cellpheno.widgets.state.live_model import Learning
from napari_cellpheno.widgets.state.session import Session

_DRIVERS_SHOWN = 5


class LearningChart(Chart):
    """Balanced accuracy, with its interval, against the number of labels."""

    def __init__(self) -> None:
        super().__init__(170)
        self.curve: classifiers.LearningCurve | None = None

    def draw(self, painter: QPainter) -> None:
        curve = self.curve
        if curve is None:
            return
        along = np.log(curve.labels / curve.labels[0])
        x = 50 + (self.width() - 90) * along / (along[-1] or 1)

        def points(fractions: Any) -> list[QPointF]:
            return list(map(QPointF, x, 16 + (1 - fractions) * (self.height() - 40)))

        for point, score, count in zip(
            points(curve.balanced_accuracy), curve.balanced_accuracy, curve.labels, strict=True
        ):
            painter.drawText(
                QRectF(point.x() - 30, point.y() - 17, 60, 14), CENTRED, f"{score:.0%}"
            )
            below = QRectF(point.x() - 40, self.height() - 16, 80, 14)
            painter.drawText(below, CENTRED, f"{count:,} labels")
        painter.setPen(QPen(BLUE, 2))
        painter.drawPolyline(QPolygonF(points(curve.balanced_accuracy)))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(faded(BLUE, 0.2))
        painter.drawPolygon(
            QPolygonF(points(curve.intervals[:, 0]) + points(curve.intervals[:, 1])[::-1])
        )


class LearningCurveDialog(QDialog):
    """Whether more labels would help, and which features the live model uses.

    It follows the live model while it is open.
    """

    def __init__(self, parent: QWidget, session: Session, learning: Learning) -> None:
        super().__init__(parent)
        assert session.project
        self._session = session
        self._learning = learning
        self._queue = session.new_queue(self)
        self.setWindowTitle("The live model")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.verdict = text()
        self.chart = LearningChart()
        self.save_button = SaveButton(session)
        self.drivers = QPlainTextEdit()
        self.drivers.setReadOnly(True)
        catalog = session.project.catalog
        ignored = session.project.models.ignored
        offered = {
            "families": catalog.recipe.features.families,
            "channels": catalog.optics.channels,
        }
        self.choices = {kind: _check_boxes(names, ignored[kind]) for kind, names in offered.items()}
        boxes = [
            column(text(f"Learn from {kind}", wrap=False), *(box.native for box in each.values()))
            for kind, each in self.choices.items()
        ]
        self.named_set = combo_box()
        set_choices(
            self.named_set, [("All of these", None), *((f"Just {n}", n) for n in FEATURE_SETS)]
        )
        self.named_set.setCurrentIndex(max(self.named_set.findData(ignored.get("but")), 0))
        self.named_set.activated.connect(self._choose)
        choosing = column(*boxes, self.named_set, QWidget(), stretch=3)
        if "slf" not in offered["families"] and "but" not in ignored:
            self.named_set.hide()
        top = row(self.verdict, self.save_button, stretch=0)
        layout = column(top, self.chart, row(self.drivers, choosing, stretch=0), stretch=2)
        layout.setContentsMargins(12, 12, 12, 12)
        self.setLayout(layout)
        self.resize(680, 600)
        for each in self.choices.values():
            for box in each.values():
                box.changed.connect(self._choose)
        learning.models_changed.connect(self._follow)
        session.project_changed.connect(self.reject)
        self._follow()
        self.show()

    def _choose(self) -> None:
        ignored = {
            kind: [name for name, box in boxes.items() if not box.value]
            for kind, boxes in self.choices.items()
        }
        feature_set = self.named_set.currentData()
        self._session.edit(lambda project: project.models.ignore(**ignored, but=feature_set))

    def _follow(self) -> None:
        if (model_state := self._learning.model_state) and model_state.live:
            self.drivers.setPlainText(_drivers(model_state.live, self._session.channel_names))
            self.verdict.setText("Working out the learning curve…")
            self._queue.submit(
                lambda _: _curve(model_state.examples), self._show_curve, supersede=True
            )

    def _show_curve(self, curve: "classifiers.LearningCurve | None") -> None:
        self.chart.curve = curve
        self.chart.update()
        self.save_button.offer(partial(learning_curve, curve) if curve else None, "learning-curve")
        self.verdict.setText(verdict_on(curve))


def verdict_on(curve: "classifiers.LearningCurve | None") -> str:
    """The answer to "Would more labels help?"."""
    if curve is None or len(curve.labels) < 2:
        return "Yes: there are too few labels, or in too few wells, to draw a learning curve."
    if curve.more_would_help:
        return (
            "Probably. Each doubling of the labels has lately added "
            f"{100 * curve.gain_per_doubling:.1f} points of balanced accuracy."
        )
    return (
        "Little: balanced accuracy has levelled off. Check the disputed labels, or merge "
        "phenotypes that are confused."
    )


def _check_boxes(names: Sequence[str], unchecked: Sequence[str]) -> dict[str, Any]:
    return {
        name: widgets.CheckBox(text=name.replace("&", "&&"), value=name not in unchecked)
        for name in names
    }


def _curve(examples: TrainingSet) -> "classifiers.LearningCurve | None":
    return classifiers.learning_curve(examples.X, examples.y, **examples.groupings)


def _drivers(model: Model, channels: ChannelNames) -> str:
    """Each phenotype, and below it the features that weigh most for or against it."""
    lines = []
    for position, drivers in classifiers.driving_features(model.estimator, _DRIVERS_SHOWN).items():
        lines.append(model.phenotypes[position].name)
        for column_number, weight in drivers:
            direction = "high" if weight > 0 else "low"
            name = everyday_name(model.columns[int(column_number)], channels)
            lines.append(f"    {direction} {name}")
    return "\n".join(lines)
