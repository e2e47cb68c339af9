import numpy as np
import pytest
from sklearn.decomposition import sparse_encode

from bipviewer.core import BoostedSparseCoding
from bipviewer.core.arrays import random_features
from bipviewer.core.priors import overlap_penalty


def quick(**knobs):
    return BoostedSparseCoding(**{"block_batches": 15, "random_state": 0} | knobs)


def finish(learner, dataset, **knobs):
    """Move knobs and step to the end. Return the number of features after each step."""
    learner.set_params(**knobs).apply_knobs(dataset.training_data)
    sizes = []
    while not learner.finished_:
        learner.step(dataset.training_data)
        sizes.append(len(learner.components_))
    return sizes


@pytest.fixture
def grown(small_patches):
    learner = quick(n_components=30)
    learner.start(small_patches.training_data)
    finish(learner, small_patches)
    return learner


@pytest.mark.parametrize("seed", range(3))
def test_validation_stops_near_the_planted_size(seed):
    rng = np.random.default_rng(seed)
    codes = rng.normal(0, 6, (2000, 30)) * (rng.random((2000, 30)) < 0.15)
    X = codes @ random_features(30, 100, rng) + rng.normal(0, 0.1, (2000, 100))
    learner = BoostedSparseCoding(random_state=seed).fit(X)
    size, curve = len(learner.components_), learner.curve()

    assert 30 <= size <= 50
    assert curve.chosen_x == size
    assert curve.x == tuple(range(0, size + 11, 10))
    gains = -np.diff(curve.y) / curve.y[:-1]
    assert gains[-1] <= 0.01 < gains[:-1].min()


def test_frequencies_rise_from_block_to_block(photographs):
    learner = BoostedSparseCoding(n_components=60, random_state=0).fit(photographs.train)
    power = np.abs(np.fft.fft2(learner.components_.reshape(6, 10, 14, 14))) ** 2
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(14), np.fft.fftfreq(14)))
    by_block = np.sum(power * frequency, axis=(1, 2, 3)) / power.sum(axis=(1, 2, 3))
    assert np.diff(by_block).min() > 0


def test_features_get_sparser_as_overlap_grows(small_patches):
    learners = [quick(n_components=30, overlap=a).fit(small_patches.train) for a in (0, 0.1, 1, 10)]
    assert np.diff([np.count_nonzero(learner.components_) for learner in learners]).max() < 0


def test_the_full_interaction_keeps_later_blocks_off_earlier_ones(small_patches):
    within, full = (
        quick(n_components=30, overlap=0.3, full_interaction=full).fit(small_patches.train)
        for full in (False, True)
    )
    np.testing.assert_array_equal(within.components_[:10], full.components_[:10])
    assert overlap_penalty(full.components_) < 0.8 * overlap_penalty(within.components_)


def test_blocks_appear_one_by_one_up_to_the_cap_without_early_stopping(small_patches):
    learner = quick(n_components=35, sparsity=1e3, early_stopping=False)
    learner.start(small_patches.training_data)
    assert learner.curve().chosen_x is None
    assert list(dict.fromkeys(finish(learner, small_patches))) == [10, 20, 30, 35]
    finish(learner, small_patches, early_stopping=True)
    assert len(learner.components_) == 10


def test_each_block_encodes_the_residual_of_those_before(grown, small_patches):
    X = small_patches.test[:20].astype(float)
    codes = grown.transform(X)
    for start in (0, 10, 20):
        block = grown.components_[start : start + 10].astype(float)
        expected = sparse_encode(X, block, algorithm="lasso_cd", alpha=1)
        np.testing.assert_allclose(codes[:, start : start + 10], expected, atol=1e-3)
        X = X - expected @ block


def test_the_curve_is_the_objective_on_the_validation_rows(grown, small_patches):
    V = small_patches.validation
    assert grown.curve().y[0] == pytest.approx(np.sum(V**2) / len(V), rel=1e-5)
    assert grown.curve().y[-1] == pytest.approx(grown.objective(V, grown.transform(V)), rel=1e-3)


def test_fit_never_learns_from_the_rows_that_it_holds_out():
    # Each row lies on an axis of its own, which only a feature that learned from it can explain.
    learner = quick(n_components=20, block_size=20, overlap=0, sparsity=1).fit(5 * np.eye(20))
    assert np.count_nonzero(np.abs(learner.components_).max(axis=0) > 0.9) <= 18
    assert learner.curve().y[-1] > 0.9 * learner.curve().y[0]


def test_moving_the_cap_keeps_the_earlier_blocks(grown, small_patches):
    first = grown.components_[:10].copy()
    for cap in (45, 15, 20):
        finish(grown, small_patches, n_components=cap)
        assert len(grown.components_) == grown.curve().x[-1] == cap
        np.testing.assert_array_equal(grown.components_[:10], first)


def test_an_edit_relearns_the_features_in_place(grown, small_patches):
    entries = np.count_nonzero(grown.components_)
    assert set(finish(grown, small_patches, overlap=5.0)) == {30}
    assert np.count_nonzero(grown.components_) < 0.7 * entries


def test_choosing_the_other_encoder_needs_no_more_training(grown, small_patches):
    assert finish(grown, small_patches, predictor_weight=0.2)
    assert not finish(grown, small_patches, encoder="feed-forward")
