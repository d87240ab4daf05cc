import pandas as pd
import pytest
from qtpy.QtGui import QDesktopServices

from napari_cellpheno.widgets.study.form import PRESETS
from tests.study.cells import twins


@pytest.fixture
def dock(user):
    dock = user.go_to("Compare classifiers")
    dock.form.inputs["classifiers"].value = ["linear", "lda"]
    dock.form.inputs["repeats"].value = 1
    return dock


@pytest.mark.slow
def test_a_project_is_studied_and_acted_on(user, dock, labelled):
    second = labelled.phenotypes.all()[1]
    examples = labelled.models.examples()
    slip = examples.places[examples.y.tolist().index(0)]
    labelled.labels.set([slip], second)
    user.open(labelled.folder)
    user.go_to("Compare classifiers")
    user.press(dock.compare)
    assert dock.verdict.text().startswith("Use the")
    assert dock.ranking.topLevelItemCount() == 2
    user.wait(lambda: dock.figure.picture is not None)

    user.press(dock.follow_up.misclassified)
    assert slip in [tile.place for tile in user.go_to("Gallery").grid.tiles]

    dock.ranking.setCurrentItem(dock.ranking.topLevelItem(list(dock.study.scores).index("lda")))
    user.press(dock.use)
    assert "LDA" in user.message

    before = user.session.phenotypes
    [left], [right] = dock.study.merges[0]
    assert dock.follow_up.pair.currentText() == f"{left} and {right}"
    user.press(dock.follow_up.merge)
    assert {gone.name for gone in set(before) - set(user.session.phenotypes)} in ({left}, {right})
    assert dock.stale.isVisible()
    user.press(dock.follow_up.undo)
    assert not dock.stale.isVisible()
    assert user.session.phenotypes == before


def test_a_table_is_studied_with_no_project(user, dock, tmp_path, monkeypatch):
    user.press(dock.compare)
    assert "Open a plate" in user.message

    X, y = twins()
    pd.DataFrame(X).add_prefix("f").assign(Phenotype=y).to_csv(tmp_path / "cells.csv")
    dock.study_table(tmp_path / "cells.csv")
    user.wait()
    assert "of 120 cells" in dock.verdict.text()
    assert not dock.use.isVisible()

    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    dock.save_to(tmp_path / "report")
    user.wait()
    assert [url.fileName() for url in opened] == ["study.html"]
    assert len(pd.read_csv(tmp_path / "report" / "classifiers.csv")) == 2

    for title, preset in reversed(PRESETS.items()):
        dock.form.preset.setCurrentText(title)
        assert set(dock.form.settings().compared) == set(preset.compared)
        assert dock.form.settings().followed == preset.followed
    dock.form.inputs["folds"].value = "many"
    dock.study_table(tmp_path / "cells.csv")
    assert "folds = 'many'" in user.message
