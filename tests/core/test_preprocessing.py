import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bipviewer.core.preprocessing import RowTransform, cut_patches, unwhiten_patches, whiten_picture


def test_whitening_weighs_each_frequency_by_the_filter():
    y, x = np.mgrid[:40, :50]
    waves = {0.1: np.cos(0.2 * np.pi * x), 0.25: np.sin(0.5 * np.pi * y)}
    picture = (5 + sum(waves.values())).astype(np.float32)[..., None]
    expected = sum(f * np.exp(-((f / 0.4) ** 4)) * wave for f, wave in waves.items())
    assert_allclose(whiten_picture(picture)[..., 0], expected / expected.std(), atol=1e-4)


def test_patches_are_slices():
    picture = np.arange(180).reshape(6, 10, 3)
    (row,) = cut_patches(picture, np.array([[2, 5]]), 4)
    assert_array_equal(row, picture[2:6, 5:9].ravel())


def test_zca_evens_out_the_variances_but_for_the_removed_mean():
    rng = np.random.default_rng(0)
    rows = (rng.standard_normal((4000, 6)) * [1, 1, 2, 2, 3, 3]).astype(np.float32)
    original = rows.copy()
    transform = RowTransform.fit_in_place(
        rows, remove_mean=True, normalize_contrast=False, zca=True
    )
    assert_allclose(np.linalg.eigvalsh(np.cov(rows.T)), [0, *[6 / 5] * 5], atol=0.05)
    assert_allclose(transform.apply_in_place(original), rows, atol=1e-5)


def test_contrast_normalization_evens_out_lengths():
    rng = np.random.default_rng(0)
    rows = (rng.standard_normal((50, 30)) * rng.uniform(1, 5, (50, 1))).astype(np.float32)
    RowTransform.fit_in_place(rows, remove_mean=False, normalize_contrast=True, zca=False)
    assert np.mean(rows**2, axis=1) == pytest.approx(1, abs=0.15)


def test_undoing_the_whitening_gives_a_shape_back():
    y, x = np.mgrid[-48:48, -48:48]
    picture = (x * np.exp(-(x**2 + y**2) / 30))[..., None].astype(np.float32)
    patch, whitened = picture[32:64, 32:64], whiten_picture(picture)[32:64, 32:64]
    undone = unwhiten_patches(whitened[None])
    likeness = [np.corrcoef(patch.ravel(), each.ravel())[0, 1] for each in (whitened, undone)]
    assert likeness[0] < 0.97 < 0.999 < likeness[1]
