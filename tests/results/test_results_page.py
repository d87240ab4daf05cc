import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from napari_cellpheno.results.figures.composites import DisplaySettings, overlay
from napari_cellpheno.results.figures.screen import plate_heatmap
from napari_cellpheno.results.figures.style import confusion_matrix
from napari_cellpheno.results.report.html import Page
from tests.results.screens import tally_of

NAMES = ["<b>x</b>", r"$\nonsense{$", "细胞"]


def test_users_text_stays_text_in_pages_and_figures():
    page = Page(NAMES[0])
    for add in (page.heading, page.subheading, page.paragraph, page.warning):
        add(NAMES[0])
    page.table(pd.DataFrame({NAMES[0]: NAMES, "n": [1234, np.nan, 0.5]}))
    page.figures([(f'"{NAMES[0]}', confusion_matrix(np.eye(3, dtype=int), NAMES))])
    html = page.html()
    assert "<b>" not in html
    assert re.findall(r'class="number">([^<]*)</td>', html) == ["1,234", "–", "0.5"]
    drawn = ElementTree.fromstring(base64.b64decode(re.search(r'base64,([^"]*)', html)[1]))
    assert set(NAMES) <= set(drawn.itertext())


@pytest.mark.parametrize(("plates", "place"), [("P", (0, 2)), ([*"PPQ"], (1, 5))])
def test_a_heatmap_puts_each_well_in_its_place(plates, place):
    wells = tally_of([[1, 9], [0, 0], [3, 1]], plates=plates).wells()
    values = plate_heatmap(wells, "Fraction_a").axes[0].images[1].get_array()
    assert values[place] == 0.75
    assert values.count() == 2


def test_an_overlay_outlines_cells_in_their_colours():
    cells = np.pad(np.ones((4, 4), int), 2)
    display = {"DNA": DisplaySettings.plain("blue", 1, (0, 10))}
    picture = overlay({"DNA": np.full((8, 8), 10)}, display, cells, 2 * cells, ["#000", "#F00"])
    assert [picture[n, n].tolist() for n in (0, 2, 3)] == [[0, 0, 255], [255, 0, 0], [51, 0, 204]]
