"""The gallery, worked from the keyboard."""

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_cellpheno import Place
from napari_cellpheno.classifiers import LearningCurve
from napari_cellpheno.project.models.queries import Fetch
from napari_cellpheno.widgets.phenotypes.learning_curve import LearningCurveDialog, verdict_on
from tests.widgets.user import CONTROL, LEFT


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


@pytest.mark.parametrize(
    ("scores", "answer"),
    [([0.7, 0.76, 0.82], "Probably"), ([0.96, 0.98, 0.998], "Little"), ([0.8, 0.8, 0.8], "Little")],
)
def test_more_labels_are_advised_only_while_there_is_room_to_gain(scores, answer):
    scores = np.array(scores)
    curve = LearningCurve(np.array([25, 50, 100]), scores, scores, np.column_stack([scores] * 2))
    assert verdict_on(curve).startswith(answer)


def test_heatmap_and_learning_curve_follow_the_model(user, labelled):
    user.open(labelled.folder)
    navigator = user.plate.navigator
    for title in ("Labelled cells", "Cells_AreaShape_Eccentricity", "Fraction of Mitotic"):
        navigator.quantities.setCurrentIndex(navigator.quantities.findText(title))
        navigator.quantities.activated.emit(0)
        user.wait()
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
    assert "Tubulin" in dialog.drivers.toPlainText()
    user.press(dialog.choices["channels"]["Tubulin"].native)
    assert "Tubulin" not in "".join(user.learning.shown.columns) + dialog.drivers.toPlainText()
