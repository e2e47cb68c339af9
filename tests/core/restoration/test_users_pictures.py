import numpy as np
import pytest
from skimage import data

from bipviewer.core import denoise, estimate_sigma, inpaint, reconstruct

CLEAN = data.camera()[100:228, 200:328] * 0.6 + 50
NOISY = CLEAN + np.random.default_rng(0).normal(0, 20, CLEAN.shape)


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
        (CLEAN / CLEAN[:16].max() / 100, 0.01),
    ],
)
def test_a_sigma_for_a_range_that_is_hardly_used_is_queried(picture, white):
    with pytest.warns(UserWarning, match=f"white={white} "):
        denoise(picture[:16], 10)
    denoise(picture[:16], 10, white=white)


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
