"""Where keys and the wheel go, what stays in reach on a small screen, and how images look."""

import shutil

import numpy as np
import pytest
import tifffile
from app_model.types import KeyBinding, KeyCode, KeyMod, OperatingSystem, _constants
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication, QScrollArea

from tests.widgets.user import CONTROL, PLAIN


@pytest.mark.parametrize(
    ("system", "keys"), [(OperatingSystem.MACOS, "Meta+Z"), (OperatingSystem.WINDOWS, "Ctrl+Z")]
)
@pytest.mark.slow
def test_undo_and_redo_use_the_systems_own_modifier(new_user, project, monkeypatch, system, keys):
    """Qt reports a Mac's Cmd key as Control, and napari's key library turns that into Meta."""
    monkeypatch.setattr(_constants, "_CURRENT", system)
    assert str(KeyBinding.from_int(KeyMod.CtrlCmd | KeyCode.KeyZ)) == keys
    user = new_user()
    user.open(project.folder)
    user.add_phenotypes("A")
    cells = user.session.view.cells
    user.click(cells.x[9], cells.y[9])
    assert user.session.counts.total() == 1
    user.key(Qt.Key.Key_Z, CONTROL)
    assert user.session.counts.total() == 0
    user.key(Qt.Key.Key_Z, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    assert user.session.counts.total() == 1


@pytest.mark.slow
def test_keys_go_where_the_mouse_is(user, labelled):
    user.open(labelled.folder)
    dock, session = user.go_to("Phenotypes"), user.session
    user.start_labelling()
    user.press(dock.gallery_button)
    grid, labels = user.go_to("Gallery").grid, session.counts.total()
    grid.setFocus()
    user.move_onto(user.canvas)
    user.type(Qt.Key.Key_2)
    assert (session.active, session.counts.total()) == (session.phenotypes[1], labels)
    user.move_onto(grid)
    user.type(Qt.Key.Key_2)
    assert session.counts.total() == labels + 1

    dock.fill.setFocus()
    user.type(Qt.Key.Key_PageDown)
    assert session.view.field == session.fields[1]
    dock.name.setFocus()
    user.type(Qt.Key.Key_G)
    user.move_onto(user.canvas)
    user.type(Qt.Key.Key_1)
    assert dock.name.text() == "g1"


def test_scrolling_a_panel_changes_no_setting(user, project):
    user.open(project.folder)
    form, at = user.plate.form, QPointF(9, 9)
    before = form.recipe(project)
    for control in (form.nuclei, form.inputs["sensitivity"]):
        down = QPoint(), QPoint(0, -120), Qt.MouseButton.NoButton, PLAIN
        wheel = QWheelEvent(at, at, *down, Qt.ScrollPhase.NoScrollPhase, False)
        QApplication.sendEvent(control.native, wheel)
    assert form.recipe(project) == before
    assert form.inputs["families"].native.item(0).text().startswith("shape (time ")


@pytest.mark.slow
def test_the_slider_and_results_need_no_scrolling_beside_the_gallery(user, labelled):
    user.open(labelled.folder)
    user.go_to("Gallery")
    slider = user.go_to("Phenotypes").slider
    assert slider.visibleRegion().boundingRect() == slider.rect()
    dock = user.go_to("Results")
    user.wait(lambda: dock.settled)
    for tab in range(dock.tabs.count()):
        dock.tabs.setCurrentIndex(tab)
        user.wait()
        assert dock.findChild(QScrollArea).verticalScrollBar().maximum() == 0
        assert dock.export.visibleRegion().boundingRect() == dock.export.rect()


def test_contrast_suits_the_plate_and_not_just_its_first_field(user, synthetic, tmp_path):
    plate = shutil.copytree(synthetic.plate, tmp_path / "plate")
    for path in plate.glob("B02*"):
        tifffile.imwrite(path, tifffile.imread(path) // 20)
    for path in list(plate.glob("*Tubulin*")):
        path.rename(path.with_name(path.name.replace("Tubulin", "Brightfield")))
    user.open(plate)
    layers, usual = user.viewer.layers, tifffile.imread(plate / "D02_s1_DNA.tif")
    assert np.mean(usual > layers["DNA"].contrast_limits[1]) < 0.01
    assert layers["DNA"].contrast_limits_range[1] >= usual.max()
    assert [layers[name].visible for name in ("DNA", "Actin", "Brightfield")] == [True, True, False]
