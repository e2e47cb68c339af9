import numpy as np
import pytest
from sklearn.decomposition import FastICA

from bipviewer.core.arrays import unit_rows
from bipviewer.core.learners import ica
from bipviewer.core.learners.ica import ICA
from bipviewer.core.learners.pca import PCA


@pytest.fixture(scope="module")
def mixture():
    rng = np.random.default_rng(0)
    mixing = unit_rows(rng.standard_normal((6, 10)))
    return rng.laplace(size=(4000, 6)) @ mixing + 3, mixing


def worst_match(found, wanted):
    return np.abs(unit_rows(found) @ unit_rows(wanted).T).max(axis=0).min()


@pytest.mark.parametrize("n_samples", [30, 2000])
def test_pca_leaves_the_error_of_the_discarded_singular_values(n_samples, small_patches):
    X = small_patches.intensities.train[:n_samples].astype(np.float64)
    pca = PCA(n_components=10).fit(X)
    squares = np.linalg.svdvals(X - X.mean(axis=0)) ** 2
    error = np.sum((X - pca.inverse_transform(pca.transform(X))) ** 2)
    assert error == pytest.approx(squares[10:].sum(), rel=1e-4)
    np.testing.assert_allclose(pca.components_ @ pca.components_.T, np.eye(10), atol=1e-5)
    np.testing.assert_allclose(pca.curve().y, squares[:10] / n_samples, rtol=1e-4)
    assert (pca.finished_, pca.curve().note) == (True, "")


@pytest.mark.parametrize("cls", [PCA, ICA])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize(("n_samples", "rank"), [(2000, 63), (8, 7)])
def test_m_is_capped_at_the_rank(cls, scale, n_samples, rank, small_patches):
    X = scale * small_patches.train[::-1][:n_samples]  # each patch has lost its mean
    learner = cls(n_components=100, max_steps=2, random_state=0).fit(X)
    assert learner.components_.shape == (rank, 64)
    assert f"capped at {rank}" in learner.curve().note
    np.testing.assert_allclose(learner.decode(learner.encode(X)), X, atol=2e-3 * scale)


def test_ica_finds_planted_sources_as_scikit_learn_does(mixture):
    X, mixing = mixture
    learner = ICA(n_components=6, random_state=0).fit(X)
    reference = FastICA(6, tol=1e-8, whiten_solver="svd", random_state=0).fit(X)
    assert learner.finished_
    assert learner.n_steps_ < 30
    assert worst_match(learner.components_, mixing) > 0.99
    assert worst_match(learner.components_, reference.mixing_.T) > 0.9999


def test_an_iteration_spread_over_steps_is_the_same(mixture, monkeypatch):
    whole = ICA(n_components=6, max_steps=2, random_state=0).fit(mixture[0])
    monkeypatch.setattr(ica, "_SAMPLES_A_STEP", 1500)
    spread = ICA(n_components=6, max_steps=6, random_state=0).fit(mixture[0])
    np.testing.assert_allclose(spread.components_, whole.components_, atol=1e-4)


def test_ica_starts_from_given_features_and_keeps_their_signs(mixture):
    X, mixing = mixture
    for steps in range(3):
        learner = ICA(n_components=6, max_steps=steps, initial_components=mixing).fit(X)
        assert np.sum(learner.components_ * mixing, axis=1).min() > 0.99


def test_pca_in_batches_is_pca_of_all_rows(small_patches):
    X = small_patches.train[:900, :20] + np.linspace(0, 3, 900, dtype=np.float32)[:, None]
    whole, batches = PCA(n_components=20).fit(X), PCA(n_components=20)
    for batch in np.split(X, [200, 201, 650]):
        batches.partial_fit(batch)
    np.testing.assert_allclose(batches.mean_, X.mean(axis=0), atol=1e-4)
    np.testing.assert_allclose(batches.explained_variance_, whole.explained_variance_, rtol=1e-4)
    np.testing.assert_allclose(batches.components_, whole.components_, atol=1e-3)


def test_pca_of_very_large_data_finds_the_leading_variance(small_patches, monkeypatch):
    exact = PCA(n_components=8).fit(small_patches.train)
    monkeypatch.setattr("bipviewer.core.learners.pca._LARGEST_EXACT", 30)
    quick = PCA(n_components=8).fit(small_patches.train)
    assert not np.array_equal(quick.explained_variance_, exact.explained_variance_)
    np.testing.assert_allclose(quick.explained_variance_, exact.explained_variance_, rtol=1e-2)
