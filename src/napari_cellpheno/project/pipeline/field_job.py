"""The work on one field, from its images to its files. It never touches the database."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno import segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features import FeatureSettings
from napari_cellpheno.files import WriteError
from napari_cellpheno.plates import Field, Plate
from napari_cellpheno.project.digests import (
    digest,
    digest_arrays,
    digest_file_changes,
    digest_files,
)
from napari_cellpheno.project.pipeline.calibration import Calibration
from napari_cellpheno.project.pipeline.measuring import Images, Measured, measure, remeasure
from napari_cellpheno.project.pipeline.objects import ObjectFinder, with_objects, without_objects
from napari_cellpheno.project.pipeline.seed_points import mask_from_points
from napari_cellpheno.project.pipeline.segmenters import segmenter_of
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.field_files import (
    Cells,
    Mask,
    Masks,
    narrowed,
    projected,
    read_masks,
    read_settings,
    write_masks,
)
from napari_cellpheno.project.storage.folder import FieldFile, field_path
from napari_cellpheno.project.storage.object_files import StoredObjects, read_objects, write_objects
from napari_cellpheno.project.storage.records import (
    NO_IMAGES,
    FieldRecord,
    ImageDigests,
    Outcome,
    masks_digest,
)
from napari_cellpheno.segmentation.quality import saturated_fraction
from napari_cellpheno.segmentation.registry import grow_cells


class OutdatedOutlines(CellphenoError):
    """Fields need outlines, and the project's others are from an earlier release's segmenter."""

    @classmethod
    def of(cls, fields: str) -> Self:
        return cls(
            f"{fields} would be outlined by this release, and the rest of the project was outlined "
            "by an earlier one, so their cells could not be compared. Outline every field again "
            "(--outline-again; in Python, outline_again=True): labels and corrections are kept."
        )


@dataclass(frozen=True)
class FieldJob:
    """All that a worker needs to measure one field. `recipe` is calibrated for its plate."""

    folder: Path
    record: FieldRecord
    plate: Plate
    field: Field
    recipe: Recipe
    calibration: Calibration
    pixel_types: Mapping[str, str]

    def run(self) -> Outcome:
        """Segment and measure the field. Its errors are its outcome, and spare other fields."""
        try:
            return self._run()
        except WriteError:
            raise
        except CellphenoError as error:
            return Outcome(error=str(error))
        except Exception as error:  # noqa: BLE001
            file = self.plate.files(self.field)[0]
            return Outcome(error=f"Cannot analyse {file} ({error!r}). Check that it opens.")

    def read(self) -> dict[str, NDArray[Any]]:
        """The field's images, by channel."""
        images = self.plate.read_field(self.field, stack=self.recipe.stack.whole_stacks)
        for source in self.field.sources:
            found = images.get(source.channel)
            usual = self.pixel_types.get(source.channel)
            if found is not None and found.dtype.name != usual:
                raise CellphenoError(
                    f"{self.plate.root / source.files[0]} has {found.dtype.name} pixels where the "
                    f"project has {usual}, so it cannot be compared. Save it as {usual}."
                )
        return images

    def cells(self) -> Cells | None:
        """The field's cells, with nothing stored; None if it cannot be measured."""
        try:
            images = self.read()
            return self._measure(images, self.segment(images))
        except CellphenoError:
            return None

    def _run(self) -> Outcome:
        paths = self.plate.files(self.field)
        files, changes = digest_files(paths), digest_file_changes(paths)
        images = self.read()
        as_measured = pixels = digest_arrays(images)
        if self.recipe.stack.whole_stacks:
            pixels = digest_arrays(self.plate.read_field(self.field))
        quality = self._quality(images)  # before there are masks to hold in memory too
        of_masks = masks_digest(self.record, as_measured, self.recipe)
        finder = self.finder(images)
        kinds = {kind.name: finder.made_from(kind) for kind in self.recipe.subcellular}
        of_features = self._own_digest(of_masks) + (f"-{digest(kinds)}" if kinds else "")
        results = [self._path("masks", of_masks), self._path("features", of_features)]
        results += [self._path("objects", of_features)] if kinds else []
        masks = cells = None
        with suppress(CellphenoError):  # what is missing or damaged is made again
            if results[0].exists():
                masks = read_masks(results[0])
            if masks and results[1].exists() and (not kinds or read_objects(results[2])):
                cells = Cells.read(results[1], verify=True)
        if masks is None:
            masks = self.segment(images, finder)
            write_masks(results[0], masks)
        if cells is None:
            is_unchanged = of_masks == self.record.masks or self._had(masks, pixels)
            measured, earlier = self._earlier() if is_unchanged else (None, {})
            objects = finder.all_kinds(masks, earlier)
            masks = narrowed(masks)  # measuring is when a worker holds most in memory
            cells = self._measure(images, masks, measured)
            if kinds:
                own = len(cells.columns)
                cells = with_objects(cells, objects, self.recipe, list(images))
                write_objects(results[2], objects, cells.columns[own:])
            cells.write(results[1], self.recipe.features.model_dump())
        return Outcome(
            ImageDigests(files, changes, pixels),
            masks=of_masks,
            features=of_features,
            cells=len(cells),
            quality=quality,
            result_files=digest_files(results),
        )

    def _quality(self, images: Images) -> str | None:
        """The focus of the outlined channel and the most saturation in any, as JSON."""
        if self.plate.layout == NO_IMAGES:
            return None
        focus = segmentation.field_quality(projected(images[self.recipe.outlined_channel])).focus
        return json.dumps([focus, max(map(saturated_fraction, images.values()))])

    def finder(self, images: Images) -> ObjectFinder:
        """What finds the objects within the field's cells."""
        spacing = self.recipe.segmentation_options(self.plate).spacing
        return ObjectFinder(self.folder, self.record, self.recipe, images, spacing)

    def _path(self, kind: FieldFile, made_from: str | None) -> Path:
        return field_path(self.folder, kind, self.record.id, made_from)

    def _own_digest(self, of_masks: str | None, settings: FeatureSettings | None = None) -> str:
        """That of the cells' own features. With objects, theirs follows it in the files' names."""
        recipe = self.recipe.model_copy(update={"features": settings or self.recipe.features})
        return digest(of_masks, recipe.for_features(), self.calibration.digest)

    def _had(self, masks: Masks, pixels: str) -> bool:
        """Whether the field was last measured with these very masks, though they were made anew."""
        record = self.record
        if self.recipe.stack.whole_stacks or self.recipe.table or record.pixels != pixels:
            return False
        with suppress(CellphenoError):
            if self._path("masks", record.masks).exists():
                before = read_masks(self._path("masks", record.masks))
                return digest_arrays(before) == digest_arrays(masks)
        return False

    def _earlier(self) -> tuple[Measured | None, dict[str, StoredObjects]]:
        """The same cells' own features and objects, if at most the features' settings changed."""
        made_from = self.record.features or ""
        own, _, of_objects = made_from.partition("-")
        path = self._path("features", made_from)
        with suppress(CellphenoError):
            stored = read_settings(path) if made_from else None
            settings = FeatureSettings.checked(**stored) if stored else self.recipe.features
            if own == self._own_digest(self.record.masks, settings):
                cells = Cells.read(path, verify=True)
                if not of_objects:
                    return Measured(cells, settings), {}
                objects, added = read_objects(self._path("objects", made_from))
                return Measured(without_objects(cells, added), settings), objects
        return None, {}

    def _measure(self, images: Images, masks: Masks, earlier: Measured | None = None) -> Cells:
        if earlier and earlier.settings == self.recipe.features:
            return earlier.cells
        if self.recipe.table:
            cells = self._imported_cells()
            on_border = np.isin(cells.numbers, segmentation.touching_border(masks["Cells"]))
            cells = replace(cells, on_border=on_border)
        else:
            given = images, masks, self.recipe, self.recipe.stack.spacing(self.plate)
            if earlier and not self.calibration.controls:  # stored values would be normalised
                return remeasure(earlier, *given, self.calibration)
            cells = measure(*given, self.calibration)
        return replace(cells, values=self.calibration.normalised(cells.values))

    def segment(self, images: Images, finder: ObjectFinder | None = None) -> dict[str, Mask]:
        """The field's masks. Those that the user imported or corrected come first."""
        options = self.recipe.segmentation_options(self.plate)
        masks = self._user_masks(images)
        if not masks and self.recipe.table and self.plate.layout == NO_IMAGES:
            masks = {"Cells": np.zeros(images[self.recipe.outlined_channel].shape, np.int32)}
        if not masks:
            if self.recipe.is_outdated:
                raise OutdatedOutlines.of(str(self.record))
            masks = dict(segmenter_of(self.recipe, self.folder).segment(images, options))
            if self.recipe.has_micronuclei:
                masks = (finder or self.finder(images)).without_micronuclei(masks)
        several = self.recipe.cells.several_nuclei
        is_grown = "Cells" not in masks
        if is_grown:
            masks["Cells"] = grow_cells(images, masks["Nuclei"], options)
        if "Nuclei" in masks and (several or not is_grown):
            masks["Nuclei"] = segmentation.match_nuclei(
                masks["Cells"], masks["Nuclei"], keep_apart=several
            )
        if self.recipe.table:
            return {"Cells": mask_from_points(masks["Cells"], self._imported_cells())}
        if "Nuclei" not in self.recipe.objects:
            return {"Cells": masks["Cells"]}
        if "Nuclei" not in masks:
            raise CellphenoError(
                f"{self.record} was corrected without nuclei, and the project now has a DNA "
                'channel. Drop that field\'s corrections, or choose "none" for the DNA channel.'
            )
        return masks

    def _imported_cells(self) -> Cells:
        imported = self.record.imported_cells
        if imported is None:
            raise CellphenoError(f"The table of cells has no row for {self.record}.")
        return Cells.read(field_path(self.folder, "imported_cells", self.record.id, imported))

    def _user_masks(self, images: Images) -> dict[str, Mask]:
        kind: FieldFile = "corrected" if self.record.corrected else "imported_masks"
        stored = getattr(self.record, kind)
        masks = read_masks(field_path(self.folder, kind, self.record.id, stored)) if stored else {}
        if missing := [name for name in self.recipe.given if name not in masks]:
            raise CellphenoError(
                f"{self.record} has no mask of {missing[0].lower()} from {self.recipe.segmenter}. "
                "Import masks again, with one for this field."
            )
        shape = images[self.recipe.outlined_channel].shape
        for mask in masks.values():
            if mask.shape != shape:
                raise CellphenoError(
                    f"The mask of {self.record} has shape {mask.shape} and its images {shape}. "
                    "Give a mask made from these images, at their size."
                )
        return masks
