"""The plugin as a guest in napari: layers that others can read, and nothing by accident."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.colors import to_rgb
from napari.layers import Layer
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QOpenGLContext
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog, QLineEdit

from napari_cellpheno.widgets.canvas.bindings import MODE_OVERLAY
from napari_cellpheno.widgets.canvas.layers import MY_LABELS, OUTLINES, PHENOTYPES
from napari_cellpheno.widgets.plate.dialogs import ValidatingDialog
from tests.widgets.user import CONTROL, LEFT


def test_layers_hold_cells_that_can_be_saved_and_stay_deleted(user, labelled, tmp_path):
    labelled.train()
    user.open(labelled.folder)
    user.go_to("Phenotypes").slider.setValue(90)
    user.wait()
    layers, view = user.viewer.layers, user.session.view
    mask, table = layers[PHENOTYPES].data, layers[PHENOTYPES].features
    np.testing.assert_array_equal(mask, labelled.catalog.masks(view.field)["Cells"])
    labelled.results.export_cells(tmp_path / "cells.csv", min_confidence=0.9)
    exported = pd.read_csv(tmp_path / "cells.csv").query("Metadata_Well == @view.field.well")
    assert list(table["index"]) == list(exported.Metadata_Cell)
    assert list(table.Phenotype) == list(exported.Phenotype)
    assert list(table["My label"]) == list(exported.Label.fillna(""))
    np.testing.assert_allclose(table.Confidence, exported.Confidence, atol=1e-3)
    assert list(table.Cells_AreaShape_Area) == list(np.bincount(mask.ravel())[table["index"]])
    assert np.mean(layers[OUTLINES].data[view.masks["Nuclei"] > 0] > 0) < 0.03

    layers[PHENOTYPES].save(str(tmp_path / "field.cells.tif"))
    layers[MY_LABELS].save(str(tmp_path / "labels.csv"))
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "field.cells.tif"), mask)
    [saved] = user.viewer.open(tmp_path / "field.cells.tif", plugin="napari-cellpheno")
    pd.testing.assert_frame_equal(saved.features, table)
    sure = table.loc[table.Confidence.idxmax()]
    colour = to_rgb(labelled.phenotypes.find(sure.Phenotype).colour)
    np.testing.assert_allclose(saved.get_color(sure.label)[:3], colour, atol=0.01)
    [points] = user.viewer.open(tmp_path / "labels.csv", plugin="napari")
    labels = exported.dropna(subset="Label")
    assert list(points.features.Phenotype) == list(labels.Label) != []
    assert list(mask[*points.data.astype(int).T]) == list(labels.Metadata_Cell)
    assert "Cells_AreaShape_Area" in points.features
    data, state, kind = layers[MY_LABELS].as_layer_data_tuple()  # as napari duplicates a layer
    pd.testing.assert_frame_equal(Layer.create(data, state, kind).features, state["features"])

    deleted = [OUTLINES, MY_LABELS, "Actin"]
    for name in deleted:
        layers.remove(name)
    user.session.step(1)
    user.wait()
    assert not any(name in layers for name in deleted)
    user.choose(user.plate.project_menu.fill, "Bring back deleted layers")
    np.testing.assert_array_equal(layers["Actin"].data, user.session.view.images["Actin"])
    np.testing.assert_array_equal(layers[OUTLINES].data, user.session.view.rims)


def test_nothing_happens_by_accident(user, labelled):
    user.open(labelled.folder)
    session, overlays = user.session, user.viewer.canvas.overlays
    dock, labels, cells = user.go_to("Phenotypes"), session.counts.total(), session.view.cells
    free = cells.points[~np.isin(cells.numbers, list(session.labels_in_view().own))]

    def places():
        parts = dock.mode_button, dock.undo_button, dock.slider, dock.classify_button
        return [part.mapTo(user.window, QPoint()) for part in parts]

    before = places()
    user.click(*free[0])
    assert "Start labelling" in user.message
    assert not overlays[MODE_OVERLAY].visible
    theirs = user.viewer.layers.selection.active = user.viewer.add_labels(np.zeros((9, 9), int))
    user.key("2")
    assert (theirs.mode, session.counts.total()) == ("paint", labels)
    user.viewer.layers.remove(theirs)

    user.press(dock.mode_button)
    user.key("2")
    assert overlays[MODE_OVERLAY].visible
    assert session.phenotypes[1].name in overlays[MODE_OVERLAY].text
    user.click(*free[0])
    user.go_to("Plate")
    user.click(*free[1])
    user.go_to("Phenotypes")
    assert session.labelling, "it goes on when its panel is back"
    user.key(Qt.Key.Key_Escape)
    user.click(*free[2])
    assert session.counts.total() == labels + 1
    session.explain_wait("Compiling.")
    assert user.message == "Compiling."
    user.wait(lambda: not user.message)
    session.show_error("A long message. " * 20)
    user.wait()
    assert places() == before

    dock.slider.setValue(55)
    user.key(Qt.Key.Key_Z, CONTROL)
    assert user.message == 'Undid: Set "Confidence threshold" to 0.55'
    assert (dock.slider.value(), session.counts.total()) == (0, labels + 1)

    user.move_onto(user.canvas)
    user.hover(*free[3])
    assert "This cell" in overlays.text.text
    user.move_onto(dock.table)
    assert "This cell" not in overlays.text.text

    small = dock.plate_map.heatmap
    user.wait(lambda: sum(small.values.values()) == labels + 1)
    QTest.mouseClick(small, LEFT, pos=small.box("B09").center().toPoint())
    user.wait()
    assert session.view.field.well == "B09"

    user.viewer.window.add_plugin_dock_widget("napari-cellpheno", "Phenotypes")
    user.go_to("Phenotypes")
    assert len(user.window.findChildren(type(dock))) == 1
    assert "Phenotypes (CellPheno)" in user.viewer.window.dock_widgets, "as the menu knows it"
    for each in user.viewer.window.dock_widgets.values():
        each.parent().hide()
    user.key(Qt.Key.Key_Z, CONTROL)
    assert session.counts.total() == labels + 1


@pytest.mark.slow
def test_the_project_is_named_packed_found_again_and_keeps_its_look(
    user, synthetic, tmp_path, monkeypatch
):
    def answer(path):
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))
        for asking in ("getSaveFileName", "getOpenFileName"):
            monkeypatch.setattr(QFileDialog, asking, lambda *_: (str(path), ""))

    plate = shutil.copytree(synthetic.plate, tmp_path / "plate")
    user.open(plate)
    menu, first = user.plate.project_menu.fill, user.session.project.folder
    user.choose(menu, "Rename")
    dialog = user.plate.findChild(ValidatingDialog)
    QTest.keyClicks(dialog.findChild(QLineEdit), "Kinases")
    user.accept(dialog)
    assert user.plate.title.text() == "Kinases"
    layer = user.viewer.layers["DNA"]
    layer.name, layer.colormap, layer.contrast_limits = "Hoechst", "bop orange", (100, 900)
    shown = user.bench.canvas.channels["DNA"].display_settings()

    answer(tmp_path / "copy")
    user.choose(menu, "Save as")
    assert user.session.project.folder == (tmp_path / "copy.cellpheno").resolve()
    answer(tmp_path / "for them.cellpheno.zip")
    user.choose(menu, "Pack for a colleague")
    moved = plate.rename(tmp_path / "moved")
    user.choose(menu, "Open a packed project")
    answer(moved)
    user.press(user.plate.status.locate)
    assert user.message == "Found the images of plate."
    assert not user.plate.status.locate.isVisible()
    layer = user.viewer.layers["Hoechst"]
    assert (layer.colormap.name, layer.contrast_limits) == ("bop orange", [100, 900])
    exported = user.session.project.channels()["DNA"].display_settings()
    np.testing.assert_allclose(exported.colours, shown.colours, atol=0.02)

    user.choose(menu, f"Kinases  ({first}")
    assert user.session.project.folder == first


def test_the_caption_brings_in_few_new_letters_at_a_time(user, labelled):
    labelled.train()
    overlay, written = user.viewer.canvas.overlays.text, []
    overlay.events.text.connect(lambda: written.append(overlay.text))
    user.open(labelled.folder)
    assert written[-1] == f"{user.session.view.field} · {user.learning.caption}"
    letters = [len(set("".join(written[:end]))) for end in range(len(written) + 1)]
    assert max(np.diff(letters)) == 4


def test_a_removed_layer_is_deleted_in_the_context_that_drew_it(user):
    layer = user.viewer.add_image(np.zeros((8, 8)))
    user.wait()
    user.canvas.doneCurrent()  # as after Qt has painted the window
    user.viewer.layers.remove(layer)
    assert QOpenGLContext.currentContext() is user.canvas.context()
