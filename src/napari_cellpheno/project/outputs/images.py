"""Results as pictures: label images, overlays, and each phenotype's typical cells."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tifffile
from numpy.typing import NDArray
from skimage.util import map_array

from napari_cellpheno.files import replacing
from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.models.call_cache import FieldCalls
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.outputs.contrast import limits_of, screen_limits
from napari_cellpheno.project.outputs.crops import Crop, crop_cells
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Place, projected
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.figures import composites as pictures
from napari_cellpheno.results.figures.style import GREY
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.table_files import write_table

SIDE = 112

_CANDIDATES_PER_FIELD = 50
_LARGEST_DEVIATION = 3

Target = Callable[[str], Path]
"""From a name within the folder being written, to a path that is safe to write."""


def file_name(words: str) -> str:
    """Users' text as part of a file's name, on any system."""
    return re.sub(r"[^\w-]+", "_", words).strip("_")[:60]


def write_picture(path: Path, picture: pictures.Picture) -> None:
    with replacing(path) as partial:
        partial.write_bytes(pictures.as_png(picture))


def plate_looks(
    catalog: Catalog, fields: Sequence[FieldRecord]
) -> dict[str, pictures.DisplaySettings]:
    """One contrast for all pictures, so that they can be compared."""
    recipe, channels = catalog.recipe, catalog.optics.channels
    limits = screen_limits(catalog, fields) or limits_of([catalog.images(fields[0])])
    colours = pictures.channel_colours(channels, recipe.nuclei_channel, recipe.cells_channel)
    return {name: pictures.DisplaySettings.plain(*colours[name], limits[name]) for name in channels}


@dataclass(frozen=True, eq=False)
class Pictures:
    catalog: Catalog
    model: Model
    fields: Sequence[FieldRecord]
    called: Mapping[int, FieldCalls]
    min_confidence: float
    progress: Progress

    @cached_property
    def looks(self) -> dict[str, pictures.DisplaySettings]:
        return plate_looks(self.catalog, self.fields)

    def typical(self, position: int, count: int) -> list[Crop]:
        """Of the cells called a phenotype in a sample of fields, those nearest to their median."""
        rng = np.random.default_rng(0)
        sizes = np.array([self._are(field, position).sum() for field in self.fields])
        if not sizes.any():
            return []
        wanted = min(max(count, 16), int(np.count_nonzero(sizes)))
        places: list[Place] = []
        features = []
        for index in rng.choice(len(sizes), wanted, replace=False, p=sizes / sizes.sum()):
            field = self.fields[index]
            rows = rng.permutation(np.flatnonzero(self._are(field, position)))
            cells = self.catalog.cells(field).take(rows[: max(_CANDIDATES_PER_FIELD, count)])
            places += cells.places(field.id)
            features.append(cells.matrix(self.model.columns))
        chosen = [places[row] for row in np.argsort(_oddness(np.vstack(features)))[:count]]
        crops = {crop.place: crop for each in crop_cells(self.catalog, chosen) for crop in each}
        return [crops[place] for place in chosen]

    def thumbnails(self, crops: Sequence[Crop]) -> list[pictures.Picture]:
        return [pictures.thumbnail(crop.images, crop.inside, self.looks, SIDE) for crop in crops]

    def write_thumbnails(self, target: Target, count: int) -> int:
        """A folder and a sheet for each phenotype."""
        written, numbered = 0, list(enumerate(self.model.phenotypes))
        for position, phenotype in reported(numbered, "Cutting out cells", self.progress):
            crops = self.typical(position, count)
            folder, tiles = f"{position + 1}_{file_name(phenotype.name)}", self.thumbnails(crops)
            for crop, tile in zip(crops, tiles, strict=True):
                write_picture(
                    target(f"{folder}/{self._names[crop.field.id]}_{crop.cell}.png"), tile
                )
            if tiles:
                write_picture(target(f"{folder}.png"), pictures.montage(tiles, 8))
            written += len(tiles)
        return written

    def write_label_images(self, target: Target) -> int:
        def write(field: FieldRecord) -> None:
            with replacing(target(f"{self._names[field.id]}_phenotypes.tif")) as partial:
                codes = self._codes(field, self.catalog.cell_mask(field))
                tifffile.imwrite(partial, codes, photometric="minisblack", compression="zlib")

        return self._for_each_field(write, target, "Writing label images")

    def write_overlays(self, target: Target) -> int:
        looks, colours = self.looks, self._key()["Colour"]

        def write(field: FieldRecord) -> None:
            images = {name: projected(each) for name, each in self.catalog.images(field).items()}
            mask = projected(self.catalog.cell_mask(field))
            picture = pictures.overlay(images, looks, mask, self._codes(field, mask), colours)
            write_picture(target(f"{self._names[field.id]}_overlay.png"), picture)

        return self._for_each_field(write, target, "Writing overlays")

    def _for_each_field(
        self, write: Callable[[FieldRecord], None], target: Target, step: str
    ) -> int:
        write_table(target("phenotype-key.csv"), [pa.table(self._key())])
        with closing(in_parallel(write, self.fields, None)) as written:
            for done, _ in enumerate(written, 1):
                self.progress(step, done, len(self.fields))
        return len(self.fields)

    def _key(self) -> dict[str, list[Any]]:
        names = [phenotype.name for phenotype in self.model.phenotypes]
        return {
            "Value": list(range(1, len(names) + 2)),
            "Phenotype": [*names, unsure_name(names)],
            "Colour": [*(phenotype.colour for phenotype in self.model.phenotypes), GREY],
        }

    @cached_property
    def _names(self) -> dict[int, str]:
        names = {f.id: f"{file_name(f.plate)}_{file_name(f.name)}" for f in self.fields}
        uses = Counter(name.casefold() for name in names.values())
        return {
            i: name if uses[name.casefold()] == 1 else f"{name}.{i}" for i, name in names.items()
        }

    def _codes(self, field: FieldRecord, mask: NDArray[np.int32]) -> NDArray[np.uint8]:
        """A mask of the field's cells, with their phenotypes' values in the key."""
        numbers = self.catalog.cells(field, features=False).numbers.astype(mask.dtype)
        codes = (self.called[field.id].calls.at(self.min_confidence) + 1).astype(np.uint8)
        return np.asarray(map_array(mask, numbers, codes))

    def _are(self, field: FieldRecord, position: int) -> NDArray[np.bool_]:
        calls, on_border = self.called[field.id]
        return np.asarray((calls.at(self.min_confidence) == position) & ~on_border)


def _oddness(features: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each row's mean distance from the median, in each column's usual deviations."""
    values = np.nan_to_num(features, posinf=0, neginf=0).astype(np.float64)
    gaps = np.abs(values - np.median(values, axis=0))
    return np.asarray(
        np.minimum(gaps / (gaps.mean(axis=0) + 1e-30), _LARGEST_DEVIATION).mean(axis=1)
    )
