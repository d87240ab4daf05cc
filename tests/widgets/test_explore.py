import pandas as pd
import pytest
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog, QScrollArea

from napari_cellpheno.widgets.canvas.layers import PHENOTYPES
from napari_cellpheno.widgets.explore.gate_dialog import GateDialog
from napari_cellpheno.widgets.explore.split_picker import GroupsDialog
from tests.widgets.user import CONTROL, LEFT, PLAIN, RIGHT

AREA = "Nuclei_AreaShape_Area"


def click_row(user, rows, position):
    QTest.mouseClick(rows.viewport(), LEFT, pos=rows.visualItemRect(rows.item(position)).center())
    user.wait()


@pytest.mark.slow
def test_from_a_plot_and_the_map_to_gates_and_labels(user, project, tmp_path, monkeypatch):
    user.open(project.folder)
    dock = user.go_to("Explore")
    tab, view, selected = dock.plot, dock.plot.view, dock.selected

    # A range of a histogram, dragged past its end, is in the gallery and ringed on the image.
    user.search(tab.across, "nucleus size")
    user.draw(view, (0.5, 0.5), (0.8, 0.5), (1.02, 0.5))
    [threshold] = selected.selection.conditions
    assert (threshold.feature, threshold.high) == (AREA, None)
    assert [tile.place for tile in user.go_to("Gallery").grid.tiles] == selected.places != []
    cells = user.session.view.cells
    large = cells.named([AREA])[AREA] >= threshold.low
    ringed = cells.points[large & ~cells.on_border, ::-1]
    assert selected.rings.layer.data.tolist() == ringed.tolist() != []

    # It becomes a gate, in the one history. A refusal keeps what was typed.
    count = len(selected.selection)
    user.press(selected.gate_button)
    dialog = dock.findChild(GateDialog)
    user.accept(dialog)
    assert "needs a name" in dialog.problem.text()
    QTest.keyClicks(dialog.name, "<b>Large")
    user.accept(dialog)
    assert project.results.table("wells")["Count_<b>Large"].sum() == count
    user.key(Qt.Key.Key_Z, CONTROL)
    assert (user.message, tab.gates.gates) == ("Undid: Add the gate <b>Large", [])
    user.key(Qt.Key.Key_Z, CONTROL | Qt.KeyboardModifier.ShiftModifier)

    # A scatter plot of some treatments zooms, takes a drawn region, and saves with its data.
    user.search(tab.up, "cell area")
    user.key("t", on=tab.split.box)
    user.press(tab.split.choose)
    groups = dock.findChild(GroupsDialog)
    groups.list.setCurrentRow(0)
    user.key(Qt.Key.Key_Space, on=groups.list)
    user.accept(groups)
    assert len(tab.plot.grouping.groups) == len(tab.plot.all_groups) - 1
    at = view.point(0.5, 0.5)
    turn = QPoint(), QPoint(0, 360), Qt.MouseButton.NoButton, PLAIN, Qt.ScrollPhase.NoScrollPhase
    QApplication.sendEvent(view, QWheelEvent(at, QPointF(), *turn, False))
    user.wait()
    assert "beyond the axes" in view.caption.text()
    QTest.mouseClick(view, RIGHT)
    user.wait()
    user.draw(view, (0, 0), (1, 0), (0, 1))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "a.pdf"), ""))
    user.press(view.save_button)
    saved = pd.read_csv(tmp_path / "a-data.csv")
    x, y = (axis.fraction(saved[axis.feature]) for axis in tab.plot.axes)
    assert 0 < sum(x + y < 0.98) <= len(selected.selection) <= sum(x + y < 1.02) < len(saved)

    # Two clusters of the map are labelled, before any phenotype exists.
    dock.tabs.setCurrentWidget(dock.map)
    user.wait()
    for position, name in enumerate(["One", "Two"]):
        click_row(user, dock.map.clusters, position)
        assert not dock.map.clusters.item(position).icon().isNull()
        assert not selected.gate_button.isEnabled()
        monkeypatch.setattr(QInputDialog, "getText", lambda *_, name=name: (name, True))
        user.choose(selected.fill_label_menu, "A new phenotype")
        assert user.session.counts[user.session.phenotypes[position].id] == len(selected.places)

    # The cell under the pointer is explained.
    dock.tabs.setCurrentWidget(dock.cell)
    cells = user.session.view.cells
    user.hover(cells.x[5], cells.y[5])
    user.wait(lambda: dock.cell.inspection is not None)
    assert dock.cell.inspection.number == cells.numbers[5]
    assert f"for {dock.cell.inspection.likeliest[0][0].name}" in dock.cell.list.item(0).text()
    QTest.keyClicks(dock.cell.search, "nuclear area")
    assert f"{cells.named([AREA])[AREA][5]:.4g}," in dock.cell.list.item(0).text()

    # A gate shows its cells again, and keeps the others from being classified.
    dock.tabs.setCurrentWidget(tab)
    user.key(Qt.Key.Key_Home, on=tab.split.box)
    click_row(user, tab.gates.list, 0)
    assert (tab.up.feature, len(selected.selection)) == (None, count)
    user.choose(tab.gates.fill_menu, "Classify and count only")
    cells = user.session.view.cells
    small = cells.named([AREA])[AREA] < threshold.low
    assert user.learning.overlay.calls.outside.tolist() == small.tolist()


