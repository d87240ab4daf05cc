"""What is estimated once for a whole plate, and kept so that added wells change nothing."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno import segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.plates import Plate
from napari_cellpheno.plates.sampling import sample_fields, scattered
from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.pipeline.segmenters import segmenter_of
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import NO_IMAGES
from napari_cellpheno.segmentation.illumination import FlatField

_FIELDS_FOR_SIZE = 6
_FIELDS_FOR_ILLUMINATION = 24


@dataclass
class Calibration:
    """The corrections that all fields of a plate share, as plain values.

    `illumination` has the model of each unevenly lit channel. `controls` has the centre and the
    spread of every column among the negative controls' cells, or nothing.
    """

    illumination: dict[str, Any] = field(default_factory=dict)
    controls: list[list[float]] = field(default_factory=list)
    digest: str = field(init=False)

    def __post_init__(self) -> None:
        self.digest = digest(self.illumination, self.controls)

    def flat_fields(self, images: Mapping[str, NDArray[Any]]) -> dict[str, FlatField]:
        """The correction of each unevenly lit channel of a field."""
        models = self.illumination
        return {
            name: FlatField(models[name], images[name].shape) for name in images if name in models
        }

    def normalised(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Features as robust z-scores of the controls, if the plate is normalised."""
        if not self.controls:
            return values
        centre, spread = np.array(self.controls, np.float32)
        normalised: NDArray[np.float32] = (values - centre) / spread
        return normalised


class PlateEstimates:
    """A plate's estimates, each made again only when what it comes from has changed."""

    def __init__(self, catalog: Catalog, plate_id: int) -> None:
        self._catalog = catalog
        self._plate_id = plate_id
        self._known: dict[str, dict[str, Any]] = {}

    def estimated(self, name: str, made_from: object, estimate: Callable[[], Any]) -> Any:
        """The estimate of that name: the known one if it was `made_from` the same, else a new."""
        key = digest(made_from)
        for known in (self._stored(), self._known):
            if known.get(name, {}).get("from") == key:
                self._known[name] = known[name]
                break
        else:
            self._known[name] = {"from": key, "value": estimate()}
        return self._known[name]["value"]

    def _stored(self) -> dict[str, Any]:
        return self._catalog.plate_table.value(self._plate_id, "calibration")

    def is_kept(self, name: str, made_from: object) -> bool:
        """Whether the project has stored that estimate, made from the same."""
        return bool(self._stored().get(name, {}).get("from") == digest(made_from))

    def keep(self) -> None:
        """Store what was estimated. A preview stores nothing."""
        with self._catalog.transaction():
            estimates = self._stored() | self._known
            self._catalog.plate_table.set_value(self._plate_id, "calibration", estimates)

    def calibrated(self, recipe: Recipe) -> Recipe:
        """The recipe with the nuclei's automatic settings filled in."""

        def estimate() -> dict[str, Any]:
            plate = self._catalog.whole_plate(self._plate_id)
            if plate.layout == NO_IMAGES:
                return {}
            options = recipe.segmentation_options(plate)
            samples = sample_fields(
                plate,
                _FIELDS_FOR_SIZE,
                stack=recipe.stack.whole_stacks,
                channels=[recipe.outlined_channel],
            )
            # One at a time, to spare memory. Reading the first refuses a plate that is unreadable.
            fields = (images for _, images in chain([next(samples)], samples))
            return (
                segmenter_of(recipe, self._catalog.folder).calibrate(fields, options).model_dump()
            )

        if recipe.given:
            return recipe
        relevant = {"segmenter", "segmentation_version", "nuclei_channel", "nuclei", "stack"}
        if not recipe.nuclei_channel:
            relevant.add("cells_channel")
        made_from = {name: value for name, value in recipe.for_masks().items() if name in relevant}
        return recipe.calibrated(self.estimated("nuclei", made_from, estimate))

    def illumination(self, recipe: Recipe, workers: int | None) -> dict[str, Any]:
        """The illumination model of each unevenly lit channel, if the recipe corrects for it."""

        def estimate() -> dict[str, Any]:
            plate = self._catalog.whole_plate(self._plate_id)
            models = in_parallel(
                lambda name: _illumination_of(plate, name), plate.channels, workers
            )
            return {name: m.tolist() for name, m in models if np.ptp(m, axis=(1, 2)).any()}

        if recipe.table or recipe.stack.whole_stacks or not recipe.plate.even_light:
            return {}
        return dict(self.estimated("light", recipe.feature_version, estimate))


def _illumination_of(plate: Plate, channel: str) -> NDArray[np.float32]:
    def readable() -> Iterator[NDArray[Any]]:
        for each in scattered(plate.fields):
            with suppress(CellphenoError):  # reported when the field itself is measured
                yield plate.read(each, channel)

    return segmentation.estimate_illumination(islice(readable(), _FIELDS_FOR_ILLUMINATION))
