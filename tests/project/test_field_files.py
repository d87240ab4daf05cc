"""The files that hold one field's masks."""

import numpy as np
import pytest

from napari_cellpheno.project.storage.field_files import read_masks, write_masks


@pytest.mark.parametrize("shape", [(5, 1), (1, 5), (1, 1), (4, 3), (3, 5, 1), (1, 4, 4), (3, 4, 3)])
@pytest.mark.parametrize("kinds", [["Cells"], ["Nuclei", "Cells", "Foci µ"]])
def test_masks_of_any_shape_read_back(tmp_path, shape, kinds):
    rng = np.random.default_rng(0)
    masks = {kind: rng.integers(70_000, size=shape, dtype=np.int32) for kind in kinds}
    write_masks(tmp_path / "masks.tif", masks)
    np.testing.assert_equal(read_masks(tmp_path / "masks.tif"), masks)
    last = kinds[-1]
    np.testing.assert_equal(read_masks(tmp_path / "masks.tif", only=last), {last: masks[last]})
