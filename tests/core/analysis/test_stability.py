import numpy as np
import pytest

from bipviewer.core.analysis import stability
from bipviewer.core.arrays import random_features
from bipviewer.core.common_measure import relative_error


def test_the_matched_prior_reconstructs_as_well_as_the_lasso(small_patches):
    X, B = small_patches.validation[:40], random_features(50, 64, np.random.default_rng(0))
    codes = stability.three_codes(X, B, 1.0, stability.matched_prior(X, B, 1.0, 0.02))
    errors = [relative_error(X, codes[name] @ B) for name in (stability.L1, stability.KL)]
    assert errors[1] == pytest.approx(errors[0], rel=0.01)


def test_changes_of_the_input_have_the_stated_size():
    X = np.array([[0, 4, 0, 0, 0, 0]], np.float32)
    assert np.linalg.norm(stability.with_noise(X, 0.1, seed=0) - X) == pytest.approx(0.4)
    np.testing.assert_allclose(stability.shifted(X, (2, 3, 1), 0.25), [[0, 3, 1, 0, 0, 0]])
    np.testing.assert_allclose(stability.morphed(X, X + 8, 0.25), X + 2)


def test_relative_changes_are_bounded_even_from_zero():
    before, after = np.array([[3.0, 0], [0, 0], [0, 0]]), np.array([[1.0, 0], [0, 0], [0, 5]])
    np.testing.assert_allclose(stability.relative_changes(before, after), [1, 0, 2])
