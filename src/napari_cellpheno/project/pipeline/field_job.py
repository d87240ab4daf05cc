"""The work on one field, from its images to its files. It never touches the database."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno import features, segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import WriteError
from napari_cellpheno.plates import Field, Plate
from napari_cellpheno.project.digests import (
    digest,
    digest_arrays,
    digest_file_changes,
    digest_files,
)
from napari_cellpheno.project.pipeline.calibration import Calibration
from napari_cellpheno.project.pipeline.seed_points import mask_from_points, seed_points
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.field_files import (
    Cells,
    Mask,
    Masks,
    projected,
    read_masks,
    write_masks,
)
from napari_cellpheno.project.storage.folder import FieldFile, field_path
from napari_cellpheno.project.storage.records import (
    FieldRecord,
    ImageDigests,
    Outcome,
    masks_digest,
)
from napari_cellpheno.segmentation.quality import saturated_fraction
from napari_cellpheno.segmentation.registry import grow_cells, segmenter_named
from napari_cellpheno.spacing import Spacing

Images = Mapping[str, NDArray[Any]]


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
        of_masks = masks_digest(self.record, as_measured, self.recipe)
        of_features = digest(of_masks, self.recipe.for_features(), self.calibration.digest)
        masks_path = field_path(self.folder, "masks", self.record.id, of_masks)
        cells_path = field_path(self.folder, "features", self.record.id, of_features)
        masks = cells = None
        with suppress(CellphenoError):  # what is missing or damaged is made again
            if masks_path.exists():
                masks = read_masks(masks_path)
            if masks and cells_path.exists():
                cells = Cells.read(cells_path, verify=True)
        if masks is None:
            masks = self.segment(images)
            write_masks(masks_path, masks)
        if cells is None:
            cells = self._measure(images, masks)
            cells.write(cells_path)
        focus = segmentation.field_quality(projected(images[self.recipe.nuclei_channel])).focus
        saturated = max(map(saturated_fraction, images.values()))
        return Outcome(
            ImageDigests(files, changes, pixels),
            masks=of_masks,
            features=of_features,
            cells=len(cells),
            quality=json.dumps([focus, saturated]),
            result_files=digest_files([masks_path, cells_path]),
        )

    def _measure(self, images: Images, masks: Masks) -> Cells:
        if self.recipe.table:
            cells = self._imported_cells()
            on_border = np.isin(cells.numbers, segmentation.touching_border(masks["Cells"]))
            cells = replace(cells, on_border=on_border)
        else:
            corrected = {
                name: self.calibration.corrected(name, image) for name, image in images.items()
            }
            cells = measure(corrected, masks, self.recipe, self.recipe.stack.spacing(self.plate))
        return replace(cells, values=self.calibration.normalised(cells.values))

    def segment(self, images: Images) -> dict[str, Mask]:
        """The field's masks. Those that the user imported or corrected come first."""
        options = self.recipe.segmentation_options(self.plate)
        masks = self._user_masks(images)
        if not masks:
            if self.recipe.is_outdated:
                raise OutdatedOutlines.of(str(self.record))
            masks = dict(segmenter_named(self.recipe.segmenter.name).segment(images, options))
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
        shape = images[self.recipe.nuclei_channel].shape
        for mask in masks.values():
            if mask.shape != shape:
                raise CellphenoError(
                    f"The mask of {self.record} has shape {mask.shape} and its images {shape}. "
                    "Give a mask made from these images, at their size."
                )
        return masks


def measure(images: Images, masks: Masks, recipe: Recipe, spacing: Spacing) -> Cells:
    """The features of a field's cells, as the recipe asks for them."""
    objects = dict(masks)
    if "Cytoplasm" in recipe.objects:
        objects["Cytoplasm"] = segmentation.cytoplasm(masks["Cells"], masks["Nuclei"])
    objects = {name: objects[name] for name in recipe.objects}
    dna = recipe.dna_among(list(images))
    table = features.measure_cells(
        images, objects, spacing=spacing, dna=dna, **dict(recipe.features)
    )
    numbers = table.index.to_numpy(np.int64)
    on_border = np.isin(numbers, segmentation.touching_border(masks["Cells"]))
    with np.errstate(over="ignore"):
        values = table.to_numpy(np.float32)
    x, y, *z = seed_points(masks, numbers)
    return Cells(numbers, x, y, on_border, tuple(table.columns.tolist()), values, *z)
