"""Bad input and bad luck in the window: one clear message, and nothing left busy."""

import shutil
import threading

import numpy as np
import tifffile

from napari_cellpheno import Project
from napari_cellpheno.project.pipeline import field_job
from napari_cellpheno.widgets.canvas.layers import MY_LABELS
from napari_cellpheno.widgets.plate.dialogs import PatternDialog
from napari_cellpheno.widgets.state import tasks


def test_bad_folders_fields_and_settings(user, synthetic, tmp_path):
    (tmp_path / "empty").mkdir()
    user.open(tmp_path / "empty")
    assert "holds no images" in user.message

    plate = shutil.copytree(synthetic.plate, tmp_path / "plate")
    (plate / "B06_s1_DNA.tif").write_bytes(b"not an image")
    (plate / "B09_s1_Actin.tif").unlink()
    for channel in ("DNA", "Actin", "Tubulin"):
        tifffile.imwrite(plate / f"D02_s1_{channel}.tif", np.zeros((448, 448), np.uint16))
    user.open(plate)
    user.start_labelling()
    user.click(200, 200)
    assert "Segment and measure" in user.message
    user.go_to("Plate")
    user.plate.form.inputs["diameter"].value = "large"
    user.press(user.plate.run_button)
    assert "diameter" in user.message
    user.plate.form.inputs["diameter"].value = "auto"
    user.press(user.plate.run_button)
    assert "4 fields; 2 more failed" in user.message
    assert "B06_s1_DNA.tif" in user.plate.failures.item(0).text()
    assert user.plate.navigator.heatmap.values["D02"] == 0
    assert "B06" not in user.plate.navigator.heatmap.values

    user.press(user.plate.navigator.next)
    assert "B06_s1_DNA.tif" in user.message
    assert not user.viewer.layers["DNA"].data.any(), "the last field's image must not stay"
    user.press(user.plate.preview_button)
    assert "B06_s1_DNA.tif" in user.message
    assert user.plate.run_button.isEnabled()
    assert not user.plate.status.job.isVisible()


def test_cancel_keeps_what_was_measured_and_closing_mid_job_is_clean(user, synthetic, monkeypatch):
    allowed, run = threading.Semaphore(0), field_job.FieldJob.run

    def run_when_allowed(job):
        allowed.acquire(timeout=60)
        return run(job)

    monkeypatch.setattr(field_job.FieldJob, "run", run_when_allowed)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    monkeypatch.setattr(tasks, "_REPORT_EVERY_S", -1)  # every field's progress is reported
    user.open(synthetic.plate)
    user.plate.run_button.click()
    allowed.release()
    user.process_until(lambda: user.plate.status.job.bar.maximum() == 6)
    user.process_until(lambda: user.session.view.cells is not None)
    assert not user.plate.run_button.isEnabled()
    user.plate.status.job.cancel.click()
    allowed.release(2)
    user.wait()
    assert 1 <= sum(field.measured for field in user.session.fields) <= 2
    assert user.plate.run_button.isEnabled()

    user.plate.run_button.click()
    folder = user.session.project.folder
    threading.Timer(0.5, allowed.release, [20]).start()  # closing waits for the fields in hand
    user.close()
    with Project.open(folder) as project:
        assert project.run().measured == 6


def test_a_disk_that_refuses_is_reported_at_the_click(user, labelled):
    user.open(labelled.folder)
    user.start_labelling()
    database, view = user.session.project.catalog._database._connection, user.session.view
    free = ~np.isin(view.cells.numbers, list(user.session.labels_in_view().own))
    marked = len(user.bench.canvas.layers[MY_LABELS].data)
    database.execute("PRAGMA query_only = ON")
    user.click(view.cells.x[free][0], view.cells.y[free][0])
    assert "Cannot write" in user.message
    assert len(user.bench.canvas.layers[MY_LABELS].data) == marked
    database.execute("PRAGMA query_only = OFF")
    user.click(view.cells.x[free][0], view.cells.y[free][0])
    assert not user.message
    assert len(user.bench.canvas.layers[MY_LABELS].data) == marked + 1


def test_an_unknown_naming_scheme_is_matched_as_the_user_types(user, synthetic, tmp_path):
    for row, stain in [(2, "DNA"), (2, "Actin"), (3, "DNA"), (3, "Actin")]:
        shutil.copy(synthetic.plate / f"B02_s1_{stain}.tif", tmp_path / f"{stain}~{row}~7.tif")
    user.plate.ask_for_pattern(tmp_path)
    dialog = user.plate.findChild(PatternDialog)
    dialog.pattern.setText("{channel}~{row}~{column}")
    user.wait()
    assert "4 of the first 4 images match" in dialog.matches.toPlainText()
    user.accept(dialog)
    assert [field.well for field in user.session.fields] == ["B07", "C07"]
