import numpy as np
import pytest
from scipy import ndimage

from benchmarks.outlined import HELD_OUT, field_paths
from scripts.training.nuclei_fields import SHARES, training_field
from scripts.training.outlined import Outlined
from tests.segmentation.fields import field


def test_training_fields_show_nuclei_where_their_outlines_are():
    image, truth = field(20, 40)
    sets = {name: [Outlined(np.float32(image / 1000 - 2), truth, 20)] for name in SHARES}
    sets["drawn"] *= 30
    rng, agreement = np.random.default_rng(0), []
    for _ in range(15):
        image, truth, cover = training_field(rng, sets)
        if truth.max() > 0:
            known = ndimage.minimum_filter(truth, 3) >= 0
            agreement.append(np.corrcoef(image[known], cover[known])[0, 1])
    assert np.median(agreement) > 0.8


@pytest.mark.parametrize("name", HELD_OUT)
def test_no_scored_field_is_learnt_from(real_data, name):
    learnt, scored = (field_paths(real_data, name, held_out=side) for side in (False, True))
    assert learnt
    assert not {path.name for path in learnt} & {path.name for path in scored}
