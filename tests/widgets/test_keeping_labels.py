"""Labels made in a window outlive that window's death, and new outlines."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from napari_cellpheno.widgets.canvas import MY_LABELS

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


def test_reopening_after_napari_is_killed_while_labelling(new_user, project):
    command = [sys.executable, "-c", CLICKING, project.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as child:
        shown = [int(child.stdout.readline()) for _ in range(6)]
        child.kill()
        shown += map(int, child.stdout.read().split())
    user = new_user()
    user.open(project.folder)
    assert shown[-1] >= 6
    assert len(user.bench.canvas.layers[MY_LABELS].data) - shown[-1] in (0, 1)


def test_no_label_moves_to_another_cell_under_new_settings(user, project):
    user.open(project.folder)
    user.add_phenotypes(*"ABC")
    before = user.session.view
    inner = np.flatnonzero(~before.cells.on_border)[::5]
    for n, number in enumerate(before.cells.numbers[inner]):
        user.key(str(n % 3 + 1))
        y, x = np.argwhere((before.pixel_rows % 2 == 0) & (before.masks["Cells"] == number))[8]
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
