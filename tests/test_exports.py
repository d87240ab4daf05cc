import os
import re
import subprocess
import sys
from dataclasses import replace
from html import unescape

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from napari_cellpheno import Project, open_plate
from napari_cellpheno.cli import main
from napari_cellpheno.project.outputs import cell_table


@pytest.fixture
def run(labelled, tmp_path, monkeypatch, capsys):
    """Runs a command on a trained project, in a folder of its own, and returns what it printed."""
    labelled.train()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def command(name, *arguments, fails=False):
        with pytest.raises(SystemExit) as exit:
            main([name, str(labelled.folder), *map(str, arguments)])
        printed = "".join(capsys.readouterr())
        assert exit.value.code == fails, printed
        return printed

    return command


def with_peer(library, code):
    """These libraries pin old versions of pandas, so they may live in another environment."""
    python = os.environ.get("CELLPHENO_PEER_PYTHON", sys.executable)
    found = f"import importlib.util as u; exit(not u.find_spec('{library}'))"
    if subprocess.run([python, "-c", found], check=False).returncode:
        pytest.skip(f"no {library}: set CELLPHENO_PEER_PYTHON to a Python that has it")
    subprocess.run([python, "-c", f"import pandas as pd, {library}\n{code}"], check=True)


def test_wells_are_the_cells_counted(run):
    run("export", "--cells", "c.csv", "--wells", "w.csv", "--min-confidence", 0.8)
    run("export", "--wells", "all.parquet", "--border-cells")
    cells, wells = pd.read_csv("c.csv"), pd.read_csv("w.csv", index_col="Metadata_Well")
    inside = cells[~cells["Metadata_OnBorder"]]
    counts = pd.crosstab(inside["Metadata_Well"], inside["Phenotype"])
    assert list(wells.index) == ["B02", "B06", "B09", "D02", "D07", "D09"]
    assert list(wells["Metadata_concentration"]) == [0, 0.3, 30, 0, 1, 30]
    assert counts["Unsure"].sum() > 0
    for name in counts:
        assert list(wells[f"Count_{name}"]) == list(counts[name])
    cells_in = counts.sum(axis=1)
    np.testing.assert_allclose(wells["Fraction_Unsure"], counts["Unsure"] / cells_in)
    likeliest = inside.filter(like="Probability_").idxmax(axis=1).str.removeprefix("Probability_")
    for name, count in pd.crosstab(inside["Metadata_Well"], likeliest).items():
        assert list(wells[f"Count_{name}"] + wells[f"Unsure_{name}"]) == list(count)
        np.testing.assert_allclose(wells[f"Fraction_{name}"], count / cells_in)
    assert pd.read_parquet("all.parquet")["Cells"].sum() == len(cells)


def test_a_failed_field_is_not_an_empty_one(run, labelled):
    with labelled.catalog._database.transaction() as database:
        database.execute("UPDATE fields SET error = 'Cannot read <it>' WHERE well = 'B06'")
    assert "failed" in run("export", "--wells", "w.csv")
    well = pd.read_csv("w.csv").iloc[1]
    assert (well["Metadata_Well"], well["FailedFields"]) == ("B06", 1)
    assert well.filter(regex="^(Cells|Count_|Fraction|Enrichment)").isna().all()


