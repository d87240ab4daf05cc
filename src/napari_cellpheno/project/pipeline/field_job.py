"""The work on one field, from its images to its files. It never touches the database."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno import features, segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import WriteError
from napari_cellpheno.plates import Field, Plate
from napari_cellpheno.project.digests import digest, digest_arrays, digest_files
from napari_cellpheno.project.pipeline.calibration import Calibration
from napari_cellpheno.project.pipeline.seed_points import anchors, territories
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.field_files import (
    Cells,
    Mask,
    Masks,
    projected,
    read_masks,
    write_masks,
)
from napari_cellpheno.project.storage.records import FieldRecord, Result, result_path
from napari_cellpheno.segmentation.quality import saturated_fraction
from napari_cellpheno.spacing import Spacing

Images = Mapping[str, NDArray[Any]]


class Outcome(NamedTuple):
    """What the database records of a field's measuring."""

    files: str | None = None
    masks: str | None = None
    features: str | None = None
    cells: int | None = None
    quality: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class FieldJob:
    """`recipe` is calibrated for this field's plate."""

    folder: Path
    record: FieldRecord
    plate: Plate
    field: Field
    recipe: Recipe
    calibration: Calibration
    pixel_types: Mapping[str, str]

    def run(self) -> Outcome:
        """Whatever is wrong with this field is its outcome, and spares the rest of the plate."""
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
        images = self.plate.read_field(self.field, stack=self.recipe.stack.whole_stacks)
        for source in self.field.sources:
            found = images.get(source.channel)
            if found is not None and found.dtype.name != (
                usual := self.pixel_types[source.channel]
            ):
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
        files = digest_files(self.plate.files(self.field))
        images, record = self.read(), self.record
        sources = digest_arrays(images), record.corrected or record.given, record.given_cells
        masks_digest = digest(sources, self.recipe.for_masks())
        features_digest = digest(masks_digest, self.recipe.model_dump(), self.calibration.digest)
        masks_path = result_path(self.folder, "masks", record.id, masks_digest)
        cells_path = result_path(self.folder, "features", record.id, features_digest)
        if masks_path.exists():
            masks = read_masks(masks_path)
        else:
            masks = self.segment(images)
            write_masks(masks_path, masks)
        if cells_path.exists():
            cells = Cells.read(cells_path, features=False)
        else:
            cells = self._measure(images, masks)
            cells.write(cells_path)
        focus = segmentation.field_quality(projected(images[self.recipe.nuclei_channel])).focus
        saturated = max(map(saturated_fraction, images.values()))
        quality = json.dumps([focus, saturated])
        return Outcome(files, masks_digest, features_digest, len(cells), quality)

    def _measure(self, images: Images, masks: Masks) -> Cells:
        if self.recipe.table:
            cells = self._given_cells()
            on_border = np.isin(cells.numbers, segmentation.touching_border(masks["Cells"]))
            cells = replace(cells, on_border=on_border)
        else:
            even = {
                name: self.calibration.evenly_lit(name, image) for name, image in images.items()
            }
            cells = measure(even, masks, self.recipe, self.recipe.stack.spacing(self.plate))
        return replace(cells, values=self.calibration.normalised(cells.values))

    def segment(self, images: Images) -> dict[str, Mask]:
        """Masks that the user gave or corrected come before ours."""
        recipe, masks = self.recipe, self._given(images)
        spacing = recipe.stack.spacing(self.plate) if recipe.stack.whole_stacks else None
        if "Cells" not in masks:
            if "Nuclei" not in masks:
                dna = images[recipe.nuclei_channel]
                masks["Nuclei"] = segmentation.segment_nuclei(
                    dna, spacing=spacing, **dict(recipe.nuclei)
                )
            body = images[recipe.cells_channel] if recipe.cells_channel else None
            masks["Cells"] = segmentation.segment_cells(
                body, masks["Nuclei"], spacing=spacing, **dict(recipe.cells)
            )
        elif "Nuclei" in masks:
            masks["Nuclei"] = segmentation.match_nuclei(masks["Cells"], masks["Nuclei"])
        return (
            {"Cells": territories(masks["Cells"], self._given_cells())} if recipe.table else masks
        )

    def _given_cells(self) -> Cells:
        if (given := self.record.given_cells) is None:
            raise CellphenoError(f"The table of cells has no row for {self.record}.")
        return Cells.read(result_path(self.folder, "given_cells", self.record.id, given))

    def _given(self, images: Images) -> dict[str, Mask]:
        kind: Result = "corrected" if self.record.corrected else "given"
        own = getattr(self.record, kind)
        given = read_masks(result_path(self.folder, kind, self.record.id, own)) if own else {}
        if missing := [name for name in self.recipe.given if name not in given]:
            raise CellphenoError(
                f"{self.record} has no mask of {missing[0].lower()}. Add one beside the others."
            )
        shape = images[self.recipe.nuclei_channel].shape
        for mask in given.values():
            if mask.shape != shape:
                raise CellphenoError(
                    f"The mask of {self.record} has shape {mask.shape} and its images {shape}. "
                    "Give a mask made from these images, at their size."
                )
        return given


def measure(images: Images, masks: Masks, recipe: Recipe, spacing: Spacing) -> Cells:
    objects = dict(masks)
    if "Cytoplasm" in recipe.objects:
        objects["Cytoplasm"] = segmentation.cytoplasm(masks["Cells"], masks["Nuclei"])
    objects = {name: objects[name] for name in recipe.objects}
    dna = recipe.nuclei_channel if recipe.nuclei_channel in images and len(images) > 1 else None
    table = features.measure_cells(
        images, objects, spacing=spacing, dna=dna, **dict(recipe.features)
    )
    numbers = table.index.to_numpy(np.int64)
    on_border = np.isin(numbers, segmentation.touching_border(masks["Cells"]))
    with np.errstate(over="ignore"):
        values = table.to_numpy(np.float32)
    x, y, *z = anchors(masks, numbers)
    return Cells(numbers, x, y, on_border, tuple(table.columns.tolist()), values, *z)


def columns_measured(recipe: Recipe, channels: tuple[str, ...]) -> tuple[str, ...]:
    """The names of the features, which depend on no pixel."""
    spacing = (1.0, 1.0, 1.0) if recipe.stack.whole_stacks else (1.0, 1.0)
    blank = np.zeros((1,) * len(spacing), np.int32)
    masks = {"Nuclei": blank, "Cells": blank}
    return measure(dict.fromkeys(channels, blank), masks, recipe, spacing).columns
