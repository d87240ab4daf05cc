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
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.outputs.pictures.channel_looks import with_choices
from napari_cellpheno.project.outputs.pictures.contrast import limits_of, screen_limits
from napari_cellpheno.project.outputs.pictures.crops import Crop, crop_cells
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Place, projected
from napari_cellpheno.project.storage.plate_files import FieldCalls
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.figures.composites import (
    DisplaySettings,
    Picture,
    as_png,
    montage,
    overlay,
    thumbnail,
)
from napari_cellpheno.results.figures.style import GREY
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.table_files import write_table

SIDE = 112

_CANDIDATES_PER_FIELD = 50
_MAX_DEVIATION = 3
_SHEET_COLUMNS = 8
# Windows allows 260 characters for a whole path, and a thumbnail's holds three of the user's names.
_PHENOTYPE_LENGTH = 20
_STEM_LENGTH = 36

PathInFolder = Callable[[str], Path]
"""From a name within the folder being written, to a path that is safe to write."""


def file_name(text: str) -> str:
    """Users' text as part of a file's name, on any system."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:60]


def _elided(name: str, length: int) -> str:
    """A name cut to a length in its middle, since names often differ only at their ends."""
    if len(name) <= length:
        return name
    head = length // 3
    tail = length - head - 1
    return f"{name[:head]}~{name[-tail:]}"


def _unique(stems: Mapping[int, str]) -> dict[int, str]:
    """File stems by field id. Those that a file system could confuse get the id added."""
    uses = Counter(stem.casefold() for stem in stems.values())
    return {
        field_id: stem if uses[stem.casefold()] == 1 else f"{stem}.{field_id}"
        for field_id, stem in stems.items()
    }


def write_picture(path: Path, picture: Picture) -> None:
    with replacing(path) as partial:
        partial.write_bytes(as_png(picture))


def screen_display(catalog: Catalog, fields: Sequence[FieldRecord]) -> dict[str, DisplaySettings]:
    """Each channel's display settings: one contrast for the screen, so that pictures compare."""
    limits = screen_limits(catalog, fields) or limits_of([catalog.images(fields[0])])
    return {name: look.display_settings() for name, look in with_choices(catalog, limits).items()}


