import numpy as np
import pytest

from bipviewer.core import BIP, BoostedSparseCoding, SparseCoding, TrainingData, knobs_of, measure
from bipviewer.core.arrays import random_features

FAMILY = [SparseCoding, BIP, BoostedSparseCoding]


def advance(learner, data, steps, **knobs):
    learner.set_params(**knobs)
    for _ in range(steps):
        learner.step(data.training_data)
    return measure(learner, data.validation, coded=False)


def started(cls, data, **knobs):
    learner = cls(**{"n_components": 48, "random_state": 0} | knobs)
    learner.start(data.training_data)
    return learner


@pytest.mark.parametrize("optimizer", ["online", "report"])
def test_bip_without_overlap_is_sparse_coding(small_patches, optimizer):
    knobs = {"n_components": 40, "max_steps": 25, "random_state": 3, "optimizer": optimizer}
    plain = SparseCoding(**knobs).fit(small_patches.train)
    bip = BIP(overlap=0, **knobs).fit(small_patches.train)
    np.testing.assert_array_equal(bip.components_, plain.components_)


@pytest.mark.parametrize("positive", [False, True])
def test_a_planted_dictionary_is_recovered(positive):
    rng = np.random.default_rng(99)  # not the learner's seed, or it would start from the answer
    planted = random_features(30, 25, rng)
    codes = rng.normal(0, 4, (3000, 30)) * (rng.random((3000, 30)) < 0.1)
    X = (np.abs(codes) if positive else codes) @ planted + rng.normal(0, 0.05, (3000, 25))
    learner = SparseCoding(n_components=36, positive_codes=positive, max_steps=200, random_state=0)

    matches = planted @ learner.fit(X).components_.T
    assert (matches if positive else np.abs(matches)).max(axis=1).min() > 0.98


@pytest.mark.parametrize("cls", FAMILY)
def test_the_penalty_has_no_half(cls):
    x = np.array([[1, 0]], np.float32)
    learner = cls(n_components=2, sparsity=0.8, initial_components=np.eye(2)).partial_fit(x)
    moments = learner.cross_moments_, learner.code_moments_
    assert moments[1][0, 0] / moments[0][0, 0] == pytest.approx(0.6)  # c²/cx, from training
    reloaded = cls(n_components=2, sparsity=0.8).set_state(learner.get_state())
    for codes in (learner.transform(x), learner.exact_codes(x), reloaded.transform(x)):
        np.testing.assert_allclose(codes, [[0.6, 0]], atol=1e-6)


def test_overlap_saves_bits_at_the_same_error(photographs):
    plain, mild, strong = (
        advance(started(BIP, photographs, n_components=150, overlap=overlap), photographs, 200)
        for overlap in (0, 0.01, 0.3)
    )
    assert mild.feature_bits <= 0.8 * plain.feature_bits
    assert mild.relative_error <= 1.03 * plain.relative_error
    assert strong.feature_bits <= 0.3 * plain.feature_bits


def test_features_take_shape_at_a_sparsity_that_random_ones_never_reach(photographs):
    noise = random_features(48, 196, np.random.default_rng(0))
    given = started(SparseCoding, photographs, sparsity=16, initial_components=noise)
    shaped = started(SparseCoding, photographs, sparsity=16)
    assert advance(given, photographs, 0).relative_error > 0.99
    assert advance(given, photographs, 60).relative_error < 0.9
    assert advance(shaped, photographs, 60).relative_error < 0.9


@pytest.mark.parametrize("cls", [SparseCoding, BIP])
def test_dragging_sparsity_to_its_end_and_back_restores_the_error(cls, small_patches):
    learner = started(cls, small_patches)
    before = advance(learner, small_patches, 150)
    highest = knobs_of(cls)["sparsity"].slider[1]
    assert advance(learner, small_patches, 100, sparsity=highest).active_codes < 1
    after = advance(learner, small_patches, 100, sparsity=2.0)
    assert after.relative_error == pytest.approx(before.relative_error, rel=0.05)


@pytest.mark.parametrize("optimizer", ["online", "report"])
def test_features_are_added_and_dropped_live(small_patches, optimizer):
    learner = started(BIP, small_patches, n_components=20, optimizer=optimizer)
    few = advance(learner, small_patches, 20)
    old = learner.components_.copy()
    learner.set_params(n_components=60).apply_knobs(small_patches.training_data)
    np.testing.assert_array_equal(learner.components_[:20], old)
    assert advance(learner, small_patches, 40).relative_error < 0.8 * few.relative_error

    most_used = learner.components_[learner.usage_ >= np.sort(learner.usage_)[-10]]
    learner.set_params(n_components=10).apply_knobs(small_patches.training_data)
    np.testing.assert_array_equal(learner.components_, most_used)
    assert advance(learner, small_patches, 5).relative_error < 1


@pytest.mark.parametrize("cls", FAMILY)
def test_feature_l1_gives_exact_zeros_and_positive_codes_no_negative_ones(cls, small_patches):
    zeros = []
    for feature_l1 in (0, 3):
        learner = started(cls, small_patches, feature_l1=feature_l1, positive_codes=True)
        advance(learner, small_patches, 40, predictor_weight=0.1)
        zeros.append(np.mean(learner.components_ == 0))
        assert learner.exact_codes(small_patches.test).min() == 0
        assert learner.feed_forward_codes(small_patches.test).min() == 0
    assert zeros[1] > zeros[0] + 0.05


