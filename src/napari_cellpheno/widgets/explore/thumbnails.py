"""Small pictures of a few cells."""

from collections.abc import Callable, Sequence

import numpy as np
from qtpy.QtGui import QImage

from napari_cellpheno.project import Place
from napari_cellpheno.project.outputs.pictures.crops import crop_cells
from napari_cellpheno.results.figures.composites import thumbnail
from napari_cellpheno.widgets.workbench import Workbench


def strip_maker(bench: Workbench, side: int) -> Callable[[Sequence[Place]], QImage]:
    """A function that draws cells side by side as the viewer shows them, on any thread.

    A cell whose images cannot be read stays black.
    """
    assert bench.session.project
    catalog = bench.session.project.catalog
    display = {name: each.display_settings() for name, each in bench.canvas.channels.items()}

    def strip(places: Sequence[Place]) -> QImage:
        pixels = np.zeros((side, len(places), side, 3), np.uint8)
        for crops in crop_cells(catalog, places, problems=[]):
            for crop in crops:
                pixels[:, places.index(crop.place)] = thumbnail(
                    crop.images, crop.inside, display, side
                )
        width = side * len(places)
        return QImage(pixels.tobytes(), width, side, 3 * width, QImage.Format.Format_RGB888).copy()

    return strip
