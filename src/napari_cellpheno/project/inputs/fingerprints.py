"""Telling whether a plate on disk is one that a project knows.

Labels must never land on other images, so this goes by the pixels of a few fields, not by names.
"""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Plate
from napari_cellpheno.plates.sampling import Sample
from napari_cellpheno.project.digests import digest_arrays
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import PlateRecord

FINGERPRINT_FIELDS = 3


class OtherImages(CellphenoError):
    """A labelled plate's folder now holds another experiment under the same names."""


def fingerprint(samples: Iterable[Sample]) -> dict[str, str]:
    """The digest of each sampled field's pixels, by the field's name."""
    return {field.name: digest_arrays(images) for field, images in samples}


def known_as(catalog: Catalog, plate: Plate) -> PlateRecord | None:
    """The project's record of a plate, if it has one.

    A removed plate has no claim on its folder: other images there are another plate.
    """
    removed = (k for k in catalog.plates(removed=True) if not has_other_pixels(catalog, k, plate))
    known = chain(catalog.plates(), removed)
    return next((each for each in known if _is_same(catalog, each, plate)), None)


def has_other_pixels(catalog: Catalog, known: PlateRecord, plate: Plate) -> bool:
    """Whether `plate` has fields that were fingerprinted for `known`, all with other pixels."""
    agreement = _agreement(catalog, known, plate)
    return bool(agreement) and not any(agreement)


def _is_same(catalog: Catalog, known: PlateRecord, plate: Plate) -> bool:
    if known.source.root != plate.root:
        is_another = known.source.root.exists() and known.name != plate.name and not known.removed
        return not is_another and any(_agreement(catalog, known, plate))
    # One folder can hold several plates, and a plate can go by another name under a pattern.
    files = {file for field in catalog.whole_plate(known.id).fields for file in plate.files(field)}
    if not any(file in files for field in plate.fields for file in plate.files(field)):
        was_renamed = not any(file.exists() for file in files)
        return was_renamed and any(_agreement(catalog, known, plate))
    agreement = _agreement(catalog, known, plate)
    is_labelled = any(field.plate_id == known.id for field in catalog.labelled_fields())
    if is_labelled and len(agreement) > 1 and not any(agreement):
        raise OtherImages(
            f"{plate.root} holds other images than those that were labelled in "
            f"{catalog.folder}. Give them a project of their own. If they show the same "
            "cells, export the labels from this project and import them there."
        )
    return True


def _agreement(catalog: Catalog, known: PlateRecord, plate: Plate) -> list[bool]:
    """For each fingerprinted field that `plate` has, whether its pixels are the same."""
    digests = catalog.plate_table.value(known.id, "fingerprint")
    agreement = []
    for field in (field for field in plate.fields if field.name in digests):
        with suppress(CellphenoError):
            agreement.append(digest_arrays(plate.read_field(field)) == digests[field.name])
    return agreement
