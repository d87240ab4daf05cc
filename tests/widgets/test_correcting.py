"""Correcting outlines with the mouse and keys, and the preview that follows the settings."""

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_cellpheno.widgets.canvas.gestures import HINT_OVERLAY
from tests.widgets.user import CONTROL, RIGHT, SHIFT


def test_gestures_and_the_brush_do_what_was_meant_and_labels_stay(user, project):
    user.open(project.folder)
    view = user.session.view
    total, nuclei = len(view.cells), view.masks["Nuclei"]
    a, b, c, d, e = view.cells.points[~view.cells.on_border][::3][:5]
    user.add_phenotypes("Kept")
    for point in (a, b, c):
        user.click(*point)
    user.press(user.go_to("Plate").correct_button)
    hint = user.viewer.canvas.overlays[HINT_OVERLAY]
    assert hint.visible
    layer = user.viewer.layers["Nuclei (correcting)"]
    centre = user.viewer.scene.camera.center

    def said(words, change):
        assert user.message == f"{words} Now {total + change} cells."
        assert len(np.unique(layer.data)) - 1 == total + change

    user.click(*a, RIGHT)
    said("Deleted a cell.", -1)
    user.click(*a, RIGHT)
    assert "no cell there" in user.message
    user.key(Qt.Key.Key_Z, CONTROL)
    said("Undid: Delete a cell.", 0)
    user.viewer.layers.selection.active = user.viewer.layers["DNA"]
    user.key(Qt.Key.Key_Z, CONTROL | SHIFT)
    said("Redid: Delete a cell.", -1)
    user.trace([a], SHIFT)
    said("Outlined a cell.", 0)
    found, was = layer.data == layer.data[*a[::-1]], nuclei == nuclei[*a[::-1]]
    assert (found & was).sum() / (found | was).sum() > 0.7

    user.trace([b - (0, 12), b, np.add(b, (0, 12))], SHIFT)
    said("Split a cell.", 1)
    user.trace([b - (3, 0), np.add(b, (3, 0))], CONTROL)
    said("Merged cells.", 0)
    user.click(*d, RIGHT)
    user.trace(d + np.array([(6, 0), (4, 5), (-4, 5), (-6, 0), (-4, -5), (4, -5), (6, -2)]), SHIFT)
    said("Outlined a cell.", 0)
    assert user.viewer.scene.camera.center == centre, "drawing must not pan"

    user.viewer.layers.selection.active = layer
    user.key("1")  # napari's eraser
    layer.brush_size = 1
    user.trace([c - (0, 16), np.add(c, (0, 16))])
    user.key(Qt.Key.Key_Z, CONTROL)
    said("Undid: Paint.", 0)
    user.trace([c - (0, 16), np.add(c, (0, 16))])
    user.key("4")  # napari's fill
    layer.selected_label = 0
    user.click(*e)
    user.press(user.plate.save_button)
    assert not hint.visible
    after = user.session.view
    cells = after.masks["Cells"]
    assert (len(after.cells), cells[*e[::-1]]) == (total, 0)
    assert 0 != cells[c[1], c[0] - 3] != cells[c[1], c[0] + 3] != 0
    assert set(user.session.labels_in_view().own) == {cells[y, x] for x, y in (a, b, c)}
    assert f"{total} cells" in user.message

    user.press(user.plate.correct_button)
    user.click(*b, RIGHT)
    user.close()
    project.refresh(view.field.id)
    assert project.catalog.field(view.field.id).cells == total - 1, "closing the window saves"


@pytest.mark.slow
def test_the_preview_follows_the_settings_and_the_field(user, project):
    user.open(project.folder)
    session = user.session
    stored = session.view
    box = user.plate.form.inputs["reach"].native

    def enter(text, until):
        box.selectAll()
        QTest.keyClicks(box, text)
        user.wait(until)

    def is_bare():
        return np.array_equal(*session.view.masks.values())

    enter("0", is_bare)
    assert user.message.startswith(f"Preview: {len(stored.cells)} cells")
    user.press(user.plate.navigator.next)
    user.wait(lambda: session.view.field.id != stored.field.id and is_bare())
    enter("far", lambda: "reach = 'far'" in user.message)
    enter("auto", lambda: session.view.cells is not None)
    assert (user.message, is_bare()) == ("", False)
    assert all(field.measured for field in session.project.catalog.fields())
