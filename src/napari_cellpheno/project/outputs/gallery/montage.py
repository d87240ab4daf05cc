"""A well's fields, or a field of each well of a plate, made small and laid side by side."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.plates import parse_well
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.outputs.pictures.field_figures import pixel_size_of
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import projected
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.figures.composites import DisplaySettings, Picture, blend, shrunk
from napari_cellpheno.results.figures.fields import montage_figure

MontageOf: TypeAlias = Literal["well", "plate"]

_WIDTH = 2400  # pixels across a whole montage
_WIDEST_TILE = 800
_MOST_WITHOUT_WELLS = 400


@dataclass(eq=False)
class MontageTile:
    """One field of a montage. Its `images` arrive later, unless there is a `problem`."""

    field: FieldRecord
    row: int
    column: int
    caption: str
    images: dict[str, NDArray[Any]] = dataclasses.field(default_factory=dict)
    shrunk_by: float = 1
    problem: str = ""


@dataclass(frozen=True, eq=False)
class Montage:
    """Fields in rows and columns: as the plate's wells lie, or else in order."""

    title: str
    tiles: list[MontageTile]

    @classmethod
    def around(cls, shown: FieldRecord, fields: Sequence[FieldRecord], of: MontageOf) -> Self:
        """The montage of the well or plate of one field, at its time point, with no images yet."""
        fields = [f for f in fields if (f.plate_id, f.time) == (shown.plate_id, shown.time)]
        if not shown.well:
            step = math.ceil(len(fields) / _MOST_WITHOUT_WELLS)
            some = f", one field in {step}" if step > 1 else ""
            return cls(f"{shown.plate}{some}", _in_order(fields[::step]))
        if of == "well":
            sites = [each for each in fields if each.well == shown.well]
            return cls(f"{shown.plate} {shown.well}, its sites in order", _in_order(sites))
        by_well: dict[str, FieldRecord] = {}
        for each in fields:
            if each.well and (each.well not in by_well or each.site == shown.site):
                by_well[each.well] = each
        top, left = (min(axis) for axis in zip(*map(parse_well, by_well), strict=True))
        tiles = []
        for well, each in by_well.items():
            row, column = parse_well(well)
            tiles.append(MontageTile(each, row - top, column - left, well))
        return cls(f"{shown.plate}, one site of each well", tiles)

    @property
    def shape(self) -> tuple[int, int]:
        """How many rows and columns it has."""
        return 1 + max(t.row for t in self.tiles), 1 + max(t.column for t in self.tiles)

    def read(self, catalog: Catalog, progress: Progress = silent) -> None:
        """Give each tile its images, or the reason why they cannot be read."""
        side = min(_WIDTH // max(self.shape), _WIDEST_TILE)

        def read(tile: MontageTile) -> None:
            try:
                images = {
                    name: projected(each) for name, each in catalog.images(tile.field).items()
                }
            except CellphenoError as error:
                tile.problem = str(error)
                return
            tile.shrunk_by = max(*next(iter(images.values())).shape, side) / side
            tile.images = {name: shrunk(each, side) for name, each in images.items()}

        with closing(in_parallel(read, self.tiles, None)) as finished:
            for done, _ in enumerate(finished, 1):
                progress("Reading fields", done, len(self.tiles))

    def picture(self, tile: MontageTile, display: Mapping[str, DisplaySettings]) -> Picture | None:
        """A tile's channels, blended; None until they are read."""
        return blend(tile.images, display) if tile.images else None

    def figure(self, catalog: Catalog, display: Mapping[str, DisplaySettings]) -> Figure:
        """The montage for a paper. Its data say which field is where, and what is in its well."""
        plate = catalog.plate(self.tiles[0].field.plate_id)
        table = pd.DataFrame(
            {"Row": t.row + 1, "Column": t.column + 1, "Metadata_Plate": t.field.plate}
            | {f"Metadata_{name}": v.get(t.field.well) for name, v in plate.plate_map.items()}
            | {"Metadata_Well": t.field.well, "Metadata_Field": t.field.name}
            for t in self.tiles
        )
        pictures = {(t.row, t.column): (t.caption, self.picture(t, display)) for t in self.tiles}
        scales = {tile.shrunk_by for tile in self.tiles if tile.images}
        # Fields of unequal size are not to one scale, and then get no bar.
        shrunk_by = scales.pop() if len(scales) == 1 else None
        figure = montage_figure(pictures, display, pixel_size_of(catalog, plate.id), shrunk_by)
        figure.data = table
        return figure


def _in_order(fields: Sequence[FieldRecord]) -> list[MontageTile]:
    across = math.ceil(math.sqrt(1.5 * len(fields)) - 0.5)
    if math.isqrt(len(fields)) ** 2 == len(fields):
        across = math.isqrt(len(fields))
    return [MontageTile(f, *divmod(n, across), f.name) for n, f in enumerate(fields)]
