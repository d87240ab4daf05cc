import numpy as np
import pytest
from scipy import ndimage

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import correct_illumination, estimate_illumination
from tests.segmentation.fields import blank_fields, field

rows, columns = np.ogrid[-1:1:280j, -1:1:280j]
SHADE = (1 - 0.15 * (rows**2 + columns**2)) * (1 + 0.15 * columns)


@pytest.fixture(scope="module")
def even():
    return [field(14, room=20, seed=seed) for seed in range(24)]


def shaded(image):
    return (image - 1500.0) * SHADE + 1500  # the camera's offset is not shaded


def test_a_cells_place_no_longer_sets_its_brightness(even):
    model = estimate_illumination(shaded(image) for image, _ in even[1:])
    image, nuclei = even[0]
    before, after = shaded(image), correct_illumination(shaded(image), model)
    background = ~ndimage.binary_dilation(nuclei, iterations=4)

    def unevenness(seen):
        contrast, true = (
            ndimage.mean(a, nuclei, range(1, 51)) - np.median(a[background]) for a in (seen, image)
        )
        return np.std(np.log(contrast / true))

    assert unevenness(after) < 0.03 < 0.12 < unevenness(before)
    assert after[background].std() < 1.2 * image[background].std() < before[background].std()
    assert after.dtype == np.float32


def test_even_light_is_left_alone(even):
    model = estimate_illumination([image for image, _ in even])
    assert np.allclose(correct_illumination(even[0][0], model), even[0][0], rtol=0.005)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_few_fields_change_nothing(even, count):
    model = estimate_illumination([shaded(image) for image, _ in even[:count]])
    assert np.array_equal(correct_illumination(even[0][0], model), even[0][0])


@pytest.mark.parametrize("name", ["zeros", "not a number", "one row", "vignetted", "rgb"])
def test_blank_fields_give_no_gain(name):
    image = blank_fields()[name]
    model = estimate_illumination([image] * 8)
    assert (model[0] == 1).all()
    assert correct_illumination(image, model).shape == image.shape


def test_a_wrong_model_is_refused():
    with pytest.raises(CellphenoError, match="Estimate the illumination again"):
        correct_illumination(np.ones((9, 9)), np.ones((9, 9)))
