import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn import decomposition

from bipviewer.core.arrays import unit_rows
from bipviewer.core.common_measure import relative_error
from bipviewer.core.learners.local_nmf import LocalNMF
from bipviewer.core.learners.nmf import NMF
from bipviewer.core.priors import overlap_penalty
from bipviewer.data import load_dataset

both = pytest.mark.parametrize("cls", [NMF, LocalNMF])


@pytest.fixture(scope="module")
def digits():
    return load_dataset("digits").for_domain("non-negative").train


@pytest.fixture(scope="module")
def fitted(digits):
    return {
        cls: cls(n_components=10, max_steps=200, random_state=0).fit(digits)
        for cls in (NMF, LocalNMF)
    }


@both
def test_codes_are_non_negative_least_squares(cls, fitted, digits):
    learner, X = fitted[cls], digits[:20]
    assert learner.components_.min() >= 0
    expected = [nnls(learner.components_.T, x)[0] for x in X]
    np.testing.assert_allclose(learner.transform(X), expected, atol=1e-3)


def test_nmf_fits_as_well_as_scikit_learns(fitted, digits):
    def error(model):
        return relative_error(digits, model.inverse_transform(model.transform(digits)))

    reference = decomposition.NMF(10, tol=1e-3, max_iter=1000, random_state=0).fit(digits)
    assert error(fitted[NMF]) < 1.05 * error(reference)


def test_local_nmf_overlaps_far_less(fitted):
    local, plain = (overlap_penalty(fitted[cls].components_) for cls in (LocalNMF, NMF))
    assert local < 0.2 * plain


@both
def test_planted_parts_are_found(cls):
    parts = unit_rows(np.repeat(np.eye(5), 4, axis=1))
    X = np.random.default_rng(0).exponential(size=(500, 5)) @ parts
    learner = cls(n_components=5, max_steps=100, random_state=0).fit(X)
    assert (learner.components_ @ parts.T).max(axis=0).min() > 0.99


@both
def test_given_features_start_as_their_magnitudes(cls, digits):
    given = unit_rows(np.random.default_rng(0).standard_normal((2, 64)))
    learner = cls(n_components=4, max_steps=0, initial_components=given).fit(digits)
    np.testing.assert_allclose(learner.components_[:2], np.abs(given), atol=1e-6)
    assert learner.components_.min() >= 0


@pytest.mark.parametrize("seed", range(4))
def test_two_parts_that_mirror_each_other_are_told_apart(seed):
    X = np.tile([[3.0, 1, 0, 0], [0, 0, 1, 3]], (50, 1))
    learner = NMF(n_components=2, max_steps=60, random_state=seed).fit(X)
    np.testing.assert_allclose(learner.inverse_transform(learner.transform(X)), X, atol=0.01)
