import numpy as np
import pytest

from bipviewer.core import TrainingData


def test_weighted_batches_favour_long_rows_without_bias():
    rng = np.random.default_rng(0)
    X = (rng.normal(1, 1, (500, 3)) * rng.uniform(0.2, 3, (500, 1)) ** 2).astype(np.float32)
    data = TrainingData(X)
    batches = [data.weighted_batch(32, rng) for _ in range(2000)]

    moments = np.mean([(batch.rows.T * batch.weights) @ batch.rows for batch in batches], axis=0)
    np.testing.assert_allclose(moments, X.T @ X / len(X), rtol=0.02)
    assert np.mean([batch.weights.sum() for batch in batches]) == pytest.approx(1, rel=0.03)
    assert np.mean([batch.rows**2 for batch in batches]) > 1.5 * np.mean(X**2)


def test_rows_of_zeros_are_never_drawn_beside_others():
    X = np.zeros((100, 2), np.float32)
    X[[3, 50]] = 1
    batch = TrainingData(X).weighted_batch(10, np.random.default_rng(0))
    assert batch.rows.all()
    np.testing.assert_allclose(batch.weights @ batch.rows, X.mean(axis=0), rtol=1e-6)


@pytest.mark.parametrize("X", [np.eye(4, dtype=np.float32), np.zeros((50, 4), np.float32)])
def test_few_or_empty_rows_get_equal_weights(X):
    batch = TrainingData(X).weighted_batch(4, np.random.default_rng(0))
    np.testing.assert_array_equal(batch.rows, X[:4])
    np.testing.assert_array_equal(batch.weights, 0.25)
