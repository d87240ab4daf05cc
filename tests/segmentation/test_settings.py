import pytest

from napari_cellpheno.segmentation import (
    CellSettings,
    NucleiSettings,
    segment_cells,
    segment_nuclei,
)
from tests.features.tools import assert_keywords_match


def test_keywords_match_the_declared_settings():
    assert_keywords_match(segment_nuclei, NucleiSettings, besides={"spacing"})
    assert_keywords_match(
        segment_cells, CellSettings, besides={"spacing", "membrane", "diameter", "splitting"}
    )
    with pytest.raises(TypeError, match="size"):
        segment_nuclei([[0]], size=3)


def test_titles_are_the_standard_terms_and_keys_are_the_stored_ones():
    titles = {s.name: s.title for s in NucleiSettings.declared() + CellSettings.declared()}
    assert (titles["polarity"], titles["reach"]) == ("Polarity", "Maximum distance")
