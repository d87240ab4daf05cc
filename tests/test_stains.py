import pytest

from napari_cellpheno import stains


@pytest.mark.parametrize("name", ["HOECHST 33342", "OrigDNA", "w1_dna2", "H2B-GFP", "Histone"])
def test_nuclear_stains_are_known(name):
    assert stains.names_stain(stains.NUCLEAR, name)


@pytest.mark.parametrize("name", ["Nucleolin", "DNAJB1", "Actin", "Brightfield", ""])
def test_other_names_are_not_nuclear(name):
    assert not stains.names_stain(stains.NUCLEAR, name)


def test_the_most_telling_names_are_chosen():
    assert stains.best_named(stains.NUCLEAR, ["H2B", "DAPI", "Actin", "DNA"]) == ["DAPI", "DNA"]
    assert stains.best_named(stains.CELL_BODY, ["Tubulin", "Actin"]) == ["Actin"]
    assert stains.best_named(stains.UNSTAINED, ["DAPI"]) == []
