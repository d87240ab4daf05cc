import gc
import weakref

import numpy as np
from napari.components import ViewerModel

from napari_cellpheno.widgets.state.garbage import short_collections


def test_a_layer_from_before_is_still_freed_when_it_is_deleted():
    gc.unfreeze()
    viewer = ViewerModel()
    pixels = weakref.ref(viewer.add_image(np.zeros((4, 4))).data)
    with short_collections(viewer):
        assert gc.get_freeze_count() > 0
        viewer.layers.pop()
        gc.collect()
        assert pixels() is None
    with short_collections(viewer):
        assert gc.get_freeze_count() > 0
    assert gc.get_freeze_count() == 0
