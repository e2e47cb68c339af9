import itertools

import numpy as np
import pytest

from bipviewer.core import BIP
from bipviewer.core.analysis import amplitude_spectra, measure_geometry, overlap_map
from bipviewer.core.arrays import random_features
from bipviewer.core.priors import overlap_penalty


def grating(height, width, orientation, frequency):
    rows, columns = np.indices((height, width))
    angle = np.radians(orientation)
    stripes = np.cos(2 * np.pi * frequency * (columns * np.sin(angle) + rows * np.cos(angle)))
    return (stripes * np.outer(np.hanning(height), np.hanning(width))).reshape(1, -1)


def test_a_rising_diagonal_is_at_45_degrees():
    form = measure_geometry(np.flipud(np.eye(9)).reshape(1, -1), (9, 9, 1))
    assert (form.x[0], form.y[0], form.axis[0]) == pytest.approx((4, 4, 45))
    assert form.orientation[0] == pytest.approx(45, abs=1)
    assert form.extent[0] == form.length[0] == pytest.approx(np.sqrt(2) * np.arange(9).std())


def test_extent_is_the_rms_radius_whatever_the_scale_sign_or_channel():
    picture = np.zeros((5, 8, 3))
    picture[1, 1, 0], picture[1, 7, 2] = 30, -30
    form = measure_geometry(picture.reshape(1, -1), picture.shape)
    assert (form.x[0], form.y[0], form.extent[0], form.axis[0]) == pytest.approx((4, 1, 3, 0))


@pytest.mark.parametrize(("orientation", "frequency"), [(0, 0.2), (90, 0.4), (123, 0.271)])
def test_the_spectral_peak_is_the_gratings(orientation, frequency):
    form = measure_geometry(grating(16, 24, orientation, frequency), (16, 24, 1))
    assert form.orientation[0] == pytest.approx(orientation, abs=0.3)
    assert form.frequency[0] == pytest.approx(frequency, abs=0.002)


def test_the_spectrum_is_centred_and_upright():
    (spectrum,) = amplitude_spectra(grating(16, 16, 90, 0.25), (16, 16, 1))
    assert np.argwhere(spectrum > 0.999 * spectrum.max()).tolist() == [[32, 16], [32, 48]]


def test_dots_flat_features_and_zeros_have_no_peak():
    form = measure_geometry(np.array([np.eye(16)[6], np.ones(16), np.zeros(16)]), (4, 4, 1))
    assert np.isnan([form.orientation, form.frequency]).all()
    np.testing.assert_allclose(form.extent, [0, np.sqrt(2.5), np.nan])


def test_the_overlap_map_is_the_penalty_pixel_by_pixel():
    features = random_features(5, 18, np.random.default_rng(0))
    naive = sum(np.abs(first * second) for first, second in itertools.permutations(features, 2))
    overlap = overlap_map(3 * features, (2, 3, 3))
    np.testing.assert_allclose(overlap, naive.reshape(2, 3, 3).sum(axis=2), rtol=1e-5)
    assert overlap.sum() == pytest.approx(overlap_penalty(features))


def test_median_extent_falls_as_alpha_rises(photographs):
    medians = []
    for overlap in (0, 0.01, 0.1, 1):
        learner = BIP(overlap=overlap, max_steps=100, random_state=0).fit(photographs.train)
        medians.append(np.median(measure_geometry(learner.components_, (14, 14, 1)).extent))
    assert all(after < 0.9 * before for before, after in itertools.pairwise(medians)), medians
