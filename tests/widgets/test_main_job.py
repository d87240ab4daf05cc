"""From a folder to a thresholded overlay, with real mouse and key events in a real window."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog

from napari_cellpheno import Project
from napari_cellpheno.widgets.canvas.layers import MY_LABELS, PHENOTYPES
from tests.widgets.user import CONTROL, LEFT, RIGHT


def drawn(synthetic, well, phenotype):
    """Where the generator put cells of a phenotype, away from the field's edge."""
    truth = pd.read_csv(synthetic.truth).query("well == @well and phenotype == @phenotype")
    inner = truth[truth[["x", "y"]].isin(range(25, 423)).all(axis=1)]
    return list(zip(inner.x, inner.y, strict=True))


def overlay_colour(user, x, y):
    layer = user.bench.canvas.layers[PHENOTYPES]
    return layer.colormap.map(layer.data[y, x])


def test_from_folder_to_thresholded_overlay_and_back(new_user, synthetic, monkeypatch, tmp_path):
    user = new_user()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(synthetic.plate))
    user.press(user.plate.open_button)
    assert (user.plate.form.nuclei.value, user.plate.form.cells.value) == ("DNA", "Actin")

    heatmap = user.plate.navigator.heatmap
    QTest.mouseClick(heatmap, LEFT, pos=heatmap.box("B06").center().toPoint())
    user.wait()
    user.press(user.plate.preview_button)
    previewed = user.session.view.masks["Cells"]
    assert not any(field.measured for field in user.session.fields)
    user.press(user.plate.run_button)
    assert user.session.view.field.well == "B06"
    np.testing.assert_array_equal(user.session.view.masks["Cells"], previewed)

    user.add_phenotypes("Interphase", "Mitotic")
    interphase, mitotic = (drawn(synthetic, "B06", name) for name in ("Interphase", "Mitotic"))
    user.key("1")
    user.click(*interphase[0])
    assert user.learning.overlay is None
    user.key("2")
    user.click(*mitotic[0])
    assert overlay_colour(user, *mitotic[1])[3] > 0, "one example each already colours the rest"
    assert "unknown until" in user.phenotypes.accuracy.text()
    assert not user.phenotypes.matrix.isVisible()

    user.drag(*mitotic[1], by=(40, 25))
    assert user.session.counts.total() == 2, "panning labels nothing"
    user.viewer.reset_view()
    user.drag(*interphase[1], by=(2, 1))
    assert user.session.counts[2] == 2, "a shaky click still labels"
    user.click(*interphase[1], button=RIGHT)
    assert user.session.counts[2] == 1

    for key, places in (("1", interphase[1:6]), ("2", mitotic[1:6])):
        user.key(key)
        for place in places:
            user.click(*place)
    assert "12 labelled cells with cells held out" in user.phenotypes.accuracy.text()
    assert user.phenotypes.matrix.counts.sum() == 12
    assert len(user.bench.canvas.layers[MY_LABELS].data) == 12
    assert "live linear" in user.viewer.canvas.overlays.text.text

    user.press(user.phenotypes.classify_button)
    assert "final RBF" in user.viewer.canvas.overlays.text.text
    assert all(field.predictions for field in user.session.fields)
    orange = to_rgb(user.session.phenotypes[1].colour)
    called = [np.allclose(overlay_colour(user, *at)[:3], orange, atol=0.01) for at in mitotic[6:]]
    assert np.mean(called) > 0.75

    cells, confidence = user.session.view.cells, user.learning.overlay.posteriors.max(axis=1)
    opacity = np.array([overlay_colour(user, *at)[3] for at in zip(cells.x, cells.y, strict=True)])
    assert 0.1 < opacity[confidence.argmax()] < 0.2, "cells stay visible under the overlay"
    assert opacity[confidence.argmin()] < opacity[confidence.argmax()]

    before, slider = user.pixels(), user.phenotypes.slider
    middle = slider.height() // 2
    QTest.mousePress(slider, LEFT, pos=QPoint(7, middle))
    QTest.mouseMove(slider, QPoint(round(0.8 * slider.width()), middle))
    user.wait()
    threshold = slider.value() / 100
    shown = np.array(
        [overlay_colour(user, *at)[3] > 0 for at in zip(cells.x, cells.y, strict=True)]
    )
    assert 0 < shown.sum() < len(cells), "cells go while the slider is still held"
    np.testing.assert_array_equal(shown, confidence >= threshold)
    QTest.mouseRelease(slider, LEFT)
    doubtful = user.point(cells.x[~shown][0] + 5, cells.y[~shown][0])
    sure = user.point(cells.x[shown][0] + 5, cells.y[shown][0])
    changed = (user.pixels() != before).any(axis=-1)
    assert changed[doubtful.y(), doubtful.x()]
    assert not changed[sure.y(), sure.x()]

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "out"), ""))
    user.choose(user.phenotypes.fill_export_menu, "Cells…")
    exported = pd.read_csv(tmp_path / "out.csv").query("Metadata_Well == 'B06'")
    np.testing.assert_array_equal(exported.Phenotype != "Unsure", shown)

    folder = user.session.project.folder
    user.close()
    with Project.open(folder) as project:
        assert project.labels.counts() == {1: 6, 2: 6}
    again = new_user()
    again.open(synthetic.plate)
    assert again.session.project.folder == folder
    assert again.session.counts == {1: 6, 2: 6}
    assert again.learning.shown.final


