"""Small cut-outs of single cells, with what the project knows of each."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.labels.matching import FieldLabels, Label
from napari_cellpheno.project.labels.phenotypes import Phenotype
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Cells, Place, projected
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.stats.calls import Calls

_SIDE_PER_DIAMETER = 2.2
_SIDES = (24, 512)


@dataclass(frozen=True, eq=False)
class Crop:
    """A square of each channel around a place, with the mask and features of the cell there.

    `cell` is 0, and `features` has no row, if no cell is there.
    """

    place: Place
    field: FieldRecord
    cell: int
    images: dict[str, NDArray[Any]]
    inside: NDArray[np.bool_]
    features: Cells
    volume: NDArray[np.bool_]
    """`inside`, through every plane."""

    def label_among(self, labels: Iterable[Label]) -> int:
        """The phenotype id that its field's labels give this cell, or 0. No mask is read.

        A label that needs review shows on its own crop, though it labels no cell.
        """
        matched = FieldLabels.match(labels, self._cell_at)
        own = (stray.label for stray in matched.strays if stray.label.place == self.place)
        return next((label.phenotype_id for label in own), 0) or matched.of([self.cell])[0]

    def _cell_at(self, place: Place) -> int:
        left, top = (round(at) - len(self.inside) // 2 for at in (self.place.x, self.place.y))
        return self.cell * replace(place, x=place.x - left, y=place.y - top).cell_in(self.volume)


class Annotation(NamedTuple):
    """A cropped cell's label, and its predicted phenotype with the confidence in it."""

    label: Phenotype | None
    predicted: Phenotype | None = None
    confidence: float = 0.0


def annotate(labels: Labels, crops: Sequence[Crop], model: Model | None) -> list[Annotation]:
    """The label and prediction of each crop. No image, mask or feature is read again."""
    phenotypes = {phenotype.id: phenotype for phenotype in labels.phenotypes.all()}
    stored = labels.by_field()
    annotations = [
        Annotation(phenotypes.get(crop.label_among(stored.get(crop.field.id, ()))))
        for crop in crops
    ]
    if model is None:
        return annotations
    rows = [row for row, crop in enumerate(crops) if crop.cell]
    if not (rows and model.can_read(crops[rows[0]].features)):
        return annotations
    if rows := [
        row for row in rows if not model.gate or model.gate.contains(crops[row].features)[0]
    ]:
        X = np.vstack([model.features(crops[row].features) for row in rows])
        calls = Calls.of(model.estimator.predict_proba(X))
        for row, best, confidence in zip(rows, calls.best, calls.confidence, strict=True):
            label = annotations[row].label
            annotations[row] = Annotation(label, model.phenotypes[best], float(confidence))
    return annotations


def crop_cells(
    catalog: Catalog, places: Sequence[Place], problems: list[str] | None = None
) -> Generator[list[Crop], None, None]:
    """Yield the crops of a field at a time. All have one size, so that cells can be compared.

    Given `problems`, a field that cannot be read is noted there and passed over.
    """
    by_field = defaultdict(list)
    for place in places:
        by_field[place.field_id].append(place)
    if not by_field:
        return
    side = _side(catalog, catalog.field(places[0].field_id))

    def crop_field(field_id: int) -> list[Crop]:
        field = catalog.field(field_id)
        try:
            images = catalog.images(field)
            mask = catalog.cell_mask(field)
            cells = catalog.cells(field)
        except CellphenoError as error:
            if problems is None:
                raise
            problems.append(str(error))
            return []
        crops = []
        for place in by_field[field_id]:
            cell = place.cell_in(mask)
            cut = {
                name: _plane(_square(image, place, side), place) for name, image in images.items()
            }
            volume = (_square(mask, place, side) == cell) & (cell > 0)
            row = cells.take(cells.numbers == cell)
            crops.append(Crop(place, field, cell, cut, _plane(volume, place), row, volume))
        return crops

    with closing(in_parallel(crop_field, by_field, None)) as cropped:
        yield from (crops for _, crops in cropped)


def _side(catalog: Catalog, field: FieldRecord) -> int:
    """The side of a crop in pixels, from the mean size of a field's cells."""
    area = np.count_nonzero(projected(catalog.cell_mask(field))) / max(field.cells or 0, 1)
    return int(np.clip(_SIDE_PER_DIAMETER * np.sqrt(4 * area / np.pi), *_SIDES))


def _square(image: NDArray[Any], place: Place, side: int) -> NDArray[Any]:
    """The square around a place, through every plane, and zero beyond the field's edge."""
    top, left = (round(centre) - side // 2 for centre in (place.y, place.x))
    part = image[..., max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    square = np.zeros((*image.shape[:-2], side, side), image.dtype)
    down, across = max(-top, 0), max(-left, 0)
    square[..., down : down + part.shape[-2], across : across + part.shape[-1]] = part
    return square


def _plane(image: NDArray[Any], place: Place) -> NDArray[Any]:
    """The plane of a stack that a place is in, or its projection if the place has no z."""
    if image.ndim == 2 or place.z is None:
        return projected(image)
    return np.asarray(image.take(round(place.z), axis=0, mode="clip"))
