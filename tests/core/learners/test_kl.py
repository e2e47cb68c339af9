import dataclasses

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import kl_div

from bipviewer.core import InputError, KLCoding
from bipviewer.core.arrays import random_features
from bipviewer.core.priors import overlap_gradient, overlap_penalty
from bipviewer.data import load_dataset
from bipviewer.runs.run import Run, replay

TUNING = {"n_components": 8, "fine_tune": True, "tuning_steps": 60, "batch_size": 64}


@pytest.fixture(scope="module")
def digits():
    return load_dataset("digits")


def test_it_recovers_planted_features():
    rng = np.random.default_rng(99)  # not the learner's seed, or it would start from the answer
    planted = random_features(12, 24, rng)
    X = (4 * rng.standard_normal((1500, 12)) * (rng.random((1500, 12)) < 0.15)) @ planted
    learner = KLCoding(n_components=16, max_steps=100, random_state=0).fit(X)
    assert np.abs(planted @ learner.components_.T).max(axis=1).min() > 0.95


def test_the_objective_is_the_stated_one(small_patches):
    X = small_patches.train[:50].astype(np.float64)
    learner = KLCoding(n_components=6, signed=False, max_steps=2, random_state=0)
    learner.set_params(sparsity=0.5, prior_mean=0.01).fit(X)
    codes = learner.transform(X)
    expected = np.sum((X - codes @ learner.components_) ** 2) + 0.5 * kl_div(codes, 0.01).sum()
    assert codes.min() > 0
    assert learner.objective(X, codes) == pytest.approx(expected / 50)


@pytest.mark.parametrize("fine_tune", [False, True])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_overlap_shrinks_the_features(digits, fine_tune):
    plain, shrunk = (
        Run("kl", digits, TUNING | {"fine_tune": fine_tune, "overlap": overlap}).train(40)
        for overlap in (0.0, 10.0)
    )
    assert overlap_penalty(shrunk.components) < 0.7 * overlap_penalty(plain.components)


def test_fine_tuning_another_runs_features_lowers_the_validation_error(digits):
    features = Run("sc", digits, {"n_components": 8}).train(30).components
    run = Run("kl", digits, TUNING, initial_components=features)
    np.testing.assert_allclose(run.snapshot().components, features, atol=1e-6)
    snapshot = run.train()
    assert snapshot.status == "settled"
    assert snapshot.curve.x == (0, 20, 40, 60)
    assert snapshot.curve.y[-1] < 0.8 * snapshot.curve.y[0]
    np.testing.assert_allclose(np.linalg.norm(snapshot.components, axis=1), 1, rtol=1e-5)


def test_edits_while_fine_tuning_resume_and_replay_exactly(digits):
    run = Run("kl", digits, TUNING | {"fine_tune": False})
    for edit in ({"fine_tune": True}, {"n_components": 5}, {"n_components": 9}, {"sparsity": 1.0}):
        run.train(3)
        run.edit(edit)
    resumed = Run.resume(run.snapshot(), digits).train(20)
    snapshot = run.train(20)
    *_, replayed = replay(snapshot, digits)
    for other in (resumed, replayed.snapshot()):
        np.testing.assert_array_equal(other.components, snapshot.components)
        assert other.curve == snapshot.curve
    run.edit({"fine_tune": False})
    assert run.train(2).curve is None


def test_fit_takes_labels_of_any_kind(digits):
    names = np.array(["even", "odd"], object)[digits.labels % 2]
    learner = KLCoding(**TUNING, max_steps=2).fit(digits.train, names)
    assert learner.classes_.tolist() == ["even", "odd"]
    with pytest.raises(InputError, match="classes with which it started"):
        learner.partial_fit(digits.train[:2], ["even", "prime"])


def test_fine_tuning_without_two_classes_is_refused_and_loses_nothing(digits, small_patches):
    one_class = dataclasses.replace(digits, labels=np.zeros_like(digits.labels))
    for dataset, message in ((small_patches, "labelled data"), (one_class, "one class")):
        run = Run("kl", dataset, {"n_components": 4})
        before = run.train(2).components
        with pytest.raises(InputError, match=message):
            run.edit({"fine_tune": True})
        np.testing.assert_array_equal(run.snapshot().components, before)


@pytest.mark.parametrize("sparsity", [1e-6, 1e6])
@pytest.mark.parametrize("mean", [1e-9, 100.0])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fine_tuning_under_extreme_priors_stays_finite(digits, sparsity, mean):
    knobs = TUNING | {"sparsity": sparsity, "prior_mean": mean, "tuning_steps": 2}
    assert np.isfinite(Run("kl", digits, knobs).train().curve.y).all()


def test_the_overlap_gradient_matches_finite_differences():
    features = np.random.default_rng(0).standard_normal((4, 6))
    expected = approx_fprime(features.ravel(), lambda flat: overlap_penalty(flat.reshape(4, 6)))
    np.testing.assert_allclose(overlap_gradient(features).ravel(), expected, rtol=1e-5)


def test_fine_tuning_reports_its_true_progress(digits):
    shares = []
    Run("kl", digits, TUNING | {"tuning_steps": 4}).train(None, lambda at, _: shares.append(at))
    assert shares == [0, 0.25, 0.5, 0.75]
