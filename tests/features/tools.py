import inspect

import numpy as np
from hypothesis import strategies
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from napari_cellpheno.features import measure_cells
from napari_cellpheno.features.registry import FAMILIES
from napari_cellpheno.features.settings import PATTERN_FAMILIES

ALL = [family for family in FAMILIES if family not in PATTERN_FAMILIES]

# Lines, specks, chequerboards and scattered pieces: all the shapes that no one thinks of.
small_masks = arrays(
    np.uint8,
    array_shapes(min_dims=2, max_dims=2, max_side=14),
    elements=strategies.integers(0, 3),
).filter(np.any)


def measure(family, mask, image=None, **settings):
    """One family of one mask, with the object, family and channel cut from the names."""
    images = {} if image is None else {"C": image}
    table = measure_cells(images, {"O": mask}, families=[family], **settings)
    return table.rename(columns=lambda name: name.split("_", 2)[2].removesuffix("_C"))


def grid(radius):
    return np.mgrid[-radius : radius + 1, -radius : radius + 1]


def disc(radius, margin=2):
    return np.hypot(*grid(radius + margin)) <= radius


def shifted(image, inside, down, right):
    """The value at an offset from each pixel, or the pixel's own where that is not `inside`."""
    reach = max(abs(down), abs(right))
    window = np.s_[reach + down :, reach + right :], np.s_[: len(image), : image.shape[1]]
    there, valid = (np.pad(array, reach)[window[0]][window[1]] for array in (image, inside))
    return np.where(valid, there, image)


def two_level(random, shape):
    """Textured blotches from 180 to 250, and dim specks that keep the threshold below them."""
    inner = tuple(side - 20 for side in shape)
    blotches = ndimage.gaussian_filter(random.normal(size=inner), 3) > 0.03
    blotches = ndimage.binary_opening(blotches, np.ones((3, 3)))
    image = np.pad(blotches * random.integers(180, 251, inner), 10).astype(float)
    image[0, ::2] = image[-1, ::2] = 20
    return image


def assert_keywords_match(function, settings, besides):
    """The keyword-only parameters are the declared settings, and each is documented."""
    keywords = {
        name: parameter.default
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY and name not in besides
    }
    assert keywords == dict(settings())
    assert set(keywords) <= set(inspect.getdoc(function).splitlines())
