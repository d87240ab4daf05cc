"""Imports in the window say what they did, and Ctrl+Z takes them back."""

import pandas as pd

from napari_cellpheno import Project
from tests.widgets.user import CONTROL


def test_a_map_is_undone_by_key_but_not_the_table_that_started_the_project(user, tmp_path):
    cells = pd.DataFrame({"Well": ["B02", "B02", "B03", "B03"], "Area": [1.5, 2, 3, 4]})
    cells.to_csv(tmp_path / "cells.csv", index=False)
    (tmp_path / "map.csv").write_text("Well,Drug\nB02,DMSO\nH12,a\n", encoding="utf-8")
    with Project.open(tmp_path / "project", create=True) as project:
        project.use_table(tmp_path / "cells.csv")
        project.run()
    user.open(tmp_path / "project")
    user.plate.load_plate_map(tmp_path / "map.csv")
    user.wait()
    assert "Controls: 1 negative" in user.message
    assert "Not imaged on cells: H12." in user.message
    user.key("Z", CONTROL)
    assert user.message == "Undid: Import map.csv"
    assert user.session.project.catalog.plates()[0].plate_map == {}
    user.key("Z", CONTROL)
    assert "started this project" in user.message
    assert len(user.session.project.catalog.fields()) == 2
