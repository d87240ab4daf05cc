"""Finding the spots of one image, and outlining them."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.spots.calibration import LARGEST_SIZE, busiest_part, calibrated
from napari_cellpheno.segmentation.spots.fitting import FULL_WIDTH, Fit, Scale, checked_stack
from napari_cellpheno.segmentation.spots.noise import Curve, Values
from napari_cellpheno.segmentation.spots.peaks import HEIGHT, WIDTH, X, Y, Z
from napari_cellpheno.segmentation.spots.settings import SpotCalibration, SpotSettings


def find_spots(
    image: ArrayLike,
    *,
    size: float | None = None,
    sensitivity: float = 1.0,
    calibration: SpotCalibration | None = None,
) -> pd.DataFrame:
    """Find small bright spots, such as foci, puncta or single molecules.

    A spot is a peak that falls off on every side, and that stands out from the noise and texture
    of backgrounds as bright as its own. Edges, filaments and hot pixels do not count.

    Parameters
    ----------
    image
        A (y, x) image or (z, y, x) stack, of any type and scale.
    size
        The width of a typical spot at half its height, in pixels. It is estimated unless given.
    sensitivity
        From 0.1 to 3; it divides the threshold. Raise it if faint spots are missed.
    calibration
        The size and threshold from `calibrate_spots`. Without it they come from this image alone,
        so give one wherever counts are compared between images.

    Returns
    -------
    pandas.DataFrame
        A row for each spot: `y`, `x` and in a stack `z`, in pixels and planes from 0; `size`, its
        width at half its height; `brightness`, its height above its background in the image's
        units; and `strength`, as a multiple of the threshold at a sensitivity of 1.

    Raises
    ------
    CellphenoError
        If the image or a setting cannot be used.

    Examples
    --------
    >>> import numpy as np
    >>> y, x = np.mgrid[:64, :64]
    >>> light = 100 + 400 * np.exp(-((y - 20) ** 2 + (x - 30) ** 2) / 8)
    >>> find_spots(np.random.default_rng(0).poisson(light))[["y", "x"]].round().values
    array([[20., 30.]])
    """
    settings = SpotSettings.checked(size=size, sensitivity=sensitivity)
    if calibration and size:
        raise CellphenoError("A calibration has its own size. Give `size` to `calibrate_spots`.")
    stack = checked_stack(image)
    calibration = calibration or calibrated([busiest_part(stack)], settings.size, LARGEST_SIZE)
    spots = _spots(stack, calibration, settings.sensitivity)
    if np.shape(image) != stack.shape:
        del spots["z"]
    return pd.DataFrame(spots)


def _spots(stack: Image, calibration: SpotCalibration, sensitivity: float) -> dict[str, Values]:
    """The sensitivity only chooses among the same peaks, so a slider need not search again."""
    scale = Scale(calibration.size / FULL_WIDTH, calibration.depth / FULL_WIDTH)
    threshold = Curve(np.array(calibration.backgrounds), np.array(calibration.thresholds))
    threshold = threshold.times(scale.smoothed_height)
    fit = Fit(stack, scale)
    fit.take(threshold)
    found = np.concatenate([fit.spots, fit.peaks_left(threshold, 1 / sensitivity)])
    found = found[fit.strengths(found, threshold) >= 1 / sensitivity]
    found = found[np.lexsort(found[:, [X, Y, Z]].T)]
    variance = np.maximum(found[:, WIDTH] ** 2 - scale.blur**2, (scale.sigma / 2) ** 2)
    brightness = found[:, HEIGHT] * (1 + scale.blur**2 / variance)
    return {
        "z": found[:, Z],
        "y": found[:, Y],
        "x": found[:, X],
        "size": FULL_WIDTH * np.sqrt(variance),
        "brightness": brightness * (scale.axial_width / scale.depth if len(stack) > 1 else 1),
        "strength": fit.strengths(found, threshold),
    }


def outline_spots(spots: pd.DataFrame, shape: tuple[int, ...], depth: float) -> LabelImage:
    """A label image in which spots are numbered from 1, and reach as far as half their height."""
    labels = np.zeros((1, *shape)[-3:], np.int32)
    places = spots.reindex(columns=["z", "y", "x"], fill_value=0).to_numpy(float)
    radii = spots["size"].to_numpy(float) / 2
    _draw(labels, np.ascontiguousarray(places), radii, depth / 2)
    return labels.reshape(shape)


@kernel
def _draw(
    labels: LabelImage, places: NDArray[np.float64], radii: NDArray[np.float64], depth: float
) -> None:
    """Where spots overlap, a voxel goes to the one that it is nearest the middle of."""

    def reach(i: int, z: int, y: int, x: int) -> float:
        across = (y - places[i, 1]) ** 2 + (x - places[i, 2]) ** 2
        return float(across / radii[i] ** 2 + ((z - places[i, 0]) / depth) ** 2)

    def span(i: int, axis: int, radius: float) -> range:
        middle = places[i, axis]
        return range(
            max(int(middle - radius), 0), min(int(middle + radius) + 1, labels.shape[axis])
        )

    for i in range(len(places)):
        for z in span(i, 0, depth):
            for y in span(i, 1, radii[i]):
                for x in span(i, 2, radii[i]):
                    other = labels[z, y, x] - 1
                    if reach(i, z, y, x) <= (1 if other < 0 else reach(other, z, y, x)):
                        labels[z, y, x] = i + 1
    for i in range(len(places)):  # however small or crowded, a spot keeps its middle
        z = min(max(round(places[i, 0]), 0), len(labels) - 1)
        labels[z, max(round(places[i, 1]), 0), max(round(places[i, 2]), 0)] = i + 1
