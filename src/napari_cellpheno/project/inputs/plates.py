"""Bringing plates into a project: new ones, ones that have grown, and ones that have moved."""

import dataclasses
from collections.abc import Sequence
from statistics import mode

from napari_cellpheno import segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Plate
from napari_cellpheno.plates.sampling import Sample, sample_fields
from napari_cellpheno.project.inputs.fingerprints import FINGERPRINT_FIELDS, fingerprint, known_as
from napari_cellpheno.project.inputs.plate_names import start_plate
from napari_cellpheno.project.recipe import Optics, Recipe
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import PlateRecord

FIELDS_FOR_CHANNELS = 6


def add_plate(
    catalog: Catalog,
    plate: Plate,
    known: PlateRecord | None = None,
    nuclei: str | int | None = None,
) -> int:
    """Add a plate, or bring the project's record of it up to date. Returns its id.

    Unless that record is given as `known`, it is found by the plate's pixels. The first plate's
    images decide the channels to segment, except for the DNA channel if `nuclei` names it.
    """
    from napari_cellpheno.segmentation.channels import middle_of  # it loads numba

    is_first = catalog.setting("optics") is None
    samples: list[Sample] = []
    prints: dict[str, str] = {}
    for field, whole in sample_fields(
        plate, FIELDS_FOR_CHANNELS if is_first else FINGERPRINT_FIELDS
    ):
        if len(samples) < FINGERPRINT_FIELDS:
            prints |= fingerprint([(field, whole)])
        # Whole fields are let go one by one, or adding a plate would take more memory than a run.
        samples.append((field, {name: middle_of(whole.pop(name)) for name in list(whole)}))
    optics = optics_of(plate, samples)
    if is_first:
        images = [each for _, each in samples]
        dna, body = segmentation.propose_channels(images, plate.channels, *optics.stains([nuclei]))
    elif difference := optics.mismatch(catalog.optics):
        raise CellphenoError(
            f"{plate.root} has {difference}, so its cells cannot be compared with those in "
            f"{catalog.folder}. Give it a project of its own."
        )
    known = known or known_as(catalog, plate)
    if known:  # outside the transaction, which must not wait for images to be read
        catalog.image_check.set_fields(known.id, plate)
    table = catalog.plate_table
    with catalog.transaction():
        if is_first:
            recipe = Recipe(nuclei_channel=dna, cells_channel=body)
            catalog.set_setting("optics", optics.model_dump())
            catalog.set_setting("recipe", recipe.model_dump())
        plate_id = known.id if known else start_plate(catalog, plate)
        # Features are named in the order of the channels, so every plate takes the first one's.
        table.set_source(plate_id, dataclasses.replace(plate, channels=catalog.optics.channels))
        table.set_value(plate_id, "fingerprint", prints)
        if not known:
            catalog.field_table.arrange(plate_id, [(field, None) for field in plate.fields])
    return plate_id


def optics_of(plate: Plate, samples: Sequence[Sample]) -> Optics:
    """A plate's channels and scale, and the pixel types of some of its fields."""
    pixel_types = {
        channel: mode(images[channel].dtype.name for _, images in samples)
        for channel in plate.channels
    }
    return Optics(
        channels=plate.channels, pixel_size_um=plate.pixel_size_um, pixel_types=pixel_types
    )
