"""Microscopes' own files and unnamed pages, in the window."""

import pytest
from qtpy.QtTest import QTest

from napari_cellpheno.widgets.plate.dialogs import AxesDialog
from tests.plates.containers import noise, write_lif
from tests.plates.files import save


@pytest.mark.slow
def test_a_dropped_file_and_a_corrected_guess(user, tmp_path):
    images = {well: (0.5, noise(2, 2, 32, 32, seed=seed)) for seed, well in enumerate(("B2", "C3"))}
    user.viewer.open(write_lif(tmp_path / "day 1.lif", images), plugin="napari-cellpheno")
    user.wait(lambda: user.session.view is not None)
    assert [field.name for field in user.session.fields] == ["B02_s1", "C03_s1"]
    assert {"DAPI", "GFP"} <= {layer.name for layer in user.viewer.layers}

    user.open(save(tmp_path / "pages/B02.tif", noise(6, 32, 32), metadata=None).parent)
    assert "taken for 6 channels" in user.plate.hint.text()
    user.choose(user.plate.fill_menu, "Say what the pages are")
    dialog = user.plate.findChild(AxesDialog)
    QTest.keyClicks(dialog.kind, "S")
    QTest.keyClicks(dialog.several, "x")
    user.accept(dialog)
    assert "does not say what the pages are" in dialog.problem.text()
    dialog.several.setText("zc2")
    user.accept(dialog)
    assert "z-stacks of 3 planes" in user.plate.hint.text()
    assert [layer.name for layer in user.viewer.layers if "ch" in layer.name] == ["ch1", "ch2"]
