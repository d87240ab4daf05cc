"""The commands, as a user chains them."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest

from napari_cellpheno.demo import job
from napari_cellpheno.demo.plate import WELLS, write_plate


def test_from_plate_to_table(cellpheno, synthetic, tmp_path):
    [described] = json.loads(cellpheno("inspect", synthetic.plate, "--json"))
    assert described["wells"] == ["B02", "B06", "B09", "D02", "D07", "D09"]
    assert (described["fields"], described["channels"]) == (6, ["Actin", "DNA", "Tubulin"])

    project, plate = tmp_path / "[b]screen", shutil.copytree(synthetic.plate, tmp_path / "plate")
    (plate / "D07_s1_DNA.tif").write_bytes(b"")
    options = ["--plate-map", synthetic.plate_map, "--families", "shape,intensity", "--workers", 2]
    printed = cellpheno("run", plate, "-o", project, *options)
    assert "Nuclei from DNA" in printed
    assert "5 fields; 1 more failed" in printed
    assert "D07_s1_DNA.tif" in printed
    assert "5 were already measured" in cellpheno("run", "-o", project)

    assert "Mitotic" in cellpheno("label", project, synthetic.labels)
    printed = cellpheno("train", project, "--final")
    assert printed.count("with wells held out") == 2
    assert "[b]screen" in printed
    assert "final RBF SVM" in cellpheno("classify", project)
    assert "D07_s1" in cellpheno("export", project, "--cells", tmp_path / "cells.csv", "--features")

    cells = pd.read_csv(tmp_path / "cells.csv")
    assert list(cells.Metadata_Well.unique()) == ["B02", "B06", "B09", "D02", "D09"]
    assert not cells.filter(like="Haralick").size
    mitotic = (cells.Phenotype == "Mitotic").groupby(cells.Metadata_Well).mean()
    assert mitotic["B09"] > 0.35 > 0.15 > mitotic["B02"]
    assert set(cells.Metadata_concentration[cells.Metadata_Well == "B06"]) == {0.3}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "{empty}", "-o", "{new}"], "holds no images"),
        (["run", "{plate}", "-o", "{new}", "--nuclei", "GFP"], 'no channel "GFP"'),
        (["run", "{plate}", "-o", "{new}", "--diameter", "-3"], "diameter = '-3'"),
        (["run", "{plate}", "-o", "{new}", "--families", "colour"], "families.0 = 'colour'"),
        (["run", "{plate}", "-o", "{plate}"], "already holds other data"),
        (["inspect", "{new}"], "does not exist"),
        (["train", "{empty}"], "is not a project"),
        (["train", "{project}"], "No cell is labelled"),
        (["label", "{project}", "{new}.csv"], "new.csv"),
        (["classify", "{project}"], "has no model yet"),
        (["export", "{project}"], "Say what to export"),
        (["export", "{project}", "--cells", "{new}.xls"], ".csv or .parquet"),
        (["export", "{project}", "--cells", "{plate}/B02_s1_DNA.tif/a.csv"], "Cannot write"),
    ],
)
def test_mistakes_get_one_line(cellpheno, synthetic, project, tmp_path, arguments, message):
    (tmp_path / "empty").mkdir()
    names = {"plate": synthetic.plate, "project": project.folder}
    names |= {name: tmp_path / name for name in ("empty", "new")}
    printed = cellpheno(*(argument.format(**names) for argument in arguments), code=1)
    assert message in printed.splitlines()[-1]


def test_the_demo_runs_twice_and_shows_its_dose_response(cellpheno, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "write_plate", partial(write_plate, wells=WELLS[:8:2], sites=1))
    for _ in range(2):
        assert "synthetic cells" in cellpheno("demo", tmp_path / "demo", "--no-gui")
    cells = pd.read_csv(tmp_path / "demo" / "cells.csv")
    arrested = cells.Phenotype.isin(["Mitotic", "Apoptotic"]).groupby(cells.Metadata_concentration)
    low, *_, high = arrested.mean()
    assert low < 0.2 < 0.5 < high


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_with_no_display_the_demo_is_done_and_says_why_no_window_opens(
    cellpheno, tmp_path, monkeypatch
):
    monkeypatch.setattr(job, "write_plate", partial(write_plate, wells=WELLS[:8:2], sites=1))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert "There is no display" in cellpheno("demo", tmp_path, code=1)
    assert (tmp_path / "cells.csv").exists()


def test_help_and_import_load_no_heavy_library():
    script = """if True:
        import sys, napari_cellpheno.cli
        try:
            napari_cellpheno.cli.main(["run", "--help"])
        finally:
            print(*sys.modules, file=sys.stderr)"""
    shown = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "Width of a typical nucleus" in shown.stdout
    heavy = {"numpy", "pandas", "numba", "sklearn", "napari", "pyarrow", "cv2", "qtpy"}
    assert not heavy & set(shown.stderr.split())


def test_names_that_the_terminal_cannot_show_do_not_stop_a_command(project, tmp_path):
    (tmp_path / "labels.csv").write_text("well,phenotype\nB02,TNFα\n", encoding="utf-8")
    command = [sys.executable, "-m", "napari_cellpheno", "label", project.folder, "labels.csv"]
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"TNF?" in subprocess.check_output(command, cwd=tmp_path, env=narrow)
