import gc

import numpy as np
from napari.components import ViewerModel

from napari_cellpheno.widgets.state.garbage import short_collections


def test_everything_is_collected_again_after_closing_or_once_an_earlier_layer_is_deleted():
    gc.unfreeze()
    viewer = ViewerModel()
    earlier = viewer.add_image(np.zeros((4, 4)))
    with short_collections(viewer):
        viewer.layers.remove(viewer.add_image(np.ones((4, 4))))
        assert gc.get_freeze_count() > 0
        viewer.layers.remove(earlier)
        assert gc.get_freeze_count() == 0
    with short_collections(viewer):
        assert gc.get_freeze_count() > 0
    assert gc.get_freeze_count() == 0
