"""Time points in exports."""

import shutil

import pandas as pd


def test_exports_give_the_times_of_all_plates_in_one_unit(cellpheno, synthetic, tmp_path):
    first, second, third = sorted(synthetic.plate.glob("*DNA*"))[:3]
    for image, name in {first: "a/B02_0.5h", second: "a/B02_36h", third: "b/B02_day2"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(image, tmp_path / f"{name}_DNA.tif")
    project, cells = tmp_path / "project", tmp_path / "cells.csv"
    cellpheno("run", tmp_path / "a", tmp_path / "b", "-o", project, "--families", "shape")
    cellpheno("export", project, "--cells", cells)
    columns = ["Metadata_Field", "Metadata_Time", "Metadata_TimeUnit"]
    assert pd.read_csv(cells)[columns].drop_duplicates().to_numpy().tolist() == [
        ["B02_s1_0.5h", 0.5, "h"],
        ["B02_s1_36h", 36, "h"],
        ["B02_s1_2d", 48, "h"],
    ]
