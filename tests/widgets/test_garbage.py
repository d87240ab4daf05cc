import gc
from types import SimpleNamespace

import numpy as np
from napari.components import ViewerModel

from napari_cellpheno.widgets.canvas.garbage import ShortCollections
from napari_cellpheno.widgets.state.live_model import Learning
from napari_cellpheno.widgets.state.session import Session


def test_whatever_was_frozen_is_thawed_when_it_may_have_become_garbage(qapp):
    gc.unfreeze()
    viewer, learning = ViewerModel(), Learning(Session())
    session = Session()
    earlier = viewer.add_image(np.zeros((4, 4)))
    collections = ShortCollections(viewer, session, learning)
    viewer.layers.remove(viewer.add_image(np.ones((4, 4))))
    assert gc.get_freeze_count() > 0
    learning.model_state = SimpleNamespace()
    for release in (lambda: viewer.layers.remove(earlier), session.project_changed.emit):
        assert gc.get_freeze_count() > 0
        release()
        assert gc.get_freeze_count() == 0
        learning.models_changed.emit()
    assert gc.get_freeze_count() > 0
    collections.close()
    assert gc.get_freeze_count() == 0
