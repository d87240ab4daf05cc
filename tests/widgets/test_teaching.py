"""Correcting, teaching and outlining again in a real window."""

from qtpy.QtTest import QTest

from napari_cellpheno.segmentation.teaching import training
from napari_cellpheno.widgets.plate.dialogs import ConfirmDialog
from tests.project.test_teaching import beads_project
from tests.segmentation.fields import with_beads
from tests.widgets.user import LEFT, RIGHT


def test_corrections_teach_every_field_and_labels_stay_on_their_cells(user, tmp_path, monkeypatch):
    beads_project(tmp_path).close()
    user.open(tmp_path / "project")
    session, plate = user.session, user.plate
    user.press(plate.teach_button)
    assert "nothing to teach from" in user.message
    user.press(plate.correct_button)
    for bead in with_beads(0)[2]:
        user.click(*bead, RIGHT)
    user.press(plate.save_button)

    session.step(1)
    user.add_phenotypes("Kept")
    _, truth, _ = with_beads(1)
    points = [point for point in session.view.cells.points if truth[*point[::-1]]][-3:]
    for point in points:
        user.click(*point)
    numbers = set(session.labels_in_view().own)

    def labelled():
        own, cells = session.labels_in_view().own, session.view.masks["Cells"]
        assert set(own) == {cells[y, x] for x, y in points}
        return set(own)

    user.go_to("Plate")
    QTest.mouseClick(plate.teach_button, LEFT)
    user.process_until(lambda: "Learning" in plate.status.job.step.text())
    user.press(plate.status.job.cancel)
    assert not plate.findChild(ConfirmDialog)
    assert not (tmp_path / "project" / "segmenters").exists()

    monkeypatch.setattr(training, "STEPS", 40)
    user.press(plate.teach_button)
    dialog = plate.findChild(ConfirmDialog)
    assert "is 1.00 after" in dialog.about.text()
    user.accept(dialog)
    assert [field.cells for field in session.fields] == [24, 24, 24]
    assert labelled() != numbers, "the cells have other numbers now"

    user.choose(plate.fill_menu, "Undo teaching")
    user.accept(plate.findChild(ConfirmDialog))
    assert [field.cells for field in session.fields] == [24, 36, 36]
    assert labelled() == numbers
