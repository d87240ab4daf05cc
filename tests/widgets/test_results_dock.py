import shutil

import pandas as pd
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_cellpheno import Project, open_plate
from napari_cellpheno.cli import main
from napari_cellpheno.demo.plate import WELLS, write_plate
from napari_cellpheno.results import ResultSettings
from napari_cellpheno.widgets.exports import fill_export_menu
from napari_cellpheno.widgets.results.options import fill_options
from tests.widgets.user import CONTROL, LEFT, PLAIN


def results_of(user, project):
    user.open(project.folder)
    dock = user.go_to("Results")
    user.wait(lambda: dock.settled)
    return dock


def export(user, dock, title, path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
    user.choose(lambda menu: fill_export_menu(menu, dock), title)
    return pd.read_csv(path)


def test_results_follow_controls_and_settings(user, labelled, tmp_path, monkeypatch):
    dock = results_of(user, labelled)
    plate, labels = dock.controls.plate, user.session.counts.total()
    assert dock.width() > 0.95 * user.window.width()
    dock.tabs.setCurrentWidget(dock.controls)
    user.wait()
    QTest.mousePress(plate, LEFT, pos=plate.box("B09").center().toPoint())
    QTest.mouseRelease(plate, LEFT, pos=plate.box("D09").center().toPoint())
    user.wait()
    assert plate.selected == ["B09", "D09"]
    assert labelled.results.roles(1)["B09"] == "positive", "a click only selects"
    user.press(dock.controls.marks["sample"])
    assert user.message.startswith("Done: Mark B09, D09 as sample.")
    user.key(Qt.Key.Key_Z, CONTROL, on=plate)
    assert (plate.roles["B09"], user.session.counts.total()) == ("positive", labels)
    user.key(Qt.Key.Key_Z, CONTROL | Qt.KeyboardModifier.ShiftModifier, on=plate)

    dock.tabs.setCurrentWidget(dock.plate_map)
    grid = dock.plate_map.grid
    for column, held in ((5, PLAIN), (6, Qt.KeyboardModifier.ShiftModifier)):
        well = grid.visualRect(grid.model().index(1, column)).center()
        QTest.mouseClick(grid.viewport(), LEFT, held, well)
    QTest.keyClick(grid, "x")
    QTest.keyClicks(grid.focusWidget(), "yz")
    user.key(Qt.Key.Key_Return, on=grid.focusWidget())
    user.wait(lambda: grid.values["B06"] == grid.values.get("B07") == "xyz")
    QApplication.clipboard().setText("\t2\nD\tpasted\n")
    for key in (Qt.Key.Key_V, Qt.Key.Key_Delete, Qt.Key.Key_Z):
        user.key(key, PLAIN if key == Qt.Key.Key_Delete else CONTROL, on=grid)
    dock.threshold.setValue(40)
    user.choose(lambda menu: fill_options(menu, dock), "Yes")
    user.wait(lambda: dock.settled)
    assert "positive" not in plate.roles.values()
    wells = export(user, dock, "Wells", tmp_path / "w.csv", monkeypatch).set_index("Metadata_Well")
    assert plate.values == pytest.approx(wells["Fraction_Interphase"].to_dict())
    assert list(wells.loc[["B06", "D02"], "Metadata_compound"]) == ["xyz", "pasted"]
    assert wells["Count_Unsure"].any()
    assert wells["Cells"].sum() == sum(field.cells for field in user.session.fields)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "f"), ""))
    user.choose(lambda menu: fill_export_menu(menu, dock), "This field")
    assert ">Unsure</text>" in (tmp_path / "f.svg").read_text(encoding="utf-8")
    user.go_to("Plate")
    user.wait(user.canvas.isVisible)
    assert user.plate.width() < user.window.width() / 2


@pytest.mark.slow
def test_pasted_doses_give_curves_and_the_report_has_the_users_names(
    user, labelled, tmp_path, monkeypatch
):
    labelled.gates.add("Large", "nuclear area > 150")
    labelled.set_channel("DNA", name="Hoechst")
    labelled.rename("Kinases")
    dock = results_of(user, labelled)
    dock.tabs.setCurrentWidget(dock.plate_map)
    grid = dock.plate_map.grid
    pasted = {
        "compound": "drug\t\t\tdrug\n\t\t\t\n\tdrug\t\tdrug\n",
        "concentration": "1\t\t\t10\n\t\t\t\n\t3\t\t100\n",
    }
    for column, block in pasted.items():
        box = dock.plate_map.variable
        box.lineEdit().selectAll()
        QTest.keyClicks(box, column)
        user.key(Qt.Key.Key_Return, on=box)
        b06 = grid.visualRect(grid.model().index(1, 5)).center()
        QTest.mouseClick(grid.viewport(), LEFT, pos=b06)
        QApplication.clipboard().setText(block)
        user.press(dock.plate_map.paste)
    dock.tabs.setCurrentWidget(dock.doses)
    user.wait(lambda: dock.settled)
    user.wait()
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "d.png"), ""))
    user.press(dock.doses.figure.save_button)
    drawn = pd.read_csv(tmp_path / "d-data.csv").query("Readout == 'Fraction_Large'")
    wells = labelled.results.table("wells").set_index("Metadata_Well")["Fraction_Large"]
    assert list(drawn.groupby("Dose")["Mean"].first()[[1, 3, 10, 100]]) == pytest.approx(
        list(wells[["B06", "D07", "B09", "D09"]])
    )
    figure = dock.doses.figure.save_button._make()
    colours = [handle.get_color() for handle in figure.legends[0].legend_handles]
    assert len(set(colours)) == len(colours) > len(labelled.phenotypes.all()) + 1

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "r.html"), ""))
    user.press(dock.report)
    report = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert all(words in report for words in ("Kinases", "Hoechst", "outlines", "Large"))


