import numpy as np
import pandas as pd
import pytest
from PIL import Image

from napari_cellpheno import CellphenoError
from napari_cellpheno.results.figures.saving import save_figure
from napari_cellpheno.results.figures.style import confusion_matrix


def test_a_figure_is_saved_with_its_text_as_text_and_its_data_beside_it(tmp_path):
    figure = confusion_matrix(np.array([[7, 1], [2, 9]]), ["$round$", "long"])
    for suffix in ("svg", "PDF", "png"):
        picture, data = save_figure(figure, tmp_path / f"1.5 µM.{suffix}")
    assert data.name == "1.5 µM-data.csv"
    assert pd.read_csv(data).to_numpy().tolist()[1:3] == [
        ["$round$", "long", 1],
        ["long", "$round$", 2],
    ]
    assert ">$round$</text>" in (tmp_path / "1.5 µM.svg").read_text(encoding="utf-8")
    assert b"/Type3" not in (tmp_path / "1.5 µM.PDF").read_bytes()
    with Image.open(picture) as png:
        assert round(png.info["dpi"][0]) == 300
        assert png.convert("RGBA").getpixel((0, 0)) == (255, 255, 255, 255)
    with pytest.raises(CellphenoError, match=r"End its name in \.svg"):
        save_figure(figure, tmp_path / "plot.jpg")


def test_the_data_never_replaces_an_input(project, tmp_path):
    own = tmp_path / "map-data.csv"
    own.write_text("mine", encoding="utf-8")
    project.protect(own)
    with pytest.raises(CellphenoError, match="inputs"):
        save_figure(
            confusion_matrix(np.eye(2, dtype=int), "ab"), tmp_path / "map.svg", project.export_path
        )
    assert own.read_text(encoding="utf-8") == "mine"
    assert not (tmp_path / "map.svg").exists()
