"""Finding the objects within one field's cells, and adding their features to the cells'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno import segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features import subcellular
from napari_cellpheno.features.subcellular import Found
from napari_cellpheno.project.digests import digest, digest_arrays
from napari_cellpheno.project.object_kinds import ObjectKind
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.field_files import Cells, Mask, Masks, read_masks
from napari_cellpheno.project.storage.folder import imported_objects_path
from napari_cellpheno.project.storage.object_files import StoredObjects
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.segmentation.micronuclei import find, parents
from napari_cellpheno.segmentation.spots.settings import MOST_SENSITIVITY

if TYPE_CHECKING:
    import pandas as pd


class FieldObjects(NamedTuple):
    """The objects of a field, to be shown. Both parts are by the name of their kind."""

    spots: Mapping[str, "pd.DataFrame"] = {}
    """As from `find_spots`. They are those of the highest sensitivity, to choose among."""
    outlines: Mapping[str, Mask] = {}
    """Label images of the other kinds."""


@dataclass
class ObjectFinder:
    """Finds a recipe's kinds of object in one field. `spacing` is a stack's, in µm."""

    folder: Path
    record: FieldRecord
    recipe: Recipe
    images: Mapping[str, NDArray[Any]]
    spacing: Any
    _known: dict[str, Mask] = field(default_factory=dict)
    """Imported label images by kind, so that none is read twice."""
    _candidates: find.Candidates | None = None

    def made_from(self, kind: ObjectKind) -> str:
        """The digest of what a kind's objects depend on, besides the images and the cells."""
        given = digest_arrays({"": self._imported(kind)}) if kind.method == "masks" else None
        return digest(kind.model_dump(), given)

    def all_kinds(
        self, masks: Masks, earlier: Mapping[str, StoredObjects]
    ) -> dict[str, StoredObjects]:
        """The objects of every kind. `earlier` ones, of the same cells, are kept if they hold."""
        objects = {}
        for kind in self.recipe.subcellular:
            stored, made_from = earlier.get(kind.name), self.made_from(kind)
            if stored is None or stored.made_from != made_from:
                stored = StoredObjects(self.found(kind, masks), made_from)
            objects[kind.name] = stored
        return objects

    def found(self, kind: ObjectKind, masks: Masks) -> Found:
        """The objects of one kind, each with its cell."""
        described = self.recipe.described(kind, list(self.images))
        images = [self.images[name] for name in described.channels]
        spacing = self.spacing or (1, 1)
        if kind.method == "masks":
            return subcellular.describe(self._imported(kind), masks, images, spacing)
        if kind.method == "micronuclei":
            # One that the user's masks take for a cell still belongs to its neighbour.
            labels = self.micronuclei(masks["Nuclei"])
            true = _without(masks, labels)
            owners = parents.parent_nuclei(labels, true["Nuclei"])
            nuclear = true["Nuclei"] > 0
            cells = np.zeros(true["Nuclei"].max() + 1, np.int32)  # a cell may hold several nuclei
            cells[true["Nuclei"][nuclear]] = true["Cells"][nuclear]
            return subcellular.describe(labels, true, images, spacing, cells[owners])
        from napari_cellpheno.segmentation.spots.find import outline_spots  # loads pandas

        assert kind.calibration, "a run estimates it first"
        [image] = images
        spots = segmentation.find_spots(
            image, sensitivity=kind.spots.sensitivity, calibration=kind.calibration
        )
        labels = outline_spots(spots, image.shape, kind.calibration.depth)
        found = subcellular.describe(labels, masks, images, spacing)
        spots = spots.iloc[found.numbers - 1]
        return found._replace(
            places=spots[["z", "y", "x"][-image.ndim :]].to_numpy(),
            brightness=spots[["brightness"]].to_numpy() / subcellular.full_scale(image),
        )

    def for_preview(self, masks: Masks) -> FieldObjects:
        """The objects that a run would find, and the fainter spots too."""
        spots, outlines = {}, {}
        for kind in self.recipe.subcellular:
            if kind.channel:
                spots[kind.name] = segmentation.find_spots(
                    self.images[kind.channel],
                    sensitivity=MOST_SENSITIVITY,
                    calibration=kind.calibration,
                )
            elif masks and (kind.method == "masks" or "Nuclei" in masks):
                outlines[kind.name] = self.found(kind, masks).labels(masks["Cells"].shape)
        return FieldObjects(spots, outlines)

    def micronuclei(self, nuclei: Mask) -> Mask:
        """The micronuclei beside these nuclei. The network runs once."""
        if not nuclei.any():
            return np.zeros_like(nuclei)
        if self.recipe.nuclei.polarity == "dark":
            raise CellphenoError(
                "Micronuclei are found in fluorescent DNA, and these nuclei are dark. "
                "Measure without them (--no-micronuclei), or import their masks (--objects)."
            )
        if self._candidates is None:
            diameter = None if self.recipe.given else self.recipe.nuclei.diameter
            self._candidates = find.micronucleus_candidates(
                self.images[self.recipe.outlined_channel],
                diameter or parents.nucleus_diameter(nuclei),
                is_stack=nuclei.ndim == 3,
            )
        return self._candidates.among(nuclei)

    def without_micronuclei(self, masks: Masks) -> dict[str, Mask]:
        """A segmenter's masks, less the nuclei that are micronuclei and the cells of those."""
        return _without(masks, self.micronuclei(masks["Nuclei"]))

    def _imported(self, kind: ObjectKind) -> Mask:
        if kind.name not in self._known:
            path = imported_objects_path(self.folder, self.record.id, kind.name)
            if not path.exists():
                raise CellphenoError(
                    f"{self.record} has no mask of {kind.name}. Import them again, with one for "
                    "this field, which may be blank."
                )
            self._known[kind.name] = read_masks(path)[kind.name]
        return self._known[kind.name]


def _without(masks: Masks, micronuclei: Mask) -> dict[str, Mask]:
    nuclei = masks["Nuclei"]
    kept = parents.without_micronuclei(nuclei, micronuclei)
    if "Cells" not in masks:
        return {"Nuclei": kept}
    cells = masks["Cells"]
    emptied = np.setdiff1d(cells[kept != nuclei], cells[kept > 0])
    return {"Nuclei": kept, "Cells": np.where(np.isin(cells, emptied), 0, cells)}


def with_objects(
    cells: Cells, objects: Mapping[str, StoredObjects], recipe: Recipe, channels: list[str]
) -> Cells:
    """The cells, with the features that their objects give them after their own."""
    found = {recipe.described(k, channels): objects[k.name].found for k in recipe.subcellular}
    columns = [column.name for column in recipe.object_columns(channels)]
    if taken := set(columns) & set(cells.columns):
        raise CellphenoError(f"The cells have a feature {min(taken)} already. Rename the objects.")
    values = np.hstack([cells.values, subcellular.per_cell(found, cells.numbers)], dtype=np.float32)
    return replace(cells, columns=(*cells.columns, *columns), values=values)


def without_objects(cells: Cells, features: Sequence[str]) -> Cells:
    """The cells as they were before `with_objects` gave them these features."""
    own = len(cells.columns) - len(features)
    return replace(cells, columns=cells.columns[:own], values=cells.values[:, :own])
