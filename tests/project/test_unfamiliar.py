"""Cells unlike anything labelled: in exports, as a readout, and on MitoCheck."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.cells import FAMILIAR, flagged, mark_controls, stained_plate
from benchmarks.labelling import measure_mitocheck
from napari_cellpheno import open_plate


def test_a_phenotype_that_nobody_labelled_is_flagged_and_becomes_a_hit(
    stained, cellpheno, tmp_path
):
    wells = [f"{row}0{column}" for row in "BCDEFG" for column in (2, 3, 4)]
    stained_plate(tmp_path / "new", 1.3, 9, dict.fromkeys(wells, 0.05), elongated=["C03"])
    plate = stained.add_plate(open_plate(tmp_path / "new"))
    stained.run(workers=1)
    mark_controls(stained)
    # A few controls say too little of how wells scatter to single out one well.
    stained.results.mark_roles([plate.id], {"negative": [w for w in wells if w[-1] != "3"]})
    cellpheno("export", stained.folder, "--cells", tmp_path / "cells.csv")
    cells = pd.read_csv(tmp_path / "cells.csv")
    assert cells["Unfamiliar"].tolist() == (cells["Unfamiliarity"] > 1).tolist()
    place = ["Metadata_Plate", "Metadata_Well"]
    shares = cells.groupby(place)["Unfamiliar"].mean()
    assert 0.3 <= shares["new", "C03"] < 0.42
    assert shares.drop(("new", "C03")).mean() < 0.1

    table = stained.results.table("wells").set_index(place)
    assert table["UnfamiliarFraction"].to_dict() == pytest.approx(shares.to_dict())
    scores = stained.results.table("scores")
    hits = scores[scores["Hit"] & (scores["Readout"] == "Fraction_Unfamiliar")]
    assert hits[place].to_numpy().tolist() == [["new", "C03"]]
    assert "Fraction_Unfamiliar" in set(stained.results.assay().hits()["Readout"])


def test_a_phenotype_may_itself_be_called_unfamiliar(stained):
    mark_controls(stained)
    stained.phenotypes.rename(stained.phenotypes.all()[0], "Unfamiliar")
    wells = stained.results.table("wells")
    assert wells["Fraction_Unfamiliar"].min() > 0.7
    assert wells["Unfamiliar (unlike the labels)Fraction"].max() < 0.3


def test_a_few_labels_flag_nothing(project, tmp_path):
    field = project.catalog.fields()[0]
    places = project.catalog.cells(field).places(field.id)
    for start, name in enumerate("ab"):
        project.labels.set(places[start:10:2], project.phenotypes.add(name))
    assert project.train().unfamiliar is None
    project.results.export_cells(tmp_path / "cells.csv")
    assert "Unfamiliar" not in pd.read_csv(tmp_path / "cells.csv")


def test_three_in_four_apoptotic_nuclei_are_flagged_at_one_in_twenty_familiar_ones(real_data):
    X, y, wells = measure_mitocheck(only=(*FAMILIAR, "Apoptosis"))
    familiar, apoptotic, at_five = np.mean(
        [flagged(X, y, wells, 150, n) for n in range(20)], axis=0
    )
    assert at_five >= 0.75
    assert apoptotic >= 0.7
    assert familiar < 0.07