@pytest.mark.slow
def test_a_new_label_puts_the_final_model_out_of_date_until_it_is_undone(user, labelled):
    labelled.train(final=True)
    user.open(labelled.folder)
    dock = user.go_to("Phenotypes")
    assert dock.final.isChecked()
    user.start_labelling()
    cells = user.session.view.cells
    free = next(
        n for n, at in enumerate(cells.numbers) if at not in user.session.labels_in_view().own
    )
    user.click(cells.x[free], cells.y[free])
    assert dock.live.isChecked()
    user.press(dock.final)
    assert "final RBF SVM (out of date)" in user.viewer.canvas.overlays.text.text
    user.key(Qt.Key.Key_Z, CONTROL)
    assert dock.final.text() == "Final model"

    user.hover(cells.x[free], cells.y[free])
    posteriors = user.learning.overlay.posteriors[free]
    likeliest = user.learning.shown.phenotypes[posteriors.argmax()].name
    assert f"{likeliest} {posteriors.max():.0%}" in user.viewer.canvas.overlays.text.text


@pytest.mark.slow
def test_legend_hides_recolours_merges_and_undoes(user, labelled, synthetic):
    user.open(labelled.folder)
    dock = user.go_to("Phenotypes")
    cells, called = user.session.view.cells, user.learning.overlay.posteriors.argmax(axis=1)
    at = cells.x[called == 0][0], cells.y[called == 0][0]
    eye = dock.table.visualItemRect(dock.table.item(0, 0)).center()
    for visible in (False, True):
        QTest.mouseClick(dock.table.viewport(), LEFT, pos=eye)
        assert (overlay_colour(user, *at)[3] > 0) == visible
    user.bench.canvas.layers[PHENOTYPES].new_colormap()
    assert overlay_colour(user, *at)[:3] == pytest.approx(to_rgb("#56B4E9"), abs=0.01)
    user.press(dock.fill)
    assert overlay_colour(user, *at)[3] == 0, "only outlines are left"

    counts, second = user.session.counts, user.session.phenotypes[1]
    user.choose(lambda menu: dock.table.fill_menu(menu, second), "Interphase")
    assert user.session.counts[1] == counts[1] + counts[2]
    assert len(user.learning.shown.phenotypes) == 5
    user.press(dock.undo_button)
    assert user.session.counts == counts
    assert len(user.learning.shown.phenotypes) == 6


@pytest.mark.parametrize("theme", ["dark", "light"])
@pytest.mark.slow
def test_docks_fit_a_small_screen(user, labelled, theme):
    user.viewer.theme = theme
    labelled.phenotypes.rename(labelled.phenotypes.all()[0], "<b>long</b> " * 30)
    user.open(labelled.folder)
    for name in ("Plate", "Phenotypes", "Gallery"):
        needed = user.go_to(name).minimumSizeHint()
        assert needed.width() <= 420
        assert needed.height() <= 760
    assert (user.window.width(), user.window.height()) == (1440, 900)
    assert user.phenotypes.hint.textFormat() == Qt.TextFormat.PlainText
