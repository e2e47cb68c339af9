from itertools import permutations

import numpy as np
import pytest

from bipviewer import InputError, Run, load_dataset
from bipviewer.core.analysis import match_features, recovery
from bipviewer.core.arrays import unit_rows


def test_a_shuffled_copy_is_paired_back_with_its_signs():
    rng = np.random.default_rng(0)
    features, factors = rng.standard_normal((9, 20)), rng.uniform(-5, 5, (9, 1))
    others = rng.permutation(features * factors)
    pairs = match_features(features, others)
    assert pairs.agreement == pytest.approx(1)
    aligned = pairs.signs[:, None] * unit_rows(others[pairs.second])
    np.testing.assert_allclose(aligned, unit_rows(features[pairs.first]))


def test_no_other_pairing_agrees_more():
    rng = np.random.default_rng(1)
    few, many = (unit_rows(rng.standard_normal((count, 3))) for count in (4, 6))
    alike = np.abs(few @ many.T)
    best = max(alike[range(4), each].mean() for each in permutations(range(6), 4))
    assert best < alike.max(axis=1).mean()  # so some features want the same partner
    for pairs in match_features(few, many), match_features(many, few):
        assert pairs.agreement == pytest.approx(best)
        assert len(set(pairs.first)) == len(set(pairs.second)) == 4
        assert (np.diff(pairs.similarities) <= 0).all()


def test_recovery_counts_missing_features_and_not_spare_ones():
    truth = np.eye(8)[:4]
    assert recovery(np.eye(8), truth).score == 1
    found = recovery(np.array([truth[0], -truth[0], 0.8 * truth[1] + 0.6 * np.eye(8)[7]]), truth)
    assert (found.score, found.found, found.known) == (pytest.approx(1.8 / 4), 1, 4)
    with pytest.raises(InputError, match="cannot be matched"):
        recovery(np.eye(7), truth)


@pytest.mark.parametrize("settings", [{}, {"whitening": "frequency"}, {"whitening": "zca"}])
def test_the_bars_carry_their_true_features_as_prepared(settings):
    data = load_dataset("bars", n_patches=500, **settings)
    steps = np.diff(data.test, axis=0)  # without any offset
    codes = np.linalg.lstsq(data.info.truth.T, steps.T, rcond=1e-4)[0]
    np.testing.assert_allclose(codes.T @ data.info.truth, steps, atol=1e-2)


def test_a_run_finds_the_bars_and_other_data_has_no_truth(small_patches):
    run = Run("sc", load_dataset("bars", n_patches=2000), {"n_components": 20}).train(150)
    assert recovery(run.components, run.data.truth).found == 16
    assert small_patches.info.truth is None
    assert load_dataset("bars", n_patches=500, log_intensity="on").info.truth is None
