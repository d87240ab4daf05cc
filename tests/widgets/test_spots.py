"""Spots in a real window."""

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_cellpheno import Project


def test_the_slider_chooses_spots_at_once_and_a_run_counts_the_same(user, project, monkeypatch):
    user.open(project.folder)
    form, layers = user.plate.form.objects, user.viewer.layers
    form.fold.expand(animate=False)
    entries = form.spots["Actin"]
    user.press(entries.counted)
    user.wait(lambda: "Spots in Actin" in layers and entries.count.text())
    layer = layers["Spots in Actin"]
    usual = len(layer.data)

    with monkeypatch.context() as patch:
        patch.setattr(Project, "preview_objects", None)
        QTest.keyClick(entries.slider, Qt.Key.Key_End)
        most = len(layer.data)
        QTest.keyClick(entries.slider, Qt.Key.Key_PageDown)
    chosen = len(layer.data)
    assert usual < chosen < most
    assert entries.count.text() == f"{chosen:,} spots here"

    user.press(user.plate.run_button)
    catalog = user.session.project.catalog
    assert catalog.recipe.subcellular[0].spots.sensitivity == 2.5
    assert (
        len(catalog.objects(catalog.field(user.session.field_id))["Spots_Actin"].numbers) == chosen
    )

    user.press(form.spots["Actin"].counted)
    user.wait(lambda: "Spots in Actin" not in layers)
