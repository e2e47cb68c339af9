import numpy as np
import pytest
from scipy.stats import entropy

from bipviewer.core import LEARNERS, InputError, SparseCoding, measure
from bipviewer.core.measures import coded_size, default_cutoff, relative_error


def holding(features, sparsity):
    return SparseCoding(
        n_components=len(features), sparsity=sparsity, initial_components=features, max_steps=0
    ).fit(features)


def test_figures_match_a_count_by_hand():
    learner = holding([[1, 0, 0, 0], [0, 0.6, 0.8, 0], [0, 0, 0, 1]], sparsity=2)
    X = np.array([[3, 0, 0, 0], [2, 3, 4, 0]], np.float32)  # codes (2, 0, 0) and (1, 4, 0)
    measures = measure(learner, X, cutoff=0.7)

    assert measures.objective == pytest.approx(((1 + 2 * 2) + (2 + 2 * 5)) / 2)
    assert measures.relative_error == pytest.approx(3 / 38)
    assert measures.active_codes == 1.5
    assert measures.feature_bits == 64 * 3
    assert measures.feature_bits_at(0.5) == 64 * 4
    assert measures.total_bits == 64 * (2 + 1500)  # the third feature is not in use
    assert measures.figures()["total_bits"] == measures.total_bits


def test_the_cutoff_is_the_reports_at_14_by_14_and_scales_with_the_side():
    assert default_cutoff(14 * 14) == pytest.approx(0.1)
    assert default_cutoff(28 * 28) == pytest.approx(0.05)


def test_samples_of_zeros_have_no_error():
    assert relative_error(np.zeros((2, 3)), np.zeros((2, 3))) == 0


def test_the_coded_size_is_the_entropy_of_the_levels():
    size, error = coded_size(holding(np.eye(8), sparsity=0), np.ones((3, 8), np.float32))
    assert size == pytest.approx(64 * entropy([8, 56], base=2) / 8)
    assert error == pytest.approx(0, abs=1e-10)


def test_the_coded_error_is_that_of_the_quantized_features():
    learner = holding([[0.96, 0.28]], sparsity=0)
    before = learner.components_.copy()
    _, error = coded_size(learner, before, step=1)  # the feature rounds to (1, 0)
    assert error == pytest.approx(0.28**2, rel=1e-5)
    np.testing.assert_array_equal(learner.components_, before)


def test_the_coded_size_can_be_left_out():
    measures = measure(holding(np.eye(2), sparsity=1), np.eye(2, dtype=np.float32), coded=False)
    assert (measures.coded_bytes, measures.coded_error) == (None, None)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_bytes_are_measured_like_floats_and_unfit_rows_are_refused():
    X = np.random.default_rng(0).integers(0, 256, (30, 9), np.uint8)
    learner = SparseCoding(n_components=3, max_steps=5, random_state=0).fit(X)
    assert measure(learner, X) == measure(learner, X.astype(np.float32))
    for rows, cause in ((X[:, :4], "rows of 9"), (X[:0], "rows of 9"), (X * np.nan, "NaN")):
        with pytest.raises(InputError, match=cause):
            measure(learner, rows)


def test_an_rbm_is_counted_at_the_reports_cutoff_and_at_the_common_one():
    X = np.random.default_rng(0).normal(size=(20, 49)).astype(np.float32)
    rbm = LEARNERS["rbm"](n_components=2, max_steps=0, random_state=0).fit(X)
    rbm.components_[:] = 0
    rbm.components_[:, :3] = 0.99, 0.14, 0.01  # the cut-offs are 0.2 and 0.02
    rbm.hidden_biases_[:] = 50, -50  # the second feature is never in use
    measures = measure(rbm, X)

    assert measures.figures() | {"cutoff": 0.02, "common_cutoff": 0.2} == pytest.approx(
        measures.figures()
    )
    assert (measures.feature_bits, measures.total_bits) == (64 * 4, 64 * (2 + 1000))
    assert (measures.bits().features, measures.bits().total) == (64 * 2, 64 * (1 + 1000))
    assert measures.figures()["common_feature_bits"] == 64 * 2
    assert measures.bits(0.5).features == measures.bits(report_cutoffs=True).features == 64 * 4
    assert measure(rbm, X, cutoff=0.005).bits().features == 64 * 6
