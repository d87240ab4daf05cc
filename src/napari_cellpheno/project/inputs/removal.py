"""Taking a plate out of a project, and putting it back.

Nothing is deleted: a setting marks the plate, and the catalog passes over it. Its labels, the
audit and the history therefore keep all that they refer to.
"""

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.inputs.fingerprints import has_other_pixels
from napari_cellpheno.project.storage.catalog import REMOVED, Catalog
from napari_cellpheno.project.storage.records import PlateRecord

_WORK = {
    "label": "labels JOIN fields ON fields.id = field_id WHERE phenotype_id IS NOT NULL",
    "audit answer": "audit JOIN fields ON fields.id = field_id WHERE state != 'waiting'",
    "corrected field": "fields WHERE corrected IS NOT NULL",
}


def work_on(catalog: Catalog, plate: PlateRecord) -> str:
    """What the user has put into a plate, such as "120 labels, 1 corrected field"; or nothing."""
    found = []
    for kind, rows in _WORK.items():
        [(count,)] = catalog.store.rows(f"SELECT COUNT(*) FROM {rows} AND plate_id = ?", [plate.id])
        if count:
            found.append(f"{count:,} {kind}{'s' * (count > 1)}")
    return ", ".join(found)


def remove_plate(catalog: Catalog, name: str, force: bool) -> None:
    with catalog.store.transaction():
        plate = catalog.plate_named(name)
        if len(catalog.plates()) == 1:
            raise CellphenoError(
                f"{plate.name} is the only plate of {catalog.store.folder}. "
                "Add another first, or start a new project."
            )
        if (work := work_on(catalog, plate)) and not force:
            raise CellphenoError(
                f"{plate.name} has {work}, which would be set aside until it is restored. "
                "To remove it all the same, add --force (in Python, force=True)."
            )
        catalog.store.set_setting(f"{REMOVED}{plate.id}", True)


def restore_plate(catalog: Catalog, name: str) -> None:
    plate = catalog.plate_named(name, removed=True)
    if has_other_pixels(catalog, plate, catalog.whole_plate(plate.id)):
        raise CellphenoError(
            f"{plate.source.root} now holds other images than those of {plate.name}. "
            "Add its own images from where they are now, then restore it."
        )
    with catalog.store.transaction() as database:
        database.execute("DELETE FROM settings WHERE name = ?", [f"{REMOVED}{plate.id}"])
