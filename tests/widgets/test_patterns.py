"""Protein patterns from folder to cross-validated model: flat, as stacks, and as a collection."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtCore import Qt

from napari_cellpheno import Project, open_plate
from napari_cellpheno.demo.stacks import write_patterns
from napari_cellpheno.widgets.canvas.layers import PHENOTYPES


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    return write_patterns(tmp_path_factory.mktemp("flat"), stack=False)


@pytest.mark.slow
def test_flat_patterns_in_the_window(user, flat):
    user.open(flat.plate)
    user.plate.form.inputs["families"].value = ["slf", "wavelet"]
    user.press(user.plate.run_button)
    user.go_to("Phenotypes").import_labels(flat.labels)
    user.wait()
    assert any("SLF" in name for name in user.learning.shown.columns)
    assert user.learning.shown.validation.accuracy > 0.85
    assert user.viewer.layers["DNA"].scale == pytest.approx((0.4, 0.4))
    user.session.edit(lambda project: project.models.ignore(channels=["Body"], but="SLF13"))
    user.wait()
    assert len(user.learning.shown.columns) == 31


@pytest.mark.slow
def test_stacks_are_labelled_on_slices_in_3d_and_in_the_gallery(user):
    user.viewer.open_sample("napari-cellpheno", "stacks")
    user.wait(lambda: user.session.view)
    user.press(user.plate.run_button)
    project, cells = user.session.project, user.session.view.cells
    assert user.viewer.layers["DNA"].scale == pytest.approx((1, 0.4, 0.4))
    assert len(cells) == 20

    user.add_phenotypes("Diffuse", "Punctate")
    user.viewer.dims.set_current_step(0, cells.z[3])
    user.click(cells.x[3], cells.y[3])
    user.viewer.dims.ndisplay = 3
    user.viewer.reset_view()
    user.wait()
    user.key("1")
    user.click(cells.x[12], cells.y[12])
    assert user.session.labels_in_view().own == {cells.numbers[3]: 2, cells.numbers[12]: 1}
    assert user.bench.canvas.layers[PHENOTYPES].data[cells.z[0], cells.y[0], cells.x[0]]
    user.viewer.dims.ndisplay = 2

    user.phenotypes.import_labels(project.folder / "synthetic-labels.csv")
    user.wait()
    assert user.learning.shown.validation.accuracy > 0.85
    gallery = user.go_to("Gallery")
    gallery.show_places(places := user.learning.model_state.examples.places[-5:], "Labelled")
    user.wait()
    assert all(tile.label and tile.crop.inside.any() for tile in gallery.grid.tiles)
    user.key(Qt.Key.Key_Return, on=gallery.grid)
    assert user.viewer.dims.current_step[0] == places[0].z

    user.go_to("Plate").form.inputs["whole_stacks"].value = False
    user.press(user.plate.run_button)
    assert user.viewer.dims.ndim == 2
    assert len(user.learning.model_state.examples.y) >= 57, "labels follow onto the projection"


@pytest.mark.slow
def test_stacks_on_the_command_line(cellpheno, tmp_path):
    files, project = write_patterns(tmp_path / "stated"), tmp_path / "project"
    (plate := tmp_path / "plate").mkdir()
    for path in files.plate.iterdir():
        pixels = tifffile.imread(path)
        tifffile.imwrite(plate / path.name, pixels, imagej=True, metadata={"axes": "ZCYX"})
    run = ["run", plate, "-o", project, "--3d", "--nuclei", 1, "--cells", 2]
    assert "do not state their z step" in cellpheno(*run, code=1)
    run += ["--z-step", 1, "--pixel-size", 0.4]
    assert "only 2D images" in cellpheno(*run, "--families", "zernike", code=1)
    assert "60 cells" in cellpheno(*run)
    cellpheno("label", project, files.labels)
    cellpheno("train", project, "--final")
    cellpheno("export", project, "--cells", tmp_path / "cells.csv", "--labels", tmp_path / "l.csv")
    cells = pd.read_csv(tmp_path / "cells.csv")
    assert (cells.Label == cells.Phenotype).mean() > 0.95
    assert cells.Location_Z.between(4, 9).all()
    assert sorted(pd.read_csv(tmp_path / "l.csv").z) == sorted(pd.read_csv(files.labels).z)
    cellpheno("export", project, "--overlays", tmp_path / "overlays")
    cellpheno("report", project, "-o", tmp_path / "report.html")


def test_a_folder_for_each_class_becomes_a_labelled_project(cellpheno, flat, tmp_path):
    plate = open_plate(flat.plate)
    for number, cell in enumerate(pd.read_csv(flat.labels).itertuples()):
        protein = plate.read(plate.find_fields(f"{cell.well}_s1")[0], "Protein")
        (folder := tmp_path / "cells" / cell.phenotype).mkdir(parents=True, exist_ok=True)
        crop = protein[cell.y - 21 : cell.y + 22, cell.x - 21 - number % 3 : cell.x + 22]
        tifffile.imwrite(folder / f"cell{number}.tif", crop)
    cellpheno("run", "--classes", tmp_path / "cells", "-o", tmp_path / "project")
    with Project.open(tmp_path / "project") as project:
        scores = project.train().validation
    np.testing.assert_array_equal(scores.confusion.sum(axis=1), [12] * 5)
    assert scores.accuracy > 0.8
