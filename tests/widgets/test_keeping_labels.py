"""Labels made in a window outlive that window's death, new outlines, and the removal of a plate."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from napari_cellpheno import CellphenoError, open_plate
from napari_cellpheno.project.models.training import Models
from napari_cellpheno.results.figures.composites import edges
from napari_cellpheno.widgets.canvas.layers import MY_LABELS, PHENOTYPES
from napari_cellpheno.widgets.plate.dialogs import RemovePlateDialog
from tests.project.test_changes import transposed

CLICKING = """
import sys
from pathlib import Path
from tests.widgets.user import User

user = User()
user.open(Path(sys.argv[1]))
user.add_phenotypes("A")
cells = user.session.view.cells
for x, y in zip(cells.x[~cells.on_border], cells.y[~cells.on_border]):
    user.click(x, y)
    print(user.session.counts.total(), flush=True)
"""


@pytest.mark.slow
def test_reopening_after_napari_is_killed_while_labelling(new_user, project, pytestconfig):
    # A plugin given with -p may be what sets Qt up on this computer.
    plugins = [f"import {name}" for name in pytestconfig.getoption("plugins") if ":" not in name]
    command = [sys.executable, "-c", "\n".join([*plugins, CLICKING]), project.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as child:
        shown = [int(child.stdout.readline()) for _ in range(6)]
        child.kill()
        shown += map(int, child.stdout.read().split())
    user = new_user()
    user.open(project.folder)
    assert shown[-1] >= 6
    assert len(user.bench.canvas.layers[MY_LABELS].data) - shown[-1] in (0, 1)


@pytest.mark.slow
def test_no_label_moves_to_another_cell_under_new_settings(user, project):
    user.open(project.folder)
    user.add_phenotypes(*"ABC")
    before = user.session.view
    cells = before.masks["Cells"]
    inner = np.flatnonzero(~before.cells.on_border)[::5]
    for n, number in enumerate(before.cells.numbers[inner]):
        user.key(str(n % 3 + 1))
        y, x = np.argwhere(~edges(cells, 2) & (cells == number))[8]
        user.click(x, y)  # near the rim, which the new outline will not reach
    labelled = user.session.labels_in_view().own
    assert len(labelled) == len(inner)

    form = user.go_to("Plate").form
    form.inputs["reach"].value, form.inputs["diameter"].value = "1", "24"
    user.press(user.plate.run_button)
    old, new = before.masks["Nuclei"], user.session.view.masks["Nuclei"]
    assert not np.array_equal(old, new)
    now = user.session.labels_in_view().own
    assert {np.bincount(old[new == cell])[1:].argmax() + 1: now[cell] for cell in now} == labelled


@pytest.mark.slow
def test_a_click_is_marked_at_once_and_unmarked_if_it_cannot_be_saved(user, project, monkeypatch):
    user.open(project.folder)
    user.add_phenotypes("A")
    cells, markers = user.session.view.cells, user.bench.canvas.layers[MY_LABELS]

    def full_disk(*_):
        raise CellphenoError("The disk is full.")

    monkeypatch.setattr(user.session.project.labels, "set", full_disk)
    user.drag(cells.x[9], cells.y[9], wait=False)
    assert markers.data.tolist() == [[cells.y[9], cells.x[9]]]
    user.wait()
    assert user.message == "The disk is full."
    assert not len(markers.data)


@pytest.mark.slow
def test_the_saved_model_is_painted_while_labelled_fields_are_read(user, labelled, monkeypatch):
    model, shown, read = labelled.train(), threading.Event(), Models.examples
    monkeypatch.setattr(Models, "examples", lambda self: shown.wait(60) and read(self))
    user.plate.open(labelled.folder)
    user.process_until(lambda: user.learning.overlay)
    assert user.learning.model_state is None
    assert user.learning.overlay.model.digest == model.digest
    user.process_until(lambda: not user.session.canvas_busy)
    assert user.bench.canvas.layers[PHENOTYPES].features["Phenotype"].ne("").all()
    shown.set()


@pytest.mark.slow
def test_removing_a_labelled_plate_asks_first_and_can_be_taken_back(user, labelled, synthetic):
    other = transposed(shutil.copytree(synthetic.plate, labelled.folder.with_name("other")))
    first = labelled.catalog.plates()[0].name
    labelled.add_plate(open_plate(other))
    user.open(labelled.folder)
    user.press(user.go_to("Phenotypes").gallery_button)
    gallery, counts = user.go_to("Gallery"), user.session.counts
    user.choose(user.go_to("Plate").fill_menu, "Remove this plate")
    dialog = user.plate.findChild(RemovePlateDialog)
    assert f"It has {counts.total()} labels" in dialog.about.text()
    assert len(user.session.fields) == 12
    user.accept(dialog)
    assert {field.plate for field in user.session.fields} == {"other"}
    assert user.session.view.field.plate == "other"
    assert not (user.session.counts or gallery.grid.tiles)
    assert f"Removed: {first}." in user.plate.hint.text()
    user.choose(user.plate.fill_menu, f"Restore {first}")
    assert (len(user.session.fields), user.session.counts) == (12, counts)
