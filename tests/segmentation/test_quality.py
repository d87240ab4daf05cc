import numpy as np
import pytest

from napari_cellpheno.segmentation import field_quality, flag_fields, quality
from tests.segmentation.fields import blank_fields, field


def test_only_blurred_and_burnt_fields_are_flagged():
    images = [field(count=count, seed=count)[0] for count in (1, 3, 10, 30, 60, 90)]
    images += [field(noise=0.12)[0], field()[0] // 8, blank_fields()["gaussian"]]
    images += [field(blur=0.15)[0], np.minimum(field()[0].astype(int) * 3 // 2, 4095)]
    flags = flag_fields([field_quality(image) for image in images])
    assert flags == [()] * 9 + [("out of focus",), ("saturated",)]


def test_bands_of_rows_leave_the_focus_as_it_is(monkeypatch):
    image = field(13, 30)[0]
    scores = []
    for rows in (7, len(image)):
        monkeypatch.setattr(quality, "_BAND_ROWS", rows)
        scores.append(field_quality(image).focus)
    assert scores[0] == pytest.approx(scores[1], rel=1e-5)


def test_focus_falls_with_blur():
    focus = [field_quality(field(blur=blur)[0]).focus for blur in (0.03, 0.06, 0.12, 0.24)]
    assert (np.diff(focus) < -0.1).all()


@pytest.mark.parametrize("name", ["zeros", "not a number", "one pixel", "gaussian", "vignetted"])
def test_a_blank_field_has_no_focus(name):
    focus, saturated = field_quality(blank_fields()[name])
    assert np.isnan(focus)
    assert saturated == 0


@pytest.mark.parametrize("ceiling", [255, 4095, 65535, 3900, 1.0])
def test_saturated_share(ceiling):
    image = np.minimum(np.linspace(0, 1.25 * ceiling, 10_000), ceiling).reshape(100, 100)
    assert field_quality(image).saturated == pytest.approx(0.2)


def test_too_few_fields_to_compare():
    assert flag_fields([]) == []
    assert flag_fields([(1.0, 0.0), (0.1, 0.2)]) == [(), ("saturated",)]
