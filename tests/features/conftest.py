import numpy as np
import pytest
from scipy import ndimage


@pytest.fixture(scope="session")
def labels():
    """Blobs that touch each other and the border, with holes and some in several pieces."""
    random = np.random.default_rng(0)
    smooth = ndimage.gaussian_filter(random.normal(size=(90, 110)), 2.5)
    blobs = ndimage.label(smooth > 0.02)[0]
    blobs[blobs == 4] = 9
    blobs[:, 60:] += 100 * (blobs[:, 60:] > 0)
    blobs[random.random(blobs.shape) < 0.01] = 0
    return np.unique(blobs, return_inverse=True)[1]


@pytest.fixture(scope="session")
def image(labels):
    """12-bit texture in a 16-bit type."""
    smooth = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=labels.shape), 1)
    return np.interp(smooth, (smooth.min(), smooth.max()), (0, 4095)).astype(np.uint16)
