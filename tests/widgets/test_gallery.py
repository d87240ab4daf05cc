"""The gallery, worked from the keyboard."""

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_cellpheno import Place
from napari_cellpheno.classifiers import LearningCurve
from napari_cellpheno.project.models.queries import Fetch
from napari_cellpheno.widgets.phenotypes.learning_curve import LearningCurveDialog, verdict_on
from tests.widgets.user import CONTROL, LEFT, PLAIN


@pytest.fixture
def gallery(user, labelled):
    user.open(labelled.folder)
    user.press(user.go_to("Phenotypes").gallery_button)
    return user.go_to("Gallery")


def fetch(user, gallery, kind, *phenotypes):
    gallery.bar.choose(kind, *phenotypes)
    user.key("f", on=gallery.grid)
    assert all(tile.picture for tile in gallery.grid.tiles)
    return gallery.grid.tiles


def mean_confidence(tiles):
    return np.mean([tile.confidence for tile in tiles])


def test_each_fetch_of_unlabelled_cells(user, gallery):
    interphase, mitotic, _, elongated, *_ = user.session.phenotypes
    assert len(gallery.grid.tiles) == 50
    gallery.bar.count.setCurrentIndex(0)
    random = fetch(user, gallery, Fetch.RANDOM)
    assert len({tile.place.field_id for tile in random}) >= 5
    predicted = fetch(user, gallery, Fetch.PREDICTED, mitotic)
    assert {tile.predicted for tile in predicted} == {mitotic}

    gallery.grid.setCurrentRow(int(np.argmax([tile.confidence for tile in predicted])))
    user.key("s", on=gallery.grid)
    similar = gallery.grid.tiles
    assert {tile.predicted for tile in similar[:5]} == {mitotic}

    uncertain = fetch(user, gallery, Fetch.UNCERTAIN)
    assert mean_confidence(uncertain) < mean_confidence(predicted + random)
    confused = fetch(user, gallery, Fetch.CONFUSED, interphase, elongated)
    assert confused[0].predicted in (interphase, elongated)
    assert confused[0].confidence < 0.9
    unlike = fetch(user, gallery, Fetch.UNLIKE)
    for tiles in (random, similar, uncertain, confused, unlike):
        assert len({tile.place for tile in tiles}) == 25
        assert not any(tile.label or tile.crop.features.on_border.any() for tile in tiles)

    gallery.bar.where.setCurrentText("role: positive_control")
    assert {tile.crop.field.well for tile in fetch(user, gallery, Fetch.RANDOM)} == {"B09", "D09"}


def test_each_fetch_of_labelled_cells(user, gallery):
    interphase, mitotic, *_ = user.session.phenotypes
    mine = fetch(user, gallery, Fetch.LABELLED, mitotic)
    assert [tile.label for tile in mine] == [mitotic] * user.session.counts[mitotic.id]

    wrong = max(mine, key=lambda tile: tile.confidence)
    gallery.grid.setCurrentRow(mine.index(wrong))
    user.key("1", on=gallery.grid)
    assert wrong.place in [tile.place for tile in fetch(user, gallery, Fetch.DISPUTED)[:3]]

    matrix = user.phenotypes.matrix
    QTest.mouseClick(matrix, LEFT, pos=matrix.square(0, 1).center().toPoint())
    user.wait()
    assert len(gallery.grid.tiles) == matrix.counts[0, 1]
    assert wrong.place in [tile.place for tile in gallery.grid.tiles]

    view = user.session.view
    y, x = np.argwhere(view.masks["Cells"] == 0)[5000].tolist()
    user.session.edit(lambda project: project.labels.set([Place(view.field.id, x, y)], interphase))
    [stray] = fetch(user, gallery, Fetch.STRAY)
    assert (stray.place.x, stray.place.y, stray.label) == (x, y, interphase)
    user.key(Qt.Key.Key_Delete, on=gallery.grid)
    assert not fetch(user, gallery, Fetch.STRAY)


