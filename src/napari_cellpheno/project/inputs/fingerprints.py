"""Telling whether a plate on disk is one that a project knows.

Labels must never land on other images, so this goes by the pixels of a few fields, not by names.
"""

import posixpath
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Field, Plate
from napari_cellpheno.plates.sampling import Sample, sample_fields
from napari_cellpheno.project.digests import digest_arrays
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import PlateRecord

FINGERPRINT_FIELDS = 3
_FIELDS_FOR_RENAMING = 12


class OtherImages(CellphenoError):
    """A labelled plate's folder now holds another experiment under the same names."""


def fingerprint(samples: Iterable[Sample]) -> dict[str, str]:
    """The digest of each sampled field's pixels, by the field's name."""
    return {field.name: digest_arrays(images) for field, images in samples}


def known_as(catalog: Catalog, plate: Plate) -> PlateRecord | None:
    """The project's record of a plate, if it has one.

    A removed plate has no claim on its folder: other images there are another plate.
    """
    table = catalog.plate_table
    digests = _FieldDigests(plate)
    removed = set(table.ids(removed=True))
    for plate_id, known in table.sources().items():
        is_namesake = known.name.rpartition("/")[2] == plate.name
        has_moved = not known.root.exists()
        could_be = known.root == plate.root or is_namesake or has_moved or plate_id in removed
        if could_be and _is_same(catalog, plate_id, plate, digests):
            _refuse_shared_images(catalog, plate, {*removed, plate_id})
            return catalog.plate(plate_id)
    _refuse_shared_images(catalog, plate, removed)
    return None


def _refuse_shared_images(catalog: Catalog, plate: Plate, ignored: Container[int]) -> None:
    for known in plates_within(catalog, plate, ignored):
        raise CellphenoError(
            f"{plate.root} holds images that {catalog.folder} already has as the plate "
            f"{known.name}, and their cells would be counted twice. To go on as before, name the "
            "project alone. To read them anew, make another project, and import your labels there."
        )


def plates_within(catalog: Catalog, plate: Plate, ignored: Container[int]) -> Iterator[PlateRecord]:
    """The project's plates whose first field a plate holds, as when files are grouped anew."""
    nested = {
        plate_id: known
        for plate_id, known in catalog.plate_table.sources().items()
        if plate_id not in ignored and are_nested(known.root, plate.root)
    }
    own = _images_of(plate, plate.fields) if nested else set()
    for plate_id, known in nested.items():
        first = [catalog.field_table.source(each.id) for each in catalog.fields(plate_id)[:1]]
        if (images := _images_of(known, first)) and images <= own:
            yield catalog.plate(plate_id)


def are_nested(first: Path, second: Path) -> bool:
    """Whether two folders are the same, or one lies within the other."""
    return all(one == other for one, other in zip(first.parts, second.parts, strict=False))


def _images_of(plate: Plate, fields: Iterable[Field]) -> set[tuple[object, ...]]:
    """Where the images of some fields lie: the file, and the place within it."""
    folder = plate.root.as_posix()
    return {
        (posixpath.normpath(f"{folder}/{file}"), source.series, source.frame, source.pages)
        for field in fields
        for source in field.sources
        for file in source.files[:1]
    }


class _FieldDigests:
    """The digests of a plate's fields, each read once however many plates it is compared with."""

    def __init__(self, plate: Plate) -> None:
        self._plate = plate
        self._fields = {field.name: field for field in plate.fields}
        self._known: dict[str, str | None] = {}

    def agreement(self, fingerprint: Mapping[str, str]) -> list[bool]:
        """For each fingerprinted field that the plate has, whether its pixels are the same."""
        found = {name: self._of(name) for name in fingerprint if name in self._fields}
        return [pixels == fingerprint[name] for name, pixels in found.items() if pixels]

    def _of(self, name: str) -> str | None:
        if name not in self._known:
            self._known[name] = None
            with suppress(CellphenoError):
                self._known[name] = digest_arrays(self._plate.read_field(self._fields[name]))
        return self._known[name]


def has_other_pixels(catalog: Catalog, known: PlateRecord, plate: Plate) -> bool:
    """Whether `plate` has fields that were fingerprinted for `known`, all with other pixels."""
    agreement = _FieldDigests(plate).agreement(catalog.plate_table.value(known.id, "fingerprint"))
    return bool(agreement) and not any(agreement)


def _is_same(catalog: Catalog, plate_id: int, plate: Plate, digests: _FieldDigests) -> bool:
    table = catalog.plate_table
    known, is_removed = table.source(plate_id), table.is_removed(plate_id)
    is_here = known.root == plate.root
    agreement = digests.agreement(table.value(plate_id, "fingerprint"))
    if not is_here or (is_removed and agreement):
        return any(agreement)
    # One folder or file can hold several plates, and a pattern can give a plate another name.
    stored = set(_series_of(catalog.field_table.sources(plate_id)))
    if stored.isdisjoint(_series_of(plate.fields)):
        was_renamed = not any((plate.root / file).exists() for file, _ in stored)
        return was_renamed and (any(agreement) or _has_pixels_of(catalog, plate_id, plate))
    is_labelled = any(field.plate_id == plate_id for field in catalog.labelled_fields())
    is_other = is_labelled and len(agreement) > 1 and not any(agreement)
    if is_other and not _has_pixels_of(catalog, plate_id, plate):
        raise OtherImages(
            f"{plate.root} holds other images than those that were labelled in "
            f"{catalog.folder}. Give them a project of their own. If they show the same "
            "cells, export the labels from this project, delete their image column, and import "
            "them there."
        )
    return True


def _series_of(fields: Iterable[Field]) -> Iterator[tuple[str, int]]:
    return (
        (file, each.series) for field in fields for each in field.sources for file in each.files
    )


def _has_pixels_of(catalog: Catalog, plate_id: int, plate: Plate) -> bool:
    """Whether some of a plate's fields are a known plate's, under whatever names."""
    known = {row.record.pixels for row in catalog.field_table.stored(plate_id)}
    known |= {*catalog.plate_table.value(plate_id, "fingerprint").values()}
    for _, images in sample_fields(plate, _FIELDS_FOR_RENAMING):
        is_blank = all(image.min() == image.max() for image in images.values())
        if not is_blank and digest_arrays(images) in known:
            return True
    return False
