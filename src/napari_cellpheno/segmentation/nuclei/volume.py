"""Finding nuclei in a stack."""

from typing import NamedTuple

import numpy as np
import scipy
import skimage
from numpy.typing import ArrayLike

from napari_cellpheno.segmentation import filters2d, filters3d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage, Mask
from napari_cellpheno.segmentation.filters3d import Steps
from napari_cellpheno.segmentation.nuclei.scale import Blobs, find_blobs
from napari_cellpheno.segmentation.settings import NucleiSettings

WORKING_DIAMETER = 16  # larger nuclei are found on a coarser grid
SLAB, MOST_SLABS = 8, 12  # the thickness in pixels, and number, of those searched for nuclei
# Lengths are in nucleus diameters.
BLURS = (0.04, 0.065, 0.09)
BACKGROUND_WIDTH = 3
EDGE_SIGMA = 0.2
RELIEF = 0.2  # the depth that a nucleus's full brightness is worth
NECK = 0.06  # a summit that stands this far above its saddle is a nucleus of its own
SMALLEST = 0.01  # volume
# Brightnesses are in deviations of the smoothed noise.
CLEAN = 40.0  # below it, more blur pays
LEAST_LEVEL = 4.0
LEAST_PEAK = 10.0
FAINTEST = 0.15  # of a typical nucleus's edge level
MERIT = 0.6  # thickness × root of brightness, where a typical nucleus has 1


class _Stain(NamedTuple):
    """The DNA signal of a stack, and its threshold."""

    signal: Image
    """The smoothed stack less its background, in deviations of its noise."""
    level: Image
    """The threshold on `signal`."""


def find_volume_nuclei(dna: ArrayLike, steps: Steps, settings: NucleiSettings) -> LabelImage:
    """`segment_nuclei` for a stack whose voxels have the size `steps`."""
    grey, voxel_noise = filters3d.as_grey(dna)
    if settings.polarity == "dark":
        grey = 1 - grey
    diameter = settings.diameter or _guess_diameter(grey, steps)
    if diameter is None:
        return np.zeros(grey.shape, np.int32)
    small, steps, voxel_noise = filters3d.coarsened(
        grey, steps, voxel_noise, diameter / WORKING_DIAMETER
    )
    steps = steps / diameter
    stain = _threshold(small, voxel_noise, steps, settings.sensitivity)
    mask = filters3d.filled(stain.signal > stain.level)
    if mask.all() or not mask.any():
        return np.zeros(grey.shape, np.int32)
    labels, depth = _fragments(mask, stain.signal / stain.level, steps, settings.splitting)
    wanted = np.r_[False, _is_nucleus(labels, stain.signal, depth, steps, settings.sensitivity)]
    labels = (np.cumsum(wanted) * wanted).astype(np.int32)[labels]
    return filters3d.enlarge(labels, stain.signal - stain.level, grey.shape)


def _guess_diameter(grey: Image, steps: Steps) -> float | None:
    """A typical nucleus's diameter, from round spots in slabs of planes, which are less noisy."""
    slabs = np.array_split(grey, max(1, round(len(grey) * min(1, steps[0] / SLAB))))
    spots = [find_blobs(slab.mean(axis=0))[0] for slab in slabs[:: -(-len(slabs) // MOST_SLABS)]]
    return Blobs(*map(np.concatenate, zip(*spots, strict=True))).typical_diameter()


def _threshold(grey: Image, voxel_noise: float, steps: Steps, sensitivity: float) -> _Stain:
    """Threshold each place at the brightness of the edges around it, as in 2D."""
    for sigma in np.maximum(BLURS, 0.7 * steps[2]):
        signal, slope = filters3d.smoothed(grey, steps, sigma, voxel_noise)
        slope *= sigma
        for plane in signal:  # each has its own background, as light fades with depth
            plane -= filters2d.background(plane, BACKGROUND_WIDTH / steps[2])
        values, slopes = filters3d.sample(signal), filters3d.sample(slope)
        typical = max(filters2d.weighted_quantile(values, slopes**2, 0.5), 1)
        if typical > CLEAN:
            break
    weight = np.abs(signal)
    weight += 0.3 * typical
    weight[:] = (slope / np.sqrt(typical * weight) + 1e-6) ** 3
    total, count = (filters3d.blur(x, steps, EDGE_SIGMA) for x in (weight * signal, weight))
    least = max(FAINTEST * typical, LEAST_LEVEL) / sensitivity
    return _Stain(signal, np.maximum(total / count, least))


def _least_voxels(steps: Steps) -> float:
    return max(12, SMALLEST / float(steps.prod()))


def _fragments(
    mask: Mask, height: Image, steps: Steps, splitting: float
) -> tuple[LabelImage, Image]:
    """Candidate nuclei and each voxel's depth, a clump at a time, as most of a stack is empty."""
    clumps, _ = scipy.ndimage.label(mask)
    labels, depth, count = np.zeros(mask.shape, np.int32), np.zeros(mask.shape, np.float32), 0
    for number, box in enumerate(scipy.ndimage.find_objects(clumps), 1):
        box = tuple(slice(max(side.start - 2, 0), side.stop + 2) for side in box)
        clump = clumps[box] == number
        if clump.sum() > _least_voxels(steps):
            own = scipy.ndimage.distance_transform_edt(clump, steps).astype(np.float32)
            parts = _split(own, height[box], steps, splitting) if splitting else clump
            labels[box][clump], depth[box][clump] = parts[clump] + count, own[clump]
            count += int(parts.max())
    return labels, depth


def _split(depth: Image, height: Image, steps: Steps, splitting: float) -> LabelImage:
    """A watershed from the summits of depth plus brightness."""
    clump, neck = depth > 0, NECK / splitting
    land = (depth + RELIEF / 2 * np.clip(height, 0, 3)) * clump
    land = (filters3d.blur(land, steps, 0.05) + neck) * clump
    summits = (
        skimage.morphology.local_maxima(skimage.morphology.reconstruction(land - neck, land))
        & clump
    )
    seeds, count = scipy.ndimage.label(summits, np.ones((3, 3, 3)))
    return np.asarray(
        skimage.segmentation.watershed(-land, seeds, mask=clump) if count > 1 else clump, np.int32
    )


def _is_nucleus(
    labels: LabelImage, signal: Image, depth: Image, steps: Steps, sensitivity: float
) -> Mask:
    """Which candidates are nuclei.

    Patches of haze are dim and thin beside nuclei. Well clear of noise, less is asked.
    """
    inside = labels > 0
    fragment = labels[inside] - 1
    size = np.bincount(fragment)
    peak = np.zeros(len(size), np.float32)
    np.maximum.at(peak, fragment, signal[inside])
    light, bulk = (np.bincount(fragment, image[inside]) / size for image in (signal, depth))
    real = (peak * sensitivity > LEAST_PEAK) & (size > _least_voxels(steps))
    if real.any():
        brightness, thickness = (
            mean / filters2d.weighted_quantile(mean, size * real, 0.5) for mean in (light, bulk)
        )
        merit = np.sqrt(np.clip(brightness, 0, 2)) * thickness * sensitivity
        real &= merit > np.where(light > CLEAN, MERIT / 2, MERIT)
    return np.asarray(real)
