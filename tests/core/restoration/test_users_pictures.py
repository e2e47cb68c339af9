import warnings

import numpy as np
import pytest
from skimage import data

from bipviewer.core import InputError, denoise, estimate_sigma, inpaint, reconstruct
from bipviewer.core.restoration.canvas import Canvas
from bipviewer.core.restoration.coder import cosines
from bipviewer.core.restoration.noise import channel_noise

CLEAN = data.camera()[100:228, 200:328] * 0.6 + 50
NOISY = CLEAN + np.random.default_rng(0).normal(0, 20, CLEAN.shape)


def gain(clean, noisy, result):
    """Return the rise of each channel's PSNR, in decibels."""
    before, after = (np.mean((each - clean) ** 2.0, axis=(0, 1)) for each in (noisy, result))
    return 10 * np.log10(before / after)


def drawn(part, level):
    picture = NOISY.copy()
    picture[part] = level
    return picture


@pytest.mark.parametrize(
    "picture",
    [
        np.pad(NOISY, ((40, 40), (0, 0)), constant_values=16),
        np.pad(NOISY[:48, :48], 60, constant_values=128),
        drawn(np.hypot(*np.indices(CLEAN.shape) - 64) > 50, 30),
        drawn(np.s_[:40], np.linspace(40, 200, 128)),
    ],
    ids=["bars", "border", "circle", "scale"],
)
def test_drawn_parts_do_not_hide_the_noise(picture):
    assert estimate_sigma(picture.clip(0, 255).astype(np.uint8)) == pytest.approx(20, rel=0.15)


def test_a_flat_bar_stays_as_it_is():
    barred = np.pad(NOISY[:40, :40] - 60, ((12, 0), (0, 0)), constant_values=16).clip(0, 255)
    assert (denoise(barred.astype(np.uint8), 20)[:12] == 16).all()


def test_finding_no_noise_is_said():
    with pytest.warns(UserWarning, match="No noise was found"):
        denoise(np.uint8(np.indices((60, 60))[0] > 29))


@pytest.mark.parametrize(
    ("picture", "white"),
    [
        (np.uint16(CLEAN * 16), 4095),
        (np.uint16(CLEAN * 64), 16383),
        (np.int16(CLEAN), 255),
        (np.minimum(CLEAN, 100) / 10_000, 0.01),
        (np.uint16(NOISY.clip(0) * 4), 1023),
        (np.uint16(NOISY.clip(0) * 80), 16383),  # noise has lifted it above its white
        (np.uint16(drawn(np.s_[3, 4], 4095).clip(0) * 16), 4095),  # with a hot pixel
        (np.where(np.arange(128) == 5, NOISY, 0.5), 255),  # mostly black
    ],
)
def test_a_sigma_for_a_range_that_is_hardly_used_is_refused(picture, white):
    with pytest.raises(InputError, match=f"white={white} "):
        denoise(picture[:16], 10)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Check the picture")
        denoise(picture[:16], 10, white=white)


@pytest.mark.parametrize(("scale", "dtype"), [(257 / 20, "u2"), (1 / 255 / 20, "f4")])
def test_a_dark_picture_that_has_the_given_noise_needs_no_white(scale, dtype):
    dark = (NOISY[:48, :48].clip(0) * scale).astype(dtype)
    assert gain(CLEAN[:48, :48], dark / scale, denoise(dark, 1) / scale) > 4


def test_a_mark_of_missing_data_is_named():
    with pytest.warns(UserWarning, match="holds -9999"):
        denoise(drawn(np.s_[3, 4], -9999)[:32], 10, white=255)


@pytest.mark.parametrize(
    ("low", "high", "dtype"), [(0, 1, "f4"), (-1, 1, "f8"), (0, 255, "f4"), (0, 4095, "u2")]
)
def test_results_stay_within_the_pictures_range(low, high, dtype):
    edges = (low + (high - low) * (0.01 + 0.98 * (CLEAN[:40, :40] > 100))).astype(dtype)
    missing = np.random.default_rng(0).random(edges.shape) < 0.5
    for result in (reconstruct(edges, 2), inpaint(edges, missing), denoise(edges, 30, white=high)):
        assert low <= result.min() < result.max() <= high


COLOUR = data.chelsea()[90:154, 140:204] * 0.7 + 40


def with_noise(sigmas):
    noise = np.random.default_rng(0).normal(size=COLOUR.shape) * sigmas
    return np.rint(COLOUR + noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("features", [None, cosines((8, 8), 8)], ids=["learned", "grey"])
@pytest.mark.parametrize("sigmas", [(5, 20, 5), (8, 8, 25), (20, 0, 20)])
def test_each_channel_loses_its_own_noise(sigmas, features):
    noisy = with_noise(sigmas)
    result = denoise(noisy, features=features)
    assert gain(COLOUR, noisy, result)[np.argmax(sigmas)] > 8
    errors = np.sqrt(np.mean((result - COLOUR) ** 2, axis=(0, 1)))
    assert (errors < np.maximum(sigmas, 2)).all()
    assert estimate_sigma(noisy) == pytest.approx(np.sqrt(np.mean(np.square(sigmas))), rel=0.1)


@pytest.mark.parametrize("sigma", [3, 25])
def test_channels_with_even_noise_share_one_estimate(sigma):
    picture = with_noise(sigma)
    assert np.ptp(channel_noise(Canvas(picture))) == 0
    picture[..., 2] = 0
    assert np.ptp(channel_noise(Canvas(picture))) == 0
