"""Taking a plate out of a project, and putting it back.

Nothing is deleted: the plate is marked, and the catalog passes over it. Its labels, the
audit and the history therefore keep all that they refer to.
"""

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.inputs.fingerprints import has_other_pixels
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import PlateRecord
from napari_cellpheno.wording import counted


def work_on(catalog: Catalog, plate: PlateRecord) -> str:
    """What the user has put into a plate, such as "120 labels, 1 corrected field"; or nothing."""
    counts = catalog.label_tables.work_on(plate.id)
    return ", ".join(counted(count, kind) for kind, count in counts.items() if count)


def remove_plate(catalog: Catalog, name: str, force: bool) -> None:
    """Leave a plate out. Without `force`, one that has the user's work on it is refused."""
    plate = catalog.plate_named(name)
    with catalog.history.choosing(f"Remove the plate {name}", "plates", plate.id):
        if len(catalog.plates()) == 1:
            raise CellphenoError(
                f"{plate.name} is the only plate of {catalog.folder}. "
                "Add another first, or start a new project."
            )
        if (work := work_on(catalog, plate)) and not force:
            raise CellphenoError(
                f"{plate.name} has {work}, which would be set aside until it is restored. "
                "To remove it all the same, add --force (in Python, force=True)."
            )
        catalog.plate_table.set_removed(plate.id, True)


def restore_plate(catalog: Catalog, name: str) -> None:
    """Bring a removed plate back, unless its folder now holds other images."""
    plate = catalog.plate_named(name, removed=True)
    if has_other_pixels(catalog, plate, catalog.whole_plate(plate.id)):
        raise CellphenoError(
            f"{plate.source.root} now holds other images than those of {plate.name}. "
            "Add its own images from where they are now, then restore it."
        )
    with catalog.history.choosing(f"Restore the plate {name}", "plates", plate.id):
        catalog.plate_table.set_removed(plate.id, False)
