"""What is estimated once for a whole plate, and kept so that added wells change nothing."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.util import dtype_limits

from napari_cellpheno import segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.plates import Plate
from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.inputs.plates import sample_fields, scattered
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.catalog import Catalog

_FIELDS_FOR_SIZE = 6
_FIELDS_FOR_LIGHT = 24


@dataclass
class Calibration:
    """Plain values, as stored.

    `light` has the illumination model of each unevenly lit channel. `controls` has the centre and
    the spread of every column among the negative controls' cells, or nothing.
    """

    light: dict[str, Any] = field(default_factory=dict)
    controls: list[list[float]] = field(default_factory=list)
    digest: str = field(init=False)

    def __post_init__(self) -> None:
        self.digest = digest(self.light, self.controls)

    def evenly_lit(self, channel: str, image: NDArray[Any]) -> NDArray[Any]:
        """Integers become the fractions of their maximum that features take them for anyway."""
        if channel not in self.light:
            return image
        corrected = segmentation.correct_illumination(image, self.light[channel])
        corrected /= dtype_limits(image)[1]
        return corrected

    def normalised(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        if not self.controls:
            return values
        centre, spread = np.array(self.controls, np.float32)
        normalised: NDArray[np.float32] = (values - centre) / spread
        return normalised


class Estimates:
    """A plate's estimates, each made again only when what it comes from has changed."""

    def __init__(self, catalog: Catalog, plate_id: int) -> None:
        self._catalog, self._plate_id = catalog, plate_id
        self._known: dict[str, dict[str, Any]] = {}

    def estimated(self, name: str, made_from: object, estimate: Callable[[], Any]) -> Any:
        key = digest(made_from)
        for known in (self._stored(), self._known):
            if known.get(name, {}).get("from") == key:
                self._known[name] = known[name]
                break
        else:
            self._known[name] = {"from": key, "value": estimate()}
        return self._known[name]["value"]

    def _stored(self) -> dict[str, Any]:
        query = "SELECT calibration FROM plates WHERE id = ?"
        [(stored,)] = self._catalog.store.rows(query, [self._plate_id])
        return dict(json.loads(stored or "{}"))

    def is_kept(self, name: str, made_from: object) -> bool:
        return bool(self._stored().get(name, {}).get("from") == digest(made_from))

    def keep(self) -> None:
        """Store what was estimated. A preview stores nothing."""
        with self._catalog.store.transaction() as database:
            query = "UPDATE plates SET calibration = ? WHERE id = ?"
            database.execute(query, [json.dumps(self._stored() | self._known), self._plate_id])

    def sized(self, recipe: Recipe) -> Recipe:
        """The recipe with the nuclei's automatic settings filled in."""

        def estimate() -> dict[str, Any]:
            plate, whole = self._catalog.whole_plate(self._plate_id), recipe.stack.whole_stacks
            spacing = recipe.stack.spacing(plate) if whole else None
            samples = sample_fields(plate, _FIELDS_FOR_SIZE, stack=whole)
            dna = [images[recipe.nuclei_channel] for _, images in samples]
            return segmentation.calibrate(dna, recipe.nuclei, spacing=spacing).model_dump()

        if recipe.given:
            return recipe
        made_from = recipe.model_dump(
            include={"nuclei_channel", "nuclei", "stack", "segmentation_version"}
        )
        sized = recipe.with_settings(**self.estimated("nuclei", made_from, estimate))
        if (
            sized.nuclei.polarity == "dark"
            and not sized.cells_channel
            and sized.cells.reach is None
        ):
            return sized.with_settings(reach=0)  # in a smear the dark objects are whole cells
        return sized

    def light(self, recipe: Recipe, workers: int | None) -> dict[str, Any]:
        def estimate() -> dict[str, Any]:
            plate = self._catalog.whole_plate(self._plate_id)
            models = in_parallel(lambda name: _light_of(plate, name), plate.channels, workers)
            return {name: m.tolist() for name, m in models if np.ptp(m, axis=(1, 2)).any()}

        if recipe.table or recipe.stack.whole_stacks or not recipe.plate.even_light:
            return {}
        return dict(self.estimated("light", recipe.feature_version, estimate))


def _light_of(plate: Plate, channel: str) -> NDArray[np.float32]:
    def readable() -> Iterator[NDArray[Any]]:
        for each in scattered(plate.fields):
            with suppress(CellphenoError):  # reported when the field itself is measured
                yield plate.read(each, channel)

    return segmentation.estimate_illumination(islice(readable(), _FIELDS_FOR_LIGHT))
