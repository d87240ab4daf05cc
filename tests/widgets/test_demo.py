"""The demo in a real window."""

from functools import partial

import pytest

from napari_cellpheno.demo import job
from napari_cellpheno.demo.plate import WELLS, write_plate
from napari_cellpheno.widgets.window import show_demo


@pytest.mark.slow
def test_the_demo_shows_cells_at_once_and_then_colours_them(user, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "write_plate", partial(write_plate, wells=WELLS[:8:2], sites=1))
    show_demo(user.bench, tmp_path)
    assert user.session.project is None
    first = user.viewer.layers["DNA"].data

    user.wait(lambda: user.learning.overlay)
    assert (user.viewer.layers["DNA"].data == first).all()
    assert [layer.name for layer in user.viewer.layers].count("DNA") == 1
    assert len(user.viewer.layers) == 6
    assert user.learning.caption == "Colours: final RBF SVM"
    assert user.phenotypes.isVisible()
    assert "synthetic cells" in user.message
    assert (tmp_path / "cells.csv").exists()
