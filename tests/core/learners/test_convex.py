import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from bipviewer import ConvexCoding, InputError, Run
from bipviewer.core.arrays import random_features
from bipviewer.core.learners import convex


@pytest.fixture(scope="module")
def fitted(small_patches):
    return ConvexCoding(random_state=0).fit(small_patches.train)


@pytest.mark.parametrize("cost", [0.5, 2.0])
def test_without_sparsity_it_shrinks_the_singular_values(small_patches, cost):
    X = small_patches.train
    coder = ConvexCoding(sparsity=0, feature_cost=cost, random_state=0).fit(X)
    values = np.linalg.svd(X / np.sqrt(len(X)), compute_uv=False)
    shrunk = np.maximum(values - cost / 2, 0)
    best = np.sum((values - shrunk) ** 2) + cost * shrunk.sum()
    assert coder.objective_ == pytest.approx(best, rel=1e-4)
    assert len(coder.components_) <= np.count_nonzero(shrunk)


def test_seeds_agree_on_the_objective(fitted, small_patches):
    other = ConvexCoding(random_state=1).fit(small_patches.train)
    assert other.objective_ == pytest.approx(fitted.objective_, rel=1e-3)


@pytest.mark.parametrize("steps", [3, 500])
def test_the_objective_is_that_of_the_training_rows_codes(photographs, steps):
    X = photographs.train[:2500, :36].astype(float)
    coder = ConvexCoding(sparsity=2.0, feature_cost=1.2, max_steps=steps, random_state=0).fit(X)
    codes = coder.transform(X)
    strengths = np.sqrt(np.mean(codes**2, axis=0))
    data_term = np.sum((X - codes @ coder.components_) ** 2) + 2 * np.abs(codes).sum()
    assert coder.objective_ == pytest.approx(data_term / 2500 + 1.2 * strengths.sum(), rel=1e-4)
    assert (np.diff(coder.strengths_) <= 0).all()


def test_it_finds_a_planted_dictionary_and_keeps_no_near_copies():
    rng = np.random.default_rng(5)
    planted = random_features(30, 64, rng)
    codes = rng.laplace(0, 3, (3000, 30)) * (rng.random((3000, 30)) < 0.1)
    X = codes @ planted + rng.normal(0, 0.05, (3000, 64))
    found = ConvexCoding(sparsity=1, feature_cost=0.3, random_state=0).fit(X).components_
    assert np.abs(planted @ found[:30].T).max(axis=1).min() > 0.99
    assert np.abs(np.triu(found @ found.T, 1)).max() < 0.95


def test_the_price_prunes_and_grows_it_and_the_curve_comes_down_to_one(small_patches):
    run = Run("convex", small_patches)
    first = run.train()
    assert first.curve.y[0] > 1.5
    assert first.curve.y[-1] == pytest.approx(1, abs=0.05)
    assert "heuristic" in first.curve.note
    run.edit({"feature_cost": 2.5})
    assert len(run.train().components) < 0.6 * len(first.components)
    run.edit({"feature_cost": 1.2})
    assert run.train().state["objective"] == pytest.approx(first.state["objective"], rel=2e-3)


@pytest.mark.parametrize(
    ("knobs", "words"), [({"n_components": 5}, "ceiling of 5"), ({"feature_cost": 99}, "μ = 99")]
)
def test_it_says_when_the_price_has_not_chosen_the_features(small_patches, knobs, words):
    with pytest.warns(ConvergenceWarning, match=words):
        ConvexCoding(random_state=0, **knobs).fit(small_patches.train)


def test_too_many_rows_are_refused():
    with pytest.raises(InputError, match="at most 200,000"):
        ConvexCoding().fit(np.ones((convex.MAX_ROWS + 1, 2)))
