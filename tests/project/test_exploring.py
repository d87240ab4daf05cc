import numpy as np
import pandas as pd
import pytest
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score

from napari_cellpheno.classifiers.cell_map import cluster, lay_out
from napari_cellpheno.project.exploring import explorer
from napari_cellpheno.results import Threshold

AREA, CELL_AREA = "Nuclei_AreaShape_Area", "Cells_AreaShape_Area"
CELL = ["Metadata_Well", "Metadata_Cell"]


def test_the_map_keeps_neighbours_together_and_finds_a_small_group():
    rng = np.random.default_rng(0)
    truth = np.repeat(range(4), [200, 150, 100, 25])
    points = np.float32(3 * np.eye(20)[truth] + rng.normal(0, 0.4, (len(truth), 20)))
    positions = lay_out(points)
    assert trustworthiness(points, positions, n_neighbors=10) > 0.9
    assert adjusted_rand_score(truth, cluster(positions, 4)) > 0.98


def test_plots_selections_and_inspection_agree_with_the_export(labelled, tmp_path, monkeypatch):
    model = labelled.train()
    labelled.results.export_cells(tmp_path / "cells.parquet", features=True)
    cells = pd.read_parquet(tmp_path / "cells.parquet").query("not Metadata_OnBorder")
    plot = labelled.explore.plot("nuclear area", "cell area", by="phenotype")
    wanted = cells[[*CELL, AREA, CELL_AREA, "Phenotype"]].to_numpy().tolist()
    assert plot.table()[[*CELL, AREA, CELL_AREA, "Group"]].to_numpy().tolist() == wanted

    large = Threshold(AREA, cells[AREA].quantile(0.9))
    selection = plot.select(large)
    shares = (cells[AREA] >= large.low).groupby(cells["Phenotype"]).mean()
    assert selection.fractions() == pytest.approx(shares.to_dict())
    [place] = selection.places(1)
    seen = labelled.explore.inspect(place)
    row = cells.set_index(CELL).loc[seen.field.well, seen.number]
    table = seen.table.set_index("Feature")
    assert table.loc[AREA, "Value"] == row[AREA] >= large.low
    assert table.loc[AREA, "Percentile"] > 85
    (best, high), (rival, low) = seen.likeliest
    assert best.name == row["Phenotype"]
    # For a linear model, the evidence adds up to the way from the rival's median cell to this one.
    examples = labelled.models.examples()
    pair = [model.phenotypes.index(each) for each in (best, rival)]
    typical = np.nanmedian(examples.X[examples.y == pair[1]], axis=0, keepdims=True)
    start = np.subtract(*np.log(model.estimator.predict_proba(typical)[0, pair]))
    assert table["Evidence"].sum() == pytest.approx(np.log(high / low) - start, abs=0.02)

    monkeypatch.setattr(explorer, "_SAMPLE_CELLS", 100)
    sampled = labelled.explore.plot(AREA, sample=True)
    assert "random sample" in sampled.caption()
    assert len(sampled.cells) < len(cells)
    chosen = sampled.select(large)
    assert sum(len(chosen.rows_in(field)) for field in labelled.catalog.fields()) == len(selection)


def test_commands_find_features_set_gates_and_save_plots(project, cellpheno, tmp_path):
    folder = project.folder
    assert cellpheno("features", folder, "nucleus", "size").splitlines()[1].endswith(AREA)
    assert "holds none" in cellpheno("gate", folder, "Large", "--where", "nuclear area > 1e6")
    assert "nuclear area > 100" in cellpheno("gate", folder, "large", "--where", "nuclear area>100")
    assert "fits several" in cellpheno("gate", folder, "Bright", "--where", "DNA > 1", code=1)
    region = tmp_path / "region.csv"
    region.write_text("nuclear area,cell area\n0,0\n0,5000\n300,5000\n", encoding="utf-8")
    cellpheno("gate", folder, "Flat", "--region", region, "--within", "Large", "--restrict")
    large, flat = project.gates.all()
    assert (flat.conditions[0], flat.features, flat.restricts) == (
        *large.conditions,
        [AREA, CELL_AREA],
        True,
    )
    cellpheno("gate", folder, "Flat", "--delete")

    cellpheno("plot", folder, "nuclear area", "--by", "treatment", "-o", tmp_path / "area.svg")
    assert ">Large</text>" in (tmp_path / "area.svg").read_text(encoding="utf-8")
    counted = project.results.table("wells")["Cells"].sum()
    assert pd.read_csv(tmp_path / "area-data.csv")["Cells"].sum() == counted
    assert "high " in cellpheno("map", folder, "--clusters", "4", "-o", tmp_path / "map.pdf")
    mapped = pd.read_csv(tmp_path / "map-data.csv")
    assert (len(mapped), set(mapped["Cluster"])) == (counted, {1, 2, 3, 4})