@pytest.mark.slow
def test_a_renamed_channel_is_plotted_by_phenotype_and_a_drawn_gate_shows_on_the_image(
    user, labelled, tmp_path, monkeypatch
):
    user.open(labelled.folder)
    dock = user.go_to("Explore")
    tab, view, selected = dock.plot, dock.plot.view, dock.selected
    user.viewer.layers["DNA"].name = "Hoechst"
    user.wait(lambda: user.session.channel_names)
    user.search(tab.across, "hoechst content")
    assert tab.across.feature == "Nuclei_Intensity_IntegratedIntensity_DNA"
    user.search(tab.up, "nuclear area")
    user.key("p", on=tab.split.box)
    calls = labelled.results.table("wells").filter(like="Count_").sum()
    groups, codes = tab.plot.grouping
    assert [sum(codes == n) for n in range(len(groups))] == [
        calls[f"Count_{group.name}"] for group in groups
    ]
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "a.svg"), ""))
    user.press(view.save_button)
    assert "total nuclear intensity of Hoechst" in (tmp_path / "a.svg").read_text(encoding="utf-8")

    # A click picks one cell, and goes to it.
    at = [axis.fraction(tab.plot.cells.values[axis.feature][-1]) for axis in tab.plot.axes]
    QTest.mouseClick(view, LEFT, pos=view.point(*map(float, at)).toPoint())
    user.wait()
    gallery = user.go_to("Gallery")
    [tile] = gallery.grid.tiles
    assert tile.crop.field == user.session.view.field
    assert gallery.bar.kind.currentData() is None, "no query found it"
    assert dock.findChild(QScrollArea).verticalScrollBar().maximum() == 0

    user.draw(view, (0, 0), (0.9, 0), (0, 0.9))
    user.press(selected.gate_button)
    dialog = dock.findChild(GateDialog)
    QTest.keyClicks(dialog.name, "Corner")
    user.accept(dialog)
    labelled.results.export_cells(tmp_path / "cells.csv")
    exported = pd.read_csv(tmp_path / "cells.csv")
    inside = exported.Gate_Corner[exported.Metadata_Well == user.session.view.field.well]
    assert list(user.viewer.layers[PHENOTYPES].features["Gate_Corner"]) == list(inside)
    assert 0 < inside.mean() < 1
    user.viewer.reset_view()
    for row in (inside.argmax(), inside.argmin()):
        user.hover(*user.session.view.cells.points[row])
        assert ("in the gate Corner" in user.viewer.canvas.overlays.text.text) == inside.iloc[row]