def test_batches_make_no_difference(run, monkeypatch):
    run("export", "--cells", "one.parquet", "--features")
    monkeypatch.setattr(cell_table, "_BATCH_VALUES", 1)
    run("export", "--cells", "many.parquet", "--features")
    run("export", "--cells", "many.h5ad")
    cells = pd.read_parquet("one.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("many.parquet"), cells)
    with h5py.File("many.h5ad") as file:
        np.testing.assert_array_equal(file["X"], cells[file["var/_index"].asstr()[:]])
        wells = file["obs/Metadata_Well/categories"].asstr()[:][file["obs/Metadata_Well/codes"][:]]
    assert list(wells) == list(cells["Metadata_Well"])


def test_pycytominer_aggregates_the_cells_as_they_are(run):
    run("export", "--cells", "c.csv", "--features")
    with_peer("pycytominer", "pycytominer.aggregate(pd.read_csv('c.csv')).to_csv('p.csv')")
    medians = pd.read_csv("c.csv").groupby("Metadata_Well")["Cells_AreaShape_Area"].median()
    assert list(pd.read_csv("p.csv")["Cells_AreaShape_Area"]) == list(medians)


def test_anndata_reads_the_cells(run, labelled):
    labelled.phenotypes.rename(labelled.phenotypes.all()[0], "G1/S")
    run("export", "--cells", "c.h5ad")
    run("export", "--cells", "c.parquet", "--features")
    with_peer("anndata", "a = anndata.read_h5ad('c.h5ad'); a.obs.join(a.to_df()).to_csv('a.csv')")
    read, cells = pd.read_csv("a.csv"), pd.read_parquet("c.parquet")
    for name in ("Phenotype", "Label", "Metadata_Well", "Nuclei_AreaShape_Area"):
        pd.testing.assert_series_equal(read[name], cells[name], check_dtype=False)


def test_pictures(run, tmp_path):
    options = "--label-images", "l", "--overlays", "o", "--thumbnails", "t", "--cells", "c.csv"
    run("export", *options, "--min-confidence", 0.8)
    cells = pd.read_csv("c.csv").query("Metadata_Well == 'B06'")
    key = pd.read_csv("l/phenotype-key.csv", index_col="Value")["Phenotype"]
    values = tifffile.imread(next(tmp_path.glob("l/*B06*")))
    assert list(key[values[cells["Location_Y"], cells["Location_X"]]]) == list(cells["Phenotype"])
    with Image.open(next(tmp_path.glob("o/*B06*"))) as overlay:
        assert overlay.size == values.shape[::-1]
    numbers = [int(path.stem.split("_")[-1]) for path in tmp_path.glob("t/*_Mitotic/*B06*")]
    assert set(cells.set_index("Metadata_Cell").loc[numbers, "Phenotype"]) == {"Mitotic"}


def test_thumbnails_have_short_names_that_tell_fields_apart(run, labelled, tmp_path):
    labelled.phenotypes.rename(labelled.phenotypes.all()[0], "Interphase " * 5 + "G2")
    with labelled.catalog._database.transaction() as database:
        database.execute("UPDATE plates SET name = ?", ["A plate with a long name " * 4])
        database.execute("UPDATE fields SET name = ? || well", ["A field with a long name " * 2])
    run("export", "--thumbnails", "t")
    files = [path.relative_to(tmp_path / "t") for path in tmp_path.glob("t/*/*.png")]
    assert max(len(str(file)) for file in files) <= 70
    assert "1_Interp~Interphase_G2" in {file.parent.name for file in files}
    wells = {file.stem.split("_")[-2] for file in files}
    assert wells == {field.well for field in labelled.catalog.fields()}


def test_commands_use_stored_settings_unless_an_option_overrides_them(run, labelled, tmp_path):
    plate_map = "well,drug,dose,amount\nB02,DMSO,0,0\nD02,DMSO,0,0\n"
    plate_map += "B06,x,5,1\nB09,x,5,2\nD07,x,5,3\nD09,x,5,4"
    (tmp_path / "map.csv").write_text(plate_map, encoding="utf-8")
    labelled.set_plate_map("map.csv", replace=True)

    def has_curves(*options):
        run("report", "-o", "r.html", *options)
        return "Dose response</h2>" in (tmp_path / "r.html").read_text(encoding="utf-8")

    assert "stored" not in run("hits")
    labelled.results.configure(dose="amount", min_confidence=0.8, border_cells=True)
    assert has_curves()
    assert not has_curves("--dose", "auto")
    for command in ("hits", "audit"):
        assert "project: --min-confidence 0.8, --border-cells, --dose amount" in run(command)
    assert "project: --border-cells, --dose amount" in run("audit", "--min-confidence", 0)

    run("export", "--wells", "w.csv", "--cells", "c.csv", "--label-images", "l")
    wells, cells = pd.read_csv("w.csv"), pd.read_csv("c.csv")
    assert wells["Cells"].sum() == len(cells)
    assert wells["Count_Unsure"].sum() == (cells["Confidence"] < 0.8).sum() > 0
    assert wells["Count_Unsure"].sum() == (cells["Phenotype"] == "Unsure").sum()
    unsure = pd.read_csv("l/phenotype-key.csv")["Value"].max()
    assert any(unsure in tifffile.imread(path) for path in tmp_path.glob("l/*.tif"))

    printed = run("export", "--wells", "w.csv", "--min-confidence", 0, "--no-border-cells")
    assert "project: --dose amount" in printed
    wells = pd.read_csv("w.csv")
    assert wells["Count_Unsure"].sum() == 0
    assert wells["Cells"].sum() == (~cells["Metadata_OnBorder"]).sum()
    assert labelled.results.settings.min_confidence == 0.8


def test_a_stored_column_that_the_map_lacks_is_explained(run, labelled):
    labelled.results.configure(dose="gone")
    assert re.search('dose column.*no column "gone".*--dose auto', run("hits", fails=True))
    assert "Z′" in run("hits", "--dose", "auto")


def test_no_export_replaces_an_input(run, synthetic, tmp_path):
    before = synthetic.plate_map.read_bytes()
    assert "inputs" in run("export", "--cells", "c.csv", "--wells", synthetic.plate_map, fails=True)
    assert "among the images" in run("export", "--overlays", synthetic.plate / "o", fails=True)
    assert "its own name" in run("export", "--cells", "c.csv", "--wells", "c.csv", fails=True)
    assert ".html" in run("report", "-o", "r.pdf", fails=True)
    assert synthetic.plate_map.read_bytes() == before
    assert not (tmp_path / "c.csv").exists()


@pytest.mark.slow
def test_names_stay_text_in_spreadsheets_and_the_report(run, labelled, tmp_path):
    for phenotype, name in zip(labelled.phenotypes.all(), ("=1+1", "<b>", "Unsure"), strict=False):
        labelled.phenotypes.rename(phenotype, name)
    plate_map = (
        "well,drug,dose\nB02,DMSO,0\nD02,DMSO,0\nB06,=1+1,1\nB09,=1+1,2\nD07,=1+1,3\nD09,=1+1,4"
    )
    (tmp_path / "map.csv").write_text(plate_map, encoding="utf-8")
    labelled.set_plate_map("map.csv", replace=True)
    for table in ("cells", "wells", "fields", "groups", "scores", "doses"):
        run("export", f"--{table}", "t.csv")
        written = (tmp_path / "t.csv").read_text(encoding="utf-8")
        assert '"\'=1+1"' in written
        assert '"=' not in written
    run("report", "-o", "r.html", "--min-confidence", 0.7)
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<b>" not in html
    assert ">Fraction</th>" in html
    assert not re.search(r"\b[Ss]hares?\b", re.sub('src=".*?"', "", html))
    assert {"<b>", "=1+1", "Unsure (below threshold)"} <= set(
        map(unescape, re.findall("<td>(.*?)<", html))
    )
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', html))


def test_controls_and_hits(run):
    assert "negative: B02 B06 D02" in run("controls", "--negative", "B06")
    assert "no images of A01" in run("controls", "--sample", "B06", "--empty", "A01", fails=True)
    assert "negative: B02 B06 D02" in run("controls")
    printed = run("hits", "--by", "compound")
    assert "Z′" in printed
    assert "hits at a false discovery rate of 0.05" in printed


def test_the_audit_from_a_folder_of_pictures(run, tmp_path):
    run("audit", "--draw", 12, "-o", "a")
    sheet = pd.read_csv("a/answers.csv")
    assert sorted(int(path.stem) for path in tmp_path.glob("a/*.png")) == list(sheet["Number"])
    assert "may hold answers" in run("audit", "-o", "a", fails=True)
    sheet.assign(Answer="Mitotoc").to_csv("a/answers.csv", index=False)
    assert 'line 2: "Mitotoc" is no' in run("audit", "--answers", "a/answers.csv", fails=True)
    sheet.assign(Answer=["mitotic"] * 9 + ["other", "?", ""]).to_csv("a/answers.csv", index=False)
    printed = run("audit", "--answers", "a/answers.csv")
    assert re.search("10 cells .* blind. 1 more are waiting. 1 were unclear", printed)
    run("export", "--audit", "e.csv")
    assert pd.read_csv("e.csv")["Answers"].sum() == 10


@pytest.mark.slow
def test_the_report_of_bbbc013(real_data, tmp_path):
    with Project.open(tmp_path / "p", create=True) as project:
        plate = open_plate(real_data / "plates" / "bbbc013")
        project.add_plate(
            replace(plate, fields=tuple(f for f in plate.fields if f.well[0] in "ABEF"))
        )
        project.set_plate_map(real_data / "plate-maps" / "bbbc013.csv")
        project.run(project.recipe_with(nuclei=2, cells=1, families=("intensity", "correlation")))
        for name, wells in {"cyto": "A01 B01 E12 F12", "nuclear": "A12 B12 E01 F01"}.items():
            fields = [field for field in project.catalog.fields() if field.well in wells]
            project.labels.set_whole(fields, project.phenotypes.add(name))
        project.train()
        assay = project.results.assay()
        project.results.report(tmp_path / "r.html")
    ec50 = assay.dose_responses().set_index("Treatment").query("Phenotype == 'nuclear'")["EC50"]
    assert 6 < ec50["Wortmannin"] < 14
    assert 2000 < ec50["LY294002"] < 5000
    assert len(assay.held_out) == 8
    assert (assay.quality()["ZPrime"] > 0.5).all()  # an excellent assay, from four wells a side
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert all(f'<img alt="{drug}"' in html for drug in ec50.index)
