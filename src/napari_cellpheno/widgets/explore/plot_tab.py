"""The tab of histograms, scatter plots and gates."""

from typing import Any

from qtpy.QtWidgets import QCheckBox

from napari_cellpheno.project.exploring.plots import CellPlot
from napari_cellpheno.project.labels.gates import Gate
from napari_cellpheno.results.gating import Region
from napari_cellpheno.widgets.common.feature_picker import FeaturePicker
from napari_cellpheno.widgets.common.qt import column, combo_box, row, set_choices, text
from napari_cellpheno.widgets.explore.following import FollowingTab, Plotting
from napari_cellpheno.widgets.explore.gate_list import GateList
from napari_cellpheno.widgets.explore.selection import SelectionBar
from napari_cellpheno.widgets.workbench import Workbench


class PlotTab(FollowingTab):
    """One feature or two, split into groups, with the gates below."""

    def __init__(self, bench: Workbench, selected: SelectionBar) -> None:
        super().__init__(bench, selected, "cells", "nothing")
        self._gate_to_select: Gate | None = None
        self.across = FeaturePicker(self.session)
        self.up = FeaturePicker(self.session, "none: a histogram")
        self.log_x, self.log_y = QCheckBox("log"), QCheckBox("log")
        self.within = combo_box()
        self.every_cell = QCheckBox("no sampling")
        self.every_cell.setToolTip("Read every cell of the screen, and not about 60,000.")
        self.gates = GateList(self.session)
        rows = (
            row(text("X", wrap=False), self.across, self.log_x, stretch=1),
            row(text("Y", wrap=False), self.up, self.log_y, stretch=1),
            row(text("Split by", wrap=False), self.split, stretch=1),
            row(text("Cells", wrap=False), self.within, self.every_cell, stretch=1),
        )
        self.setLayout(column(*rows, self.view, self.view.footer, self.gates, stretch=len(rows)))
        choices = self.across.chosen, self.up.chosen, self.within.activated
        for changed in (*choices, self.log_x.clicked, self.log_y.clicked, self.every_cell.clicked):
            changed.connect(self._choose)
        self.split.changed.connect(selected.clear)
        self.gates.changed.connect(self._follow_gates)
        self.gates.chosen.connect(self._show_gate)
        self._follow_gates()

    def offer(self, features: list[str]) -> None:
        self.across.show_features(features)
        self.up.show_features(features)

    def request(self) -> tuple[object, Plotting]:
        choices: dict[str, Any] = {
            "x": self.across.feature,
            "y": self.up.feature,
            "by": self.split.by,
            "groups": self.split.groups,
            "within": self.within.currentData(),
            "log_x": self.log_x.isChecked(),
            "log_y": self.log_y.isChecked(),
            "sample": not self.every_cell.isChecked(),
        }
        return choices, lambda project, model, progress: project.explore.plot(
            **choices, model=model, progress=progress
        )

    def show_plot(self, plot: CellPlot | None, reason: str = "") -> None:
        super().show_plot(plot, reason)
        self.log_y.setEnabled(self.up.feature is not None)
        gate, self._gate_to_select = self._gate_to_select, None
        if plot and gate in plot.gates and gate:
            self.selected.select(lambda: plot.select(*gate.conditions))

    def _choose(self) -> None:
        self.selected.clear()
        self.refresh()

    def _follow_gates(self) -> None:
        gated = ((f"in {gate.name}", gate.name) for gate in self.gates.gates)
        set_choices(self.within, [("all", None), *gated])
        selection = self.selected.selection
        if selection is not None and selection.conditions:
            self.selected.clear()  # its outline would lie over that of the gate made from it

    def _show_gate(self, gate: Gate) -> None:
        """Plot the features of a gate's last conditions, and select its cells."""
        before = self.request()[0]
        last = gate.conditions[-1]
        before_last = [name for name in gate.features if name not in last.features][-1:]
        features = [*before_last, *last.features][-2:]
        self.across.choose(features[0])
        self.up.choose(features[1] if len(features) > 1 else None)
        self.within.setCurrentIndex(0)
        if isinstance(last, Region):
            self.log_x.setChecked(last.log_x)
            self.log_y.setChecked(last.log_y)
        self._gate_to_select = gate
        if self.request()[0] == before and not self.queue.busy:
            self.show_plot(self.plot)
        else:
            self.refresh()
