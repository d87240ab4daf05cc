"""Starting from napari's side: layers that are already there, a dropped folder, the sample."""

import shutil
from functools import partial

import numpy as np
import pytest
from qtpy.QtCore import Qt

from napari_cellpheno import open_plate, segment_nuclei
from napari_cellpheno.demo import job
from napari_cellpheno.demo.plate import WELLS, write_plate
from napari_cellpheno.widgets.plate.dialogs import LayersDialog
from napari_cellpheno.widgets.reader import get_reader
from tests.widgets.user import CONTROL


@pytest.fixture
def fields(synthetic):
    plate = open_plate(synthetic.plate)
    return [plate.read_field(field) for field in plate.fields[:2]]


def use_layers(user):
    user.press(user.go_to("Plate").layers_button)
    user.accept(user.plate.findChild(LayersDialog))


@pytest.mark.slow
def test_another_plugins_segmentation_is_labelled_in_place(user, fields):
    placed = {"scale": (0.5, 0.5), "translate": (300, -40)}
    mask = segment_nuclei(fields[0]["DNA"]) * 1000
    images = [user.viewer.add_image(image, name=n, **placed) for n, image in fields[0].items()]
    theirs = user.viewer.add_labels(mask.copy(), name="StarDist", **placed)
    scored = np.unique(mask)[:0:-1]
    theirs.features = {"label": scored, "Confidence": scored / 2}
    use_layers(user)
    cells = user.session.view.cells
    np.testing.assert_array_equal(cells.numbers, np.unique(mask)[1:])
    assert [layer for layer in user.viewer.layers if layer.name.startswith("DNA")] == images[1:2]

    user.add_phenotypes("Small", "Large")
    user.viewer.layers.selection.active = theirs
    by_area = cells.matrix(("Cells_AreaShape_Area",))[:, 0].argsort()
    for key, row in (("1", by_area[5]), ("2", by_area[-1])):
        user.key(key)
        user.click(cells.x[row], cells.y[row])
    assert user.session.labels_in_view().own == {
        cells.numbers[by_area[5]]: 1,
        cells.numbers[by_area[-1]]: 2,
    }
    assert user.learning.overlay is not None
    np.testing.assert_array_equal(theirs.data, mask, "the key 2 must not start painting")
    table = theirs.features.set_index("index")
    assert list(table.Confidence) == list(scored / 2), "their own column stays, in its order"
    assert table["Confidence (CellPheno)"].between(0.5, 1).all()
    largest = table.loc[cells.numbers[by_area[-1]]]
    assert (largest.Phenotype, largest["My label"]) == ("Large", "Large")
    assert largest.Cells_AreaShape_Area == (mask == largest.label).sum()

    theirs.visible, theirs.mode = True, "paint"
    theirs.paint((5, 5), 77)
    user.key(Qt.Key.Key_Z, CONTROL)
    np.testing.assert_array_equal(theirs.data, mask, "while painting, undo is napari's")
    assert user.session.counts.total() == 2

    theirs.data, images[0].name = mask // 1000, "Renamed"
    use_layers(user)
    assert user.session.labels_in_view().own[cells.numbers[by_area[-1]] // 1000] == 2


@pytest.mark.slow
def test_a_stack_with_no_mask_is_segmented_plane_by_plane(user, fields):
    user.viewer.add_image(np.stack([field["DNA"] for field in fields]), name="Hoechst")
    user.viewer.dims.set_current_step(0, 1)
    use_layers(user)
    user.press(user.plate.run_button)
    assert user.session.view.field.name == "plane 2"
    user.viewer.dims.set_current_step(0, 0)
    user.wait()
    assert user.session.view.field.name == "plane 1"
    assert len(user.session.view.cells) > 40
    user.press(user.plate.navigator.next)
    assert user.viewer.dims.current_step[0] == 1


def test_layers_of_different_sizes_are_refused(user):
    user.viewer.add_image(np.ones((40, 40)), name="DNA")
    user.viewer.add_labels(np.ones((30, 40), int), name="mask")
    use_layers(user)
    assert "(30, 40)" in user.message


@pytest.mark.slow
def test_dropped_folders_and_the_sample_open_in_the_docks(user, synthetic, labelled, monkeypatch):
    def opened(name):
        user.wait(lambda: user.session.project and name in user.session.project.folder.name)
        return sorted(layer.name for layer in user.viewer.layers)

    expected = ["Actin", "DNA", "My labels", "Outlines", "Phenotypes", "Tubulin"]
    user.viewer.open(synthetic.plate, plugin="napari-cellpheno")
    assert opened("synthetic-plate") == expected
    user.viewer.open(labelled.folder, plugin="napari-cellpheno")
    assert opened("screen") == expected
    assert user.learning.overlay is not None
    monkeypatch.setattr(job, "write_plate", partial(write_plate, wells=WELLS[:2], sites=1))
    user.viewer.open_sample("napari-cellpheno", "demo")
    assert opened("sample") == expected
    assert user.learning.overlay is None


def test_the_reader_declines_what_is_not_ours(tmp_path, synthetic):
    (tmp_path / "notes.txt").touch()
    assert get_reader(str(tmp_path)) is None
    assert get_reader(str(synthetic.plate / "B02_s1_DNA.tif")) is None


@pytest.mark.slow
def test_corrected_masks_are_saved_remeasured_and_outlive_new_settings(user, labelled):
    user.open(labelled.folder)
    before = user.session.view
    erased = before.cells.numbers[~before.cells.on_border][0]
    user.press(user.plate.correct_button)
    layer = user.viewer.layers["Cells (correcting)"]
    layer.data_setitem(np.nonzero(layer.data == erased), 0)
    user.press(user.plate.navigator.next)  # leaving the field saves
    user.press(user.plate.navigator.previous)
    assert list(user.session.view.cells.numbers) == [n for n in before.cells.numbers if n != erased]
    assert "Cells (correcting)" not in user.viewer.layers

    user.plate.form.inputs["reach"].value = "3"
    user.press(user.plate.run_button)
    assert erased not in user.session.view.cells.numbers
    user.choose(user.plate.fill_menu, "Drop this field")
    assert erased in user.session.view.cells.numbers


@pytest.mark.slow
def test_corrections_stay_in_their_own_project(user, labelled, measured_once, tmp_path):
    user.open(labelled.folder)
    user.press(user.plate.navigator.next)
    user.press(user.plate.correct_button)
    user.viewer.layers["Cells (correcting)"].paint((100, 100), 999)
    user.open(shutil.copytree(measured_once, tmp_path / "other"))
    assert [field.well for field in labelled.catalog.fields() if field.corrected] == ["B06"]
    assert not any(field.corrected for field in user.session.project.catalog.fields())
    assert not user.session.correcting