@dataclass(frozen=True, eq=False)
class ImageExporter:
    """Draws and writes the pictures of a classified screen. `calls` is by field id."""

    catalog: Catalog
    model: Model
    fields: Sequence[FieldRecord]
    calls: Mapping[int, FieldCalls]
    min_confidence: float
    progress: Progress

    @cached_property
    def display(self) -> dict[str, DisplaySettings]:
        return screen_display(self.catalog, self.fields)

    def typical(self, position: int, count: int) -> list[Crop]:
        """Crops of the cells nearest to the median of a phenotype, in a sample of fields."""
        rng = np.random.default_rng(0)
        sizes = np.array([self._called_as(field, position).sum() for field in self.fields])
        if not sizes.any():
            return []
        wanted = min(max(count, 16), int(np.count_nonzero(sizes)))
        places: list[Place] = []
        features = []
        for index in rng.choice(len(sizes), wanted, replace=False, p=sizes / sizes.sum()):
            field = self.fields[index]
            rows = rng.permutation(np.flatnonzero(self._called_as(field, position)))
            cells = self.catalog.cells(field).take(rows[: max(_CANDIDATES_PER_FIELD, count)])
            places += cells.places(field.id)
            features.append(self.model.features(cells))
        chosen = [places[row] for row in np.argsort(_atypicality(np.vstack(features)))[:count]]
        crops = {crop.place: crop for each in crop_cells(self.catalog, chosen) for crop in each}
        return [crops[place] for place in chosen]

    def thumbnails(self, crops: Sequence[Crop]) -> list[Picture]:
        return [thumbnail(crop.images, crop.inside, self.display, SIDE) for crop in crops]

    def write_thumbnails(self, path_of: PathInFolder, count: int) -> int:
        """Write a folder and a sheet of typical cells for each phenotype, and count the cells."""
        stems = _unique({key: _elided(stem, _STEM_LENGTH) for key, stem in self._stems.items()})
        numbered = list(enumerate(self.model.phenotypes))
        written = 0
        for position, phenotype in reported(numbered, "Cutting out cells", self.progress):
            folder = f"{position + 1}_{_elided(file_name(phenotype.name), _PHENOTYPE_LENGTH)}"
            crops = self.typical(position, count)
            tiles = self.thumbnails(crops)
            for crop, tile in zip(crops, tiles, strict=True):
                write_picture(path_of(f"{folder}/{stems[crop.field.id]}_{crop.cell}.png"), tile)
            if tiles:
                write_picture(path_of(f"{folder}.png"), montage(tiles, _SHEET_COLUMNS))
            written += len(tiles)
        return written

    def write_label_images(self, path_of: PathInFolder) -> int:
        """Write a TIFF of phenotype numbers for each field, and count them."""

        def write(field: FieldRecord) -> None:
            with replacing(path_of(f"{self._stems[field.id]}_phenotypes.tif")) as partial:
                codes = self._codes(field, self.catalog.cell_mask(field))
                tifffile.imwrite(partial, codes, photometric="minisblack", compression="zlib")

        return self._for_each_field(write, path_of, "Writing label images")

    def write_overlays(self, path_of: PathInFolder) -> int:
        """Write a PNG of each field with its cells coloured, and count them."""
        display = self.display
        colours = self._legend()["Colour"]

        def write(field: FieldRecord) -> None:
            images = {name: projected(each) for name, each in self.catalog.images(field).items()}
            mask = projected(self.catalog.cell_mask(field))
            picture = overlay(images, display, mask, self._codes(field, mask), colours)
            write_picture(path_of(f"{self._stems[field.id]}_overlay.png"), picture)

        return self._for_each_field(write, path_of, "Writing overlays")

    def _for_each_field(
        self, write: Callable[[FieldRecord], None], path_of: PathInFolder, step: str
    ) -> int:
        write_table(path_of("phenotype-key.csv"), [pa.table(self._legend())])
        with closing(in_parallel(write, self.fields, None)) as written:
            for done, _ in enumerate(written, 1):
                self.progress(step, done, len(self.fields))
        return len(self.fields)

    def _legend(self) -> dict[str, list[Any]]:
        """The columns of phenotype-key.csv."""
        names = [phenotype.name for phenotype in self.model.phenotypes]
        return {
            "Value": list(range(1, len(names) + 2)),
            "Phenotype": [*names, unsure_name(names)],
            "Colour": [*(phenotype.colour for phenotype in self.model.phenotypes), GREY],
        }

    @cached_property
    def _stems(self) -> dict[int, str]:
        """The start of each field's file names, by its id."""
        return _unique({f.id: f"{file_name(f.plate)}_{file_name(f.name)}" for f in self.fields})

    def _codes(self, field: FieldRecord, mask: NDArray[np.int32]) -> NDArray[np.uint8]:
        """A mask of the field's cells, with their phenotypes' values in the key."""
        numbers = self.catalog.cells(field, features=False).numbers.astype(mask.dtype)
        calls = self.calls[field.id].calls
        codes = (calls.at(self.min_confidence) + 1).astype(np.uint8)
        if calls.outside is not None:
            codes[calls.outside] = 0
        return np.asarray(map_array(mask, numbers, codes))

    def _called_as(self, field: FieldRecord, position: int) -> NDArray[np.bool_]:
        """Which of a field's cells are called a phenotype, and are cut by no edge."""
        calls, on_border = self.calls[field.id]
        return np.asarray((calls.at(self.min_confidence) == position) & ~on_border)


def _atypicality(features: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each row's mean distance from the median, in mean absolute deviations, capped."""
    values = np.nan_to_num(features, posinf=0, neginf=0).astype(np.float64)
    gaps = np.abs(values - np.median(values, axis=0))
    return np.asarray(np.minimum(gaps / (gaps.mean(axis=0) + 1e-30), _MAX_DEVIATION).mean(axis=1))