@pytest.mark.parametrize("predictor_weight", [0, 100])
@pytest.mark.parametrize(
    ("cls", "optimizer"),
    [(BIP, {"optimizer": "online"}), (BIP, {"optimizer": "report"}), (BoostedSparseCoding, {})],
)
@pytest.mark.parametrize(
    ("knobs", "n_rows", "scale"),
    [
        ({"sparsity": 1e6}, 300, 1),
        ({"sparsity": 0}, 30, 1),
        ({"overlap": 100}, 300, 1),
        ({"feature_l1": 1e4}, 300, 1),
        ({"n_components": 1}, 300, 1),
        ({"n_components": 40}, 5, 1),
        ({}, 1, 1),
        ({}, 300, 0),
        ({}, 30, 1e6),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_extremes_give_unit_features_and_finite_codes(
    small_patches, cls, optimizer, predictor_weight, knobs, n_rows, scale
):
    X = scale * small_patches.train[:n_rows]
    learner = cls(n_components=12, max_steps=32, predictor_weight=predictor_weight, random_state=0)
    codes = learner.set_params(data_scale=1, **optimizer, **knobs).fit_transform(X)
    np.testing.assert_allclose(np.linalg.norm(learner.components_, axis=1), 1, atol=1e-5)
    assert np.isfinite(codes).all()
    assert learner.sparsity < 1e6 or not codes.any()


@pytest.mark.parametrize(
    ("cls", "knobs"),
    [
        (BIP, {"schedule": "annealed"}),
        (BIP, {"optimizer": "report", "schedule": "warm-start"}),
        (BoostedSparseCoding, {"block_batches": 9, "full_interaction": True}),
    ],
)
@pytest.mark.parametrize("saved_at", [3, 12, 19])
def test_resuming_is_exact(small_patches, cls, knobs, saved_at):
    first = started(cls, small_patches, predictor_weight=0.2, **knobs)
    advance(first, small_patches, saved_at)
    second = cls(**first.get_params()).set_state(first.get_state())
    for learner in (first, second):
        advance(learner, small_patches, 15)
    np.testing.assert_equal(first.get_state(), second.get_state())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_reports_optimizer_visits_each_row_once_an_epoch():
    # With fixed features, the first epoch's error is the sum of every row's own.
    X = np.random.default_rng(0).uniform(-0.9, 0.9, (617, 4)).astype(np.float32)
    learner = SparseCoding(
        n_components=4, initial_components=np.eye(4), optimizer="report", rate_scale=0, max_steps=3
    )
    learner.set_params(sparsity=2.0).fit(X)
    assert (learner.n_epochs_, learner.n_samples_seen_) == (1, 617)
    assert learner.epoch_error_ == pytest.approx(np.sum(X**2), rel=1e-5)


def test_the_reports_optimizer_stops_at_the_first_level_epoch(small_patches):
    learner, errors = started(SparseCoding, small_patches, optimizer="report"), []
    assert not learner.training_status().may_plateau
    while not learner.finished_:
        measures = advance(learner, small_patches, 8)
        errors.append(learner.epoch_error_)

    changes = np.abs(np.diff(errors)) / errors[:-1]
    assert changes[-1] < 0.01 <= changes[:-1].min()
    assert learner.n_samples_seen_ == 2000 * len(errors)
    online = advance(started(SparseCoding, small_patches), small_patches, 200)
    assert measures.objective < 1.05 * online.objective


def test_the_reports_optimizer_stops_after_twenty_epochs(small_patches, monkeypatch):
    monkeypatch.setattr("bipviewer.core.learners.sparse_coding._LEVEL_CHANGE", 0)
    learner = SparseCoding(n_components=5, optimizer="report").fit(small_patches.train[:100])
    assert learner.finished_
    assert learner.n_samples_seen_ == 2000


@pytest.mark.parametrize("optimizer", ["online", "report"])
def test_the_warm_start_is_bip_for_two_epochs_and_then_sparse_coding(small_patches, optimizer):
    knobs = {"optimizer": optimizer, "overlap": 0.1, "batch_size": 250}
    warm = started(BIP, small_patches, schedule="warm-start", **knobs)
    constant = started(BIP, small_patches, **knobs)
    for learner in (warm, constant):
        advance(learner, small_patches, 16)
    np.testing.assert_array_equal(warm.components_, constant.components_)

    constant.overlap_share_ = constant.statistics_age_ = 0
    for learner in (warm, constant):
        advance(learner, small_patches, 8)
    np.testing.assert_array_equal(warm.components_, constant.components_)


def test_annealing_lowers_overlap_steadily_and_keeps_the_run_awake(small_patches):
    learner = started(BIP, small_patches, n_components=16, overlap=1.0, schedule="annealed")
    advance(learner, small_patches, 40, batch_size=250)
    assert learner.overlap_share_ == 0.5
    assert np.mean(learner.components_ == 0) > 0.2
    advance(learner, small_patches, 60)
    assert learner.components_.all()
    assert not learner.training_status().may_plateau
    advance(learner, small_patches, 400)
    assert learner.training_status().may_plateau

    advance(learner, small_patches, 8, overlap=0.5)
    assert learner.overlap_share_ == pytest.approx(0.9)
    assert not learner.training_status().may_plateau


def test_the_reports_optimizer_waits_for_the_schedule(small_patches):
    learner = BIP(n_components=5, optimizer="report", rate_scale=0, schedule="annealed")
    learner.start(data := TrainingData(small_patches.train[:100]))
    while not learner.finished_:
        learner.step(data)
    assert learner.n_epochs_ == 10 + 2
