"""The order of tables' rows, and what curves and fields show."""

import numpy as np
import pandas as pd
import pytest

from napari_cellpheno.project.outputs.gallery.montage import Montage
from napari_cellpheno.results.figures.fields import scale_bar
from napari_cellpheno.results.figures.screen import dose_curves
from napari_cellpheno.results.readouts import CELL_COUNT
from napari_cellpheno.results.report.ordering import reading_order
from napari_cellpheno.results.stats.curves.dose_response import DoseResponse
from napari_cellpheno.results.stats.curves.dose_series import DoseSeries


@pytest.mark.parametrize(
    "ordered",
    [
        ["dose: 1e-05", "dose: 0.25", "dose: 0.3", "dose: 2", "dose: 10"],
        ["0", "30 nM", "0.3 uM", "1 µM", "1mM"],
        ["900 (800 to 1,000) nM", "3,050 (2,800 to 3,300) nM", "4 (3 to 5) µM"],
        ["-12.5", "-2", "0.50% (0.1 to 2.0)", "9.0%", "10.0%"],
        ["B02", "B10", "E02", "GSK-2", "gsk-10"],
        [-np.inf, -183.2, 2, 18.0],
    ],
)
def test_text_sorts_by_its_numbers_with_missing_values_last(ordered):
    given = ["–", *ordered[::-1], np.nan]
    for descending in (False, True):
        found = [given[row] for row in reading_order(given, descending=descending)]
        assert found[:-1] == [*(ordered[::-1] if descending else ordered), "–"]


def test_a_curve_shows_each_doses_mean_and_sd_of_its_readout():
    fit = DoseResponse(np.array([0, 0, 1, 1, 1, 10.0]), np.array([2, 4, 10, 20, 30, 7.0]))
    figure = dose_curves([DoseSeries("taxol", {}, CELL_COUNT, "nM", fit)], {})
    [axes] = figure.axes
    bars = axes.containers[0].lines[2][0].get_segments()
    assert bars[1].tolist() == [[1, 10], [1, 30]]
    assert axes.get_ylabel() == CELL_COUNT.title
    assert figure.data.loc[1, ["Wells", "Mean", "SD"]].tolist() == pytest.approx([2, 3, 2**0.5])


def test_a_field_is_saved_with_its_legend_scale_bar_and_cells(labelled, tmp_path, cellpheno):
    assert scale_bar(1000, 0.5) == (200, "100 µm")
    field = labelled.catalog.fields()[0]
    labelled.train()
    first, second, *_ = labelled.phenotypes.all()
    picture, data = labelled.results.export_field(tmp_path / "f.svg", field, hidden={first.id})
    svg = picture.read_text(encoding="utf-8")
    assert all(f"{words}</text>" in svg for words in ("DNA", second.name, " px"))
    assert f">{first.name}<" not in svg
    export = "export", labelled.folder, "--figure", tmp_path / "f.png", "--field"
    assert "is no field" in cellpheno(*export, "H12", code=1)
    cellpheno(*export, field.well, "--cells", tmp_path / "cells.csv")
    cells = pd.read_csv(tmp_path / "cells.csv").query("Metadata_Well == @field.well")
    assert list(pd.read_csv(data)["Phenotype"]) == list(cells["Phenotype"])


def test_a_montage_keeps_to_one_plate_time_and_site(project):
    field = project.catalog.fields()[0]
    sites = [field._replace(id=site, site=site) for site in range(1, 5)]
    others = field._replace(id=5, time=9), field._replace(id=6, plate_id=2)
    fields = [*sites, *others, field._replace(id=7, well="C05")]
    places = {
        of: [(t.field.id, t.row, t.column) for t in Montage.around(sites[2], fields, of).tiles]
        for of in ("well", "plate")
    }
    assert places["well"] == [(1, 0, 0), (2, 0, 1), (3, 1, 0), (4, 1, 1)]
    assert places["plate"] == [(3, 0, 0), (7, 1, 3)]
