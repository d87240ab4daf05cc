"""What a project's unnamed TIFF pages are: said once, remembered, and changed in place."""

import dataclasses
from collections.abc import Sequence

from napari_cellpheno import segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Plate
from napari_cellpheno.plates.axes import with_axes
from napari_cellpheno.plates.sampling import sample_fields
from napari_cellpheno.project.inputs.fingerprints import FINGERPRINT_FIELDS, fingerprint
from napari_cellpheno.project.inputs.plates import FIELDS_FOR_CHANNELS, optics_of
from napari_cellpheno.project.storage.catalog import Catalog


def as_remembered(catalog: Catalog, plate: Plate) -> Plate:
    """The plate with the axes that it has in the project or, if it is new, those of the last."""
    known = list(catalog.plate_table.sources().values())
    alike = [each for each in known if each.root == plate.root] or [e for e in known if e.axes]
    return with_axes(plate, alike[-1].axes) if alike and alike[-1].axes else plate


def with_agreed_axes(catalog: Catalog, plate: Plate) -> Plate:
    """The plate with the project's axes; or, if it has its own, the project takes those."""
    if not plate.axes:
        return as_remembered(catalog, plate)
    sources = catalog.plate_table.sources()
    outdated = [i for i, e in sources.items() if e.root == plate.root and e.axes != plate.axes]
    if outdated:
        keeps_channels = set(plate.channels) == set(catalog.optics.channels)
        set_axes(catalog, plate.axes, outdated if keeps_channels else ())
    return plate


def set_axes(catalog: Catalog, axes: str, plate_ids: Sequence[int] = ()) -> None:
    """Read the unnamed pages of those plates, or of all, as `axes`."""
    table = catalog.plate_table
    plate_ids = plate_ids or table.ids(removed=False)
    plates = {i: with_axes(catalog.whole_plate(i), axes) for i in plate_ids}
    if not any(plate.axes for plate in plates.values()):
        raise CellphenoError(
            f"The images of {catalog.folder} say what their pages are, or have only one each, "
            "so there are no axes to set."
        )
    first, *others = plates.values()
    samples = list(sample_fields(first, FIELDS_FOR_CHANNELS))
    for plate in (each for each in others if set(each.channels) != set(first.channels)):
        raise CellphenoError(
            f"With the axes {axes}, {plate.name} has the channels {', '.join(plate.channels)} and "
            f"{first.name} has {', '.join(first.channels)}. Give each a project of its own."
        )
    recipe, optics = catalog.recipe, catalog.optics
    if set(first.channels) != set(optics.channels):
        # Removed plates can be restored, so they must have the project's channels too.
        plates |= {i: with_axes(catalog.whole_plate(i), axes) for i in table.ids(removed=True)}
        optics = optics_of(first, samples)
        dna, body = segmentation.propose_channels([images for _, images in samples], first.channels)
        recipe = recipe.changed(nuclei_channel=dna, cells_channel=body)
    prints = {}
    for plate_id, plate in plates.items():  # no transaction waits for images to be read
        prints[plate_id] = fingerprint(sample_fields(plate, FINGERPRINT_FIELDS))
        catalog.image_check.check(plate_id)  # notes the pixels that labels can return to
        catalog.image_check.set_fields(plate_id, plate)
    with catalog.transaction():
        catalog.set_setting("optics", optics.model_dump())
        catalog.set_recipe(recipe)
        for plate_id, plate in plates.items():
            table.set_source(plate_id, dataclasses.replace(plate, channels=optics.channels))
            if prints[plate_id] != table.value(plate_id, "fingerprint"):
                table.set_value(plate_id, "fingerprint", prints[plate_id])
                table.set_value(plate_id, "calibration", {})  # it was estimated from other pixels
