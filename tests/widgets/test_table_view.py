import numpy as np
import pandas as pd
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QStyleOptionViewItem

from napari_cellpheno.widgets.common.table_view import TableView


def painted(view, row, column):
    index, option = view.model().index(row, column), QStyleOptionViewItem()
    option.rect = view.visualRect(index)
    view.itemDelegate().initStyleOption(option, index)
    return option.text


def test_a_table_sorts_by_a_click_and_shows_no_part_of_a_number(qtbot):
    z = np.append(np.ones(999), -18345.2)
    table = pd.DataFrame({"Treatment": [f"taxol {1000 - n} nM" for n in range(1000)], "z": z})
    qtbot.addWidget(view := TableView())
    view.resize(500, 200)
    view.show()
    view.show_table(table)
    QTest.mouseClick(
        view.horizontalHeader().viewport(), Qt.MouseButton.LeftButton, pos=QPoint(20, 8)
    )
    view.show_table(table)
    assert [painted(view, row, 0) for row in (0, 1)] == ["taxol 1 nM", "taxol 2 nM"]
    assert (view.given_row(view.model().index(0, 0)), painted(view, 0, 1)) == (999, "-18345.2")
    view.resize(view.columnWidth(0) + 50, 200)
    assert painted(view, 0, 1) == "…"
