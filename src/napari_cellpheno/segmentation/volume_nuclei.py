"""Finding nuclei in a stack."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from napari_cellpheno.segmentation import pixels, voxels
from napari_cellpheno.segmentation.blobs import Blobs, find_blobs
from napari_cellpheno.segmentation.pixels import Image, Labels, Mask
from napari_cellpheno.segmentation.settings import NucleiSettings
from napari_cellpheno.segmentation.voxels import Steps

WORKING_DIAMETER = 16  # larger nuclei are found on a coarser grid
SLABS = 12  # at most so many are searched for the size of nuclei
# Lengths are in nucleus diameters.
LEAST_BLUR, MOST_BLUR = 0.04, 0.09
GROUND_WIDTH = 2.3
EDGE_REACH = 0.25
RELIEF = 0.2  # the depth that a nucleus's full brightness is worth
NECK = 0.04  # a summit that stands this far above its saddle is a nucleus of its own
SMALLEST = 0.01  # volume
EDGE_LEVEL = 1.0
MERIT=0.5
POW=0.5
CAP=2
CLEAN = 40.0  # brightness over noise, below which more blur pays
FAINTEST = 0.15  # of a typical nucleus's edge level
NOISE_FLOOR = 4.0


def find_volume_nuclei(dna: ArrayLike, steps: Steps, settings: NucleiSettings) -> Labels:
    grey, step = voxels.as_grey(dna)
    if settings.polarity == "dark":
        grey = 1 - grey
    diameter = settings.diameter or _guess_diameter(grey, steps)
    if diameter is None:
        return np.zeros(grey.shape, np.int32)
    small, steps = voxels.coarsened(grey, steps, diameter / WORKING_DIAMETER)
    signal, level = _threshold(small, step * small.size / grey.size, steps, diameter, settings)
    mask = voxels.filled(signal > level)
    if mask.all() or not mask.any():
        return np.zeros(grey.shape, np.int32)
    depth = (ndimage.distance_transform_edt(mask, steps) / diameter).astype(np.float32)
    labels = _split(depth, signal / level, steps / diameter, settings.splitting)
    wanted = np.r_[False, _credible(labels, signal, depth, steps / diameter, settings.sensitivity)]
    labels = (np.cumsum(wanted) * wanted).astype(np.int32)[labels]
    return voxels.enlarge(labels, signal - level, grey.shape)


def _guess_diameter(grey: Image, steps: Steps) -> float | None:
    """From the round spots in slabs of a few planes, which are less noisy than single ones."""
    slabs = np.array_split(grey, max(1, round(len(grey) * min(1, steps[0] / 8))))
    spots = [find_blobs(slab.mean(axis=0))[0] for slab in slabs[:: -(-len(slabs) // SLABS)]]
    return Blobs(*map(np.concatenate, zip(*spots, strict=True))).typical_diameter()


def _threshold(
    grey: Image, step: float, steps: Steps, diameter: float, settings: NucleiSettings
) -> tuple[Image, Image]:
    """The smoothed stack less its background, and the brightness of the edges around each voxel."""
    for sigma in np.linspace(LEAST_BLUR, MOST_BLUR, 3) * diameter:
        signal = voxels.blur(grey, steps, sigma)
        slope = voxels.slope(signal, steps)
        signal -= voxels.background(signal, GROUND_WIDTH * diameter / steps[2])
        noise = voxels.noise(grey, steps, sigma, step)
        sampled = [pixels.sample(stack.reshape(-1, stack.shape[2])) for stack in (signal, slope)]
        typical = max(pixels.weighted_quantile(sampled[0], sampled[1] ** 2, 0.5), noise)
        if typical > CLEAN * noise:
            break
    weight = (slope * sigma / np.sqrt(typical * (np.abs(signal) + 0.3 * typical)) + 1e-6) ** 3
    total, count = (voxels.blur(x, steps, EDGE_REACH * diameter) for x in (weight * signal, weight))
    least = max(FAINTEST * typical, NOISE_FLOOR * noise) / settings.sensitivity
    return signal, np.maximum(EDGE_LEVEL * total / count, least, dtype=np.float32)


def _split(depth: Image, height: Image, steps: Steps, splitting: float) -> Labels:
    """A watershed from the summits of depth plus brightness."""
    mask = depth > 0
    if not splitting:
        return np.asarray(ndimage.label(mask)[0])
    land = (depth + RELIEF / 2 * np.clip(height, 0, 3)) * mask
    land = (voxels.blur(land, steps, 0.05) + NECK / splitting) * mask
    summits = local_maxima(reconstruction(land - NECK / splitting, land)) & mask
    return np.asarray(watershed(-land, ndimage.label(summits, np.ones((3, 3, 3)))[0], mask=mask))


def _credible(labels: Labels, signal: Image, depth: Image, steps: Steps, sensitivity: float) -> Mask:
    """A nucleus may be dimmer than its fellows, or thinner; patches of haze are both."""
    inside = labels > 0
    piece = labels[inside] - 1
    size = np.bincount(piece)
    light, bulk = (np.bincount(piece, image[inside]) for image in (signal, depth))
    brightness, thickness = (
        total / size / pixels.weighted_quantile(total / size, size, 0.5) for total in (light, bulk)
    )
    merit = np.clip(brightness, 0, CAP) ** POW * thickness
    return np.asarray((merit * sensitivity > MERIT) & (size * steps.prod() * sensitivity > SMALLEST))
