"""The size and threshold of spots, which are estimated once for a whole project."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from numpy.typing import NDArray

from napari_cellpheno import segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.sampling import scattered
from napari_cellpheno.project.inputs.controls import controls_of
from napari_cellpheno.project.object_kinds import ObjectKind
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.segmentation.spots.calibration import LARGEST_SIZE
from napari_cellpheno.segmentation.spots.settings import SpotCalibration

_FIELDS, _STACKS = 24, 6
_LARGEST = 0.35  # of a nucleus's width


class SpotEstimates:
    """Fills in what a recipe's spots need. The project's own estimates stay as plates are added."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._known: dict[object, SpotCalibration] = {}

    def calibrated(self, recipe: Recipe, diameter: Callable[[], float | None]) -> Recipe:
        """The recipe, in which all spots have a calibration. `diameter` gives that of nuclei."""
        stored = self._catalog.recipe
        for kind in stored.subcellular:
            if kind.calibration:
                self._known[_key(kind, stored)] = kind.calibration

        def filled(kind: ObjectKind) -> ObjectKind:
            if not kind.channel:
                return kind
            if (key := _key(kind, recipe)) not in self._known:
                nucleus = diameter()
                largest = min(_LARGEST * nucleus, LARGEST_SIZE) if nucleus else LARGEST_SIZE
                samples = self._samples(kind.channel, recipe.stack.whole_stacks)
                self._known[key] = segmentation.calibrate_spots(
                    samples, size=kind.spots.size, largest=largest
                )
            return kind.changed(calibration=self._known[key])

        return recipe.changed(subcellular=tuple(map(filled, recipe.subcellular)))

    def _samples(self, channel: str, stack: bool) -> Iterator[NDArray[Any]]:
        """Images from all over the screen. Positive controls may be the only wells with spots."""
        catalog, most = self._catalog, _STACKS if stack else _FIELDS
        fields = scattered(catalog.fields())
        positive = {plate.id: controls_of(catalog, plate.id)[1] for plate in catalog.plates()}
        controls = [field for field in fields if field.well in positive[field.plate_id]]
        chosen: list[FieldRecord] = list(dict.fromkeys([*controls[: most // 4], *fields]))

        def readable() -> Iterator[NDArray[Any]]:
            for field in chosen:
                with suppress(CellphenoError):  # reported when the field itself is measured
                    plate = catalog.source(field.plate_id)
                    yield plate.read(catalog.described(field), channel, stack=stack)

        return islice(readable(), most)


def _key(kind: ObjectKind, recipe: Recipe) -> object:
    return kind.channel, kind.spots.size, kind.version, recipe.stack.whole_stacks
