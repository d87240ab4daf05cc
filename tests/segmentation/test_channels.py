import numpy as np

from napari_cellpheno.segmentation import propose_channels


def test_a_colour_smear_is_read_from_green_and_has_no_body():
    y, x = np.mgrid[:240, :240]
    cells = np.hypot(y % 60 - 30, x % 60 - 30) < 17
    noise = np.random.default_rng(0).normal(190, 2, cells.shape)
    smear = {"Red": noise - 10 * cells, "Green": noise - 60 * cells, "Blue": noise - 40 * cells}
    assert propose_channels([smear], list(smear)) == ("Green", None)