@pytest.mark.slow
def test_the_window_a_command_and_python_give_the_same_numbers(user, labelled, tmp_path):
    dock = results_of(user, labelled)
    dock.threshold.setValue(80)
    for choice in ("Yes", "20%"):
        user.choose(lambda menu: fill_options(menu, dock), choice)
    user.wait(lambda: dock.settled and labelled.results.settings.min_confidence > 0)
    in_window = dock.outcome.assay
    chosen = ResultSettings(min_confidence=0.8, border_cells=True, false_discovery_rate=0.2)
    assert in_window.settings == labelled.results.settings == chosen
    scores = in_window.ranked().drop(columns="Row")
    pd.testing.assert_frame_equal(labelled.results.table("scores"), scores)
    with pytest.raises(SystemExit, match="0"):
        main(["export", str(labelled.folder), "--scores", str(tmp_path / "s.parquet")])
    numbers = ["Cells", "Fraction", "ZScore", "Q", "Hit"]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "s.parquet")[numbers], scores[numbers])


def test_a_readout_is_typed_and_a_field_left_out_with_no_labels(user, project):
    dock = results_of(user, project)
    box = dock.picker.readout
    box.lineEdit().selectAll()
    QTest.keyClicks(box.lineEdit(), "mean nuclear ar")
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Return):
        user.key(key, on=box.completer().popup())
    dock.tabs.setCurrentWidget(dock.plates)
    user.press(dock.plates.leave_out_field)
    user.wait(lambda: dock.settled)
    wells = project.results.table("wells").set_index("Metadata_Well")
    assert project.results.settings.left_out_fields == (str(user.session.view.field),)
    assert dock.controls.plate.values == wells["Mean_Nuclei_AreaShape_Area"].dropna().to_dict()
    assert len(dock.controls.plate.values) == 5
    user.press(dock.plates.put_back_field)
    user.wait(lambda: dock.settled)
    assert len(dock.controls.plate.values) == 6


def test_the_audit_is_blind_and_ends_in_estimates(user, labelled):
    dock = results_of(user, labelled)
    audit, questions = dock.audit, dock.audit.questions
    dock.tabs.setCurrentWidget(audit)
    audit.size_box.setValue(4)
    user.press(audit.draw)
    assert not questions.picture.pixmap().isNull()
    for key in ("2", Qt.Key.Key_Backspace, "1", "3"):
        user.key(key, on=questions)
    assert not audit.table.isVisible()
    user.press(questions.other)
    user.press(questions.unclear)
    user.wait(lambda: dock.settled)
    answers = [(cell.state, cell.phenotype_id) for cell in labelled.results.audit.cells()]
    assert answers == [("answered", 1), ("answered", 3), ("answered", None), ("unclear", None)]
    assert audit.table.isVisible()
    assert audit.summary.text().startswith("3 cells")


@pytest.mark.slow
def test_a_new_plate_gives_the_same_results_headless_and_a_hit_opens_its_cells(
    user, labelled, tmp_path, monkeypatch
):
    labelled.train(final=True)
    labelled.export_model(model := tmp_path / "model.npz")
    files = write_plate(tmp_path / "new", wells=[*WELLS[::8], WELLS[6]], sites=1)
    with Project.open(tmp_path / "a", create=True) as new:
        new.add_plate(open_plate(files.plate))
        new.set_plate_map(files.plate_map)
        new.run()
    headless = shutil.copytree(new.folder, tmp_path / "b")
    for command in (["classify", "--model", model], ["export", "--cells", tmp_path / "b.csv"]):
        with pytest.raises(SystemExit, match="0"):
            main([*map(str, command), str(headless)])
    dock = results_of(user, new)
    assert dock.notes.text().startswith("Fractions of phenotypes come once")
    user.learning.classify(model)
    user.wait()
    user.wait(lambda: dock.settled)
    cells = pd.read_csv(tmp_path / "b.csv")
    pd.testing.assert_frame_equal(
        export(user, dock, "Cells…", tmp_path / "a.csv", monkeypatch), cells
    )
    inside = cells.loc[~cells["Metadata_OnBorder"], "Phenotype"]
    tally = dock.outcome.assay.tally
    assert list(tally.counts.sum(axis=0)[:-1]) == [sum(inside == name) for name in tally.phenotypes]
    user.choose(lambda menu: fill_options(menu, dock), "20%")
    user.wait(lambda: dock.settled)
    dock.tabs.setCurrentWidget(dock.hits)
    table = dock.hits.table
    header = table.horizontalHeader()
    z = header.sectionViewportPosition(list(table.table).index("z"))
    QTest.mouseClick(header.viewport(), LEFT, pos=QPoint(z + 12, 8))
    assert table.table["z"].is_monotonic_increasing
    hit = table.table.iloc[0]
    QTest.mouseClick(
        table.viewport(), LEFT, pos=table.visualRect(table.model().index(0, 0)).center()
    )
    user.wait()
    tiles = user.go_to("Gallery").grid.tiles
    assert user.canvas.isVisible()
    assert user.session.view.field.well == hit["Well"]
    assert {(t.crop.field.well, t.predicted.name) for t in tiles} == {
        (hit["Well"], hit["Phenotype"])
    }
