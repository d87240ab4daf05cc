"""The whole job on public data."""

import pandas as pd

from tests.widgets.user import User


def test_bbbc013_separates_the_controls_it_never_saw_and_opens_in_napari(
    cellpheno, real_data, tmp_path, qtbot
):
    roles = pd.read_csv(real_data / "plate-maps" / "bbbc013.csv")
    roles["well"] = roles.row_name + roles.column_name.astype(str).str.zfill(2)
    controls = roles[roles.role.str.endswith("control")].assign(
        phenotype=lambda t: t.role.map({"positive_control": "nuclear", "negative_control": "cyto"})
    )
    training = controls.row_name.isin(list("ABEF"))
    controls.loc[training, ["well", "phenotype"]].to_csv(tmp_path / "labels.csv", index=False)

    project = tmp_path / "screen"
    options = "--nuclei", 2, "--cells", 1, "--plate-map", real_data / "plate-maps" / "bbbc013.csv"
    cellpheno("run", real_data / "plates" / "bbbc013", "-o", project, *options)
    readout = "--readout", "Mean_Cells_Compartments_MeanContrast_Channel1"
    quality, doses = tmp_path / "quality.csv", tmp_path / "doses.csv"
    cellpheno("export", project, *readout, "--quality", quality, "--doses", doses)
    z_primes = pd.read_csv(quality).set_index("PositiveControl")["ZPrime"]
    assert (z_primes[["Wortmannin", "LY294002"]] >= 0.8).all()
    ec50 = pd.read_csv(doses).set_index("Treatment")["EC50"]
    assert 5 < ec50["Wortmannin"] < 15
    assert 2000 < ec50["LY294002"] < 6000

    cellpheno("label", project, tmp_path / "labels.csv")
    cellpheno("train", project, "--final")
    cellpheno("classify", project)
    cellpheno("export", project, "--cells", tmp_path / "cells.csv")

    cells = pd.read_csv(tmp_path / "cells.csv")
    nuclear = (cells.Phenotype == "nuclear").groupby(cells.Metadata_Well).mean()
    assert len(nuclear) == 96
    held_out = controls[~training]
    by_role = nuclear[held_out.well].groupby(held_out.phenotype.to_numpy())
    assert 1 - 3 * by_role.std().sum() / by_role.mean().diff().iloc[-1] >= 0.93

    user = User()
    try:
        user.open(project)
        user.plate.navigator.heatmap.well_clicked.emit("C12")
        user.wait()
        assert user.learning.overlay.model.final
        in_window = user.learning.overlay.posteriors.max(axis=1)
        assert (in_window == cells.Confidence[cells.Metadata_Well == "C12"].astype("float32")).all()
    finally:
        user.close()
