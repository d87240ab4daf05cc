"""The window on shifted plates, unfamiliar cells and the limits of accuracy."""

import numpy as np
import pytest

from benchmarks.cells import bright_fractions
from napari_cellpheno.widgets.phenotypes.alignment import AlignmentDialog
from tests.project.test_accuracy import by_area


@pytest.mark.slow
def test_classifying_asks_about_shifted_plates_and_goes_on(user, stained):
    user.open(stained.folder)
    dock = user.go_to("Phenotypes")
    user.press(dock.classify_button)
    dialog = dock.findChild(AlignmentDialog)
    assert 'shifted on "dim"' in dialog.about.text()
    user.press(dialog.answers["cells"])
    user.accept(dialog)
    assert user.message.startswith("Classified 1,800 cells with the")
    assert bright_fractions(stained)["bright"] == pytest.approx(0.23, abs=0.03)

    # The dim plate is the noisiest, so each of its fields has some unfamiliar cells.
    [dim] = [plate for plate in stained.catalog.plates() if plate.name == "dim"]
    user.session.show_field(stained.catalog.fields(dim.id)[-1].id)
    user.wait()
    overlay = dock.learning.overlay
    assert np.mean(overlay.calls.best == 1) == pytest.approx(0.23, abs=0.05)
    rims = user.viewer.layers["Outlines"].colormap.map(overlay.view.cells.numbers)
    white = np.flatnonzero((rims == 1).all(axis=1))
    assert white.tolist() == np.flatnonzero(overlay.calls.unfamiliar).tolist() != []


def test_the_panel_says_what_to_label_and_why_accuracy_fell(user, project):
    first, second, *_ = project.catalog.fields()
    small, large = map(project.phenotypes.add, ("Small", "Large"))
    project.labels.set(by_area(project, first)[:8], small)
    project.labels.set(by_area(project, second)[:8], large)
    user.open(project.folder)
    dock = user.go_to("Phenotypes")
    assert "Label two phenotypes in two wells each" in dock.accuracy.text()
    for places, phenotype, expected in (
        (by_area(project, first)[-8:], large, "with cells held out"),
        (by_area(project, second)[-8:], small, "The classifier is no worse"),
    ):
        user.session.edit(lambda project, p=places, k=phenotype: project.labels.set(p, k))
        user.wait()
        assert expected in dock.accuracy.text()
