"""What a project's unnamed TIFF pages are, as it remembers."""

from napari_cellpheno.plates import Plate
from napari_cellpheno.plates.axes import with_axes
from napari_cellpheno.project.storage.catalog import Catalog


def as_remembered(catalog: Catalog, plate: Plate) -> Plate:
    """The plate with the axes that it has in the project or, if it is new, those of the last."""
    known = list(catalog.plate_table.sources().values())
    alike = [each for each in known if each.root == plate.root] or [e for e in known if e.axes]
    return with_axes(plate, alike[-1].axes) if alike and alike[-1].axes else plate
