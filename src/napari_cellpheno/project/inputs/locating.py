"""Finding a project's images again after they have moved."""

from dataclasses import replace
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Plate
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.inputs.fingerprints import has_other_pixels
from napari_cellpheno.project.inputs.plates import add_plate
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import PlateRecord
from napari_cellpheno.wording import first_few


def missing_plates(catalog: Catalog) -> list[PlateRecord]:
    """The plates none of whose images are where they were."""
    return [plate for plate in catalog.plates() if not _is_there(catalog.whole_plate(plate.id))]


def _is_there(plate: Plate) -> bool:
    files = (file for field in plate.fields for file in plate.files(field))
    return plate.root.exists() and (not plate.channels or any(file.exists() for file in files))


def locate(catalog: Catalog, folder: Path, progress: Progress) -> list[PlateRecord]:
    """Follow the missing plates whose own images are in a folder, and return them."""
    missing = missing_plates(catalog)
    if not missing:
        raise CellphenoError(f"The images of {catalog.folder} are all in place.")
    found = []
    for known in reported(missing, "Looking for the images", progress):
        plate = catalog.whole_plate(known.id)
        old = plate.root.parts[1:]
        # The user may point at the plate's folder, at any above it, or at one that holds it anew.
        roots = [folder.joinpath(*old[start:]) for start in range(len(old), -1, -1)]
        for root in dict.fromkeys([*roots, *sorted(folder.glob("*/"))]):
            moved = replace(plate, root=root)
            if root.is_dir() and _is_there(moved) and not has_other_pixels(catalog, known, moved):
                found.append(catalog.plate(add_plate(catalog, moved, known)))
                break
    if not found:
        names = first_few([plate.name for plate in missing])
        raise CellphenoError(
            f"{folder} does not hold the images of {names}. Choose the folder that was "
            f"{missing[0].source.root}, or the one above it."
        )
    return found