def test_labelling_accepting_undoing_and_jumping(user, gallery):
    grid, before = gallery.grid, user.session.counts.total()
    tiles, shift = grid.tiles, Qt.KeyboardModifier.ShiftModifier
    user.key(Qt.Key.Key_Right, shift, on=grid)
    user.key("3", on=grid)
    assert [tile.label for tile in tiles[:3]] == [user.session.phenotypes[2]] * 2 + [None]
    assert grid.selected == [tiles[2]]

    predicted = [tile.predicted for tile in tiles]
    user.key(Qt.Key.Key_A, CONTROL, on=grid)
    user.key("a", on=grid)
    assert [tile.label for tile in tiles[2:]] == predicted[2:]
    assert tiles[0].label == user.session.phenotypes[2], "accepting never replaces a label"
    user.key(Qt.Key.Key_Z, CONTROL, on=grid)
    assert user.session.counts.total() == before + 2
    user.key(Qt.Key.Key_Z, CONTROL | shift, on=grid)
    assert user.session.counts.total() == before + len(tiles)

    place = grid.selected[0].place
    user.key(Qt.Key.Key_Return, on=grid)
    assert user.session.view.field.id == place.field_id
    assert user.viewer.scene.camera.center[-2:] == pytest.approx((place.y, place.x))

    picture = tiles[0].picture
    user.viewer.layers["Actin"].visible = False
    user.wait(lambda: tiles[0].picture != picture)


def pick(user, box, title):
    box.setCurrentIndex(box.findText(title))
    box.activated.emit(box.currentIndex())
    user.wait()


def drag(user, source, row, target):
    view = source.viewport()
    start = source.visualItemRect(source.item(row)).center()
    end = view.mapFromGlobal(target.mapToGlobal(target.rect().center()))
    QTest.mousePress(view, LEFT, pos=start)
    at = QPointF(end), QPointF(view.mapToGlobal(end))
    move = QMouseEvent(QEvent.Type.MouseMove, *at, Qt.MouseButton.NoButton, LEFT, PLAIN)
    QApplication.sendEvent(view, move)
    QTest.mouseRelease(view, LEFT, pos=end)
    user.wait()


@pytest.mark.slow
def test_filling_zooming_sorting_bins_and_montage(user, gallery, tmp_path, monkeypatch):
    grid, session, height = gallery.grid, user.session, gallery.height()
    user.key("w", on=grid)
    user.wait(lambda: gallery.height() > 0.8 * user.window.height())
    assert grid.viewport().rect().contains(grid.visualItemRect(grid.item(49)))

    user.search(gallery.look.sort_by, "nucleus size")
    user.press(gallery.look.descending)
    areas = [tile.crop.features.matrix(("Nuclei_AreaShape_Area",)).item() for tile in grid.tiles]
    assert areas == sorted(areas, reverse=True)
    every = session.project.explore.plot("nuclear area").cells
    labels = set(user.learning.model_state.examples.places)
    free = np.array([place not in labels for place in every.places()])
    extremes = np.sort(every.values["Nuclei_AreaShape_Area"][free])
    fetch(user, gallery, Fetch.EXTREME)
    assert [float(tile.value) for tile in grid.tiles] == list(extremes[::-1][:50])
    user.press(gallery.look.descending)
    assert [float(tile.value) for tile in grid.tiles] == list(extremes[:50])
    fetch(user, gallery, Fetch.RANDOM)
    for key in "++++c":
        user.key(key, on=grid)
    user.wait(lambda: {t.picture.width() for t in grid.tiles} == {2 * 88 * 4})
    assert grid.tiles[0].picture.copy(176, 0, 20, 20).allGray()
    for key in "c----":
        user.key(key, on=grid)

    pick(user, gallery.view, "Bins of labels")
    unlabelled, first, second, *_ = gallery.bins.bins
    counts = session.counts.copy()
    assert [unlabelled.count(), first.count()] == [50, min(counts[first.phenotype.id], 50)]
    for row, held in ((0, PLAIN), (1, CONTROL)):
        QTest.mouseClick(
            first.viewport(), LEFT, held, first.visualItemRect(first.item(row)).center()
        )
    moved = first.tiles[:2]
    drag(user, first, 1, second)
    assert set(moved) <= set(second.tiles) - set(first.tiles)
    assert session.counts[second.phenotype.id] == counts[second.phenotype.id] + 2
    drag(user, second, 0, unlabelled)
    assert (unlabelled.count(), session.counts.total()) == (51, counts.total() - 1)
    for _ in range(2):
        user.key(Qt.Key.Key_Z, CONTROL, on=second)
    assert session.counts == counts
    assert set(moved) <= set(first.tiles)

    sheet = gallery.montage.sheet
    pick(user, gallery.view, "Montage of the well")
    assert [tile.field for tile in sheet.pictures] == [session.view.field]
    pick(user, gallery.view, "Montage of the plate")
    last = sheet.montage.tiles[-1]
    assert (len(sheet.pictures), last.caption, last.row, last.column) == (6, "D09", 2, 7)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "m.svg"), ""))
    user.press(gallery.montage.save_button)
    assert list(pd.read_csv(tmp_path / "m-data.csv")["Metadata_Well"])[-1] == "D09"
    QTest.mouseDClick(sheet, LEFT, pos=sheet.box(last).center().toPoint())
    user.wait(lambda: gallery.height() == height)
    assert user.canvas.isVisible()
    assert session.view.field.well == "D09"


