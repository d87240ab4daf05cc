"""Profiles and alignments, against SciPy and known gains."""

import numpy as np
import pytest
from scipy.stats import median_abs_deviation

from napari_cellpheno.classifiers.alignment import Alignment, Profile


def fields(seed, features=50):
    return np.random.default_rng(seed).lognormal(5, 0.2, (10, 200, features))


def test_a_profile_is_the_median_and_mad_of_the_finite_values():
    values = fields(0, 3)
    values[0, :7, 0], values[1, 0, 0], values[..., 2] = np.nan, np.inf, np.nan
    profile = Profile.of(values)
    for column in (0, 1):
        finite = values[..., column][np.isfinite(values[..., column])]
        assert profile.cells[column] == len(finite)
        assert profile.centre[column] == pytest.approx(np.median(finite))
        expected = median_abs_deviation(finite, scale="normal")
        assert profile.spread[column] == pytest.approx(expected, rel=1e-4)
    assert np.isnan(profile.centre[2])


@pytest.mark.parametrize(("gain", "offset"), [(0.7, 0), (1.3, 0), (1, 300), (2, -400)])
def test_a_gain_and_an_offset_are_undone_far_from_the_controls_too(gain, offset):
    reference, profile = Profile.of(fields(0)), Profile.of(gain * fields(1) + offset)
    assert profile.is_shifted_from(reference)
    restored = Alignment.between(profile, reference).apply(np.full((1, 50), gain * 300 + offset))
    assert np.median(abs(restored - 300)) < 6


@pytest.mark.parametrize("seed", range(1, 6))
def test_sampling_noise_is_no_shift_and_is_left_alone(seed):
    reference, profile = Profile.of(fields(0)), Profile.of(fields(seed))
    assert not profile.is_shifted_from(reference)
    assert Alignment.between(reference, reference) is None
    alignment = Alignment.between(profile, reference)
    assert alignment is None or np.mean(alignment.scale == 1) > 0.75


def test_constant_and_empty_features_come_to_no_harm():
    ours, theirs = fields(0, 4), 1.3 * fields(1, 4)
    ours[..., 0] = theirs[..., 0] = theirs[..., 1] = 0
    ours[..., 2] = np.nan
    alignment = Alignment.between(Profile.of(theirs), Profile.of(ours))
    assert np.isfinite(alignment).all()
    assert alignment.apply(np.full((1, 4), 9.0))[0, [0, 2]].tolist() == [9, 9]