@pytest.mark.parametrize(
    ("scores", "answer"),
    [([0.7, 0.76, 0.82], "Probably"), ([0.96, 0.98, 0.998], "Little"), ([0.8, 0.8, 0.8], "Little")],
)
def test_more_labels_are_advised_only_while_there_is_room_to_gain(scores, answer):
    scores = np.array(scores)
    curve = LearningCurve(np.array([25, 50, 100]), scores, scores, np.column_stack([scores] * 2))
    assert verdict_on(curve).startswith(answer)


@pytest.mark.slow
def test_heatmap_and_learning_curve_follow_the_model(user, labelled, tmp_path, monkeypatch):
    user.open(labelled.folder)
    navigator = user.plate.navigator
    for title in ("Labelled cells", "cell eccentricity", "Fraction of Mitotic"):
        user.search(navigator.quantities, title)
        values = navigator.heatmap.values
        if title == "Labelled cells":
            assert sum(values.values()) == user.session.counts.total()
        else:
            assert max(values, key=values.get) in (
                ("B09", "B06") if "Mit" in title else ("D09", "D07")
            )

    user.press(user.go_to("Phenotypes").learning_curve_button)
    dialog = user.phenotypes.findChild(LearningCurveDialog)
    assert dialog.chart.curve.labels[-1] == len(user.learning.model_state.examples.y)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "c.pdf"), ""))
    saved = {
        navigator.save_button: ("Value", list(values.values())),
        user.phenotypes.save_matrix: ("Cells", user.phenotypes.matrix.counts.ravel()),
        user.phenotypes.save_curve: ("CellsKept", user.phenotypes.curve.curve.share_kept),
    }
    for button, (column, shown) in saved.items():
        button.click()
        user.wait()
        assert list(pd.read_csv(tmp_path / "c-data.csv")[column]) == pytest.approx(list(shown))
    dialog.save_button.click()
    user.wait()
    assert list(pd.read_csv(tmp_path / "c-data.csv")["Labels"]) == list(dialog.chart.curve.labels)
    assert "Tubulin" in dialog.drivers.toPlainText()
    user.press(dialog.choices["channels"]["Tubulin"].native)
    assert "Tubulin" not in "".join(user.learning.shown.columns) + dialog.drivers.toPlainText()
