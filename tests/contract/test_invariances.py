"""What cannot matter in theory does not matter in practice."""

import numpy as np
import pytest

from bipviewer.core import LEARNERS, measure
from tests.contract.cases import DATA, FEW, MANY, cases, learner_for, rows_for, unexplained

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Methods that describe a sample by the mean row plus features.
HAVE_A_MEAN = {"pca", "ica", "rbm", "srbm"}
# An RBM's hidden biases are in units of x², which float32 must hold. Its σ has a range to match.
WIDEST_SCALE = {"rbm": 1e14, "srbm": 1e14}


def assert_alike(learner, X, other, Y):
    """Rounding lets two trainings drift apart, so compare their figures."""
    ours, theirs = measure(learner, X[:500], coded=False), measure(other, Y[:500], coded=False)
    assert len(learner.components_) == len(other.components_)
    assert unexplained(learner, X) == pytest.approx(unexplained(other, Y), rel=0.05, abs=0.01)
    assert ours.active_codes == pytest.approx(theirs.active_codes, rel=0.1)
    assert ours.feature_bits == pytest.approx(theirs.feature_bits, rel=0.1)


@cases(
    [("digits", FEW, 65535), ("bars", FEW, 1e-22), ("faces", FEW, 1e22)],
    data=DATA,
    size=(FEW, MANY),
    scale=(1e-22, 1e-9, 255, 65535, 1e22),
)
def test_units_do_not_matter_where_the_knobs_match_them(method, data, size, scale):
    widest = WIDEST_SCALE.get(method, np.inf)
    scale = min(max(scale, 1 / widest), widest)
    X = rows_for(method, data)
    plain, scaled = (
        learner_for(method, factor, n_components=size, max_steps=45).fit(factor * X)
        for factor in (1, scale)
    )
    assert_alike(scaled, scale * X, plain, X)
    np.testing.assert_allclose(
        measure(scaled, scale * X, coded=False).relative_error,
        measure(plain, X, coded=False).relative_error,
        atol=0.02,
    )


@pytest.mark.parametrize(
    ("method", "knobs"),
    [
        ("bip", {"optimizer": "report"}),
        ("bip", {"predictor_weight": 0.1, "encoder": "feed-forward"}),
        ("bip", {"feature_l1": 1.0, "n_components": MANY}),
        ("boosted", {"full_interaction": True, "overlap": 0.1}),
        ("kl", {"overlap": 0.1}),
    ],
    ids=str,
)
@pytest.mark.parametrize("scale", [2.0**-70, 2.0**70])
def test_nor_do_they_matter_to_the_other_knobs(method, knobs, scale):
    X = rows_for(method, "digits")
    plain, scaled = (
        learner_for(method, factor, max_steps=25, **knobs).fit(factor * X) for factor in (1, scale)
    )
    assert_alike(scaled, scale * X, plain, X)


@cases(
    [("digits", MANY, 1e9, "float64"), ("bars", FEW, 1e3, "float32")],
    data=DATA,
    size=(FEW, MANY),
    offset=(1e3, 1e9),
    dtype=("float64",),
)
def test_an_offset_does_not_matter_to_a_method_with_a_mean(method, data, size, offset, dtype):
    assert LEARNERS[method].ignores_offsets == (method in HAVE_A_MEAN)
    if method in HAVE_A_MEAN:
        # Eighths, in 2ᵏ rows, shift without rounding, as does their mean. An RBM's sampling would
        # grow any rounding into the difference between two seeds.
        X = np.round(8 * rows_for(method, data)).astype(dtype) / 8
        X = X[: 1024 if len(X) > 1024 else 64]
        plain, shifted = (
            learner_for(method, n_components=size, max_steps=45).fit(X + each)
            for each in (0, offset)
        )
        assert_alike(shifted, X + offset, plain, X)


@cases([("digits", FEW)], data=DATA, size=(FEW, MANY))
def test_the_order_of_the_pixels_does_not_matter(method, data, size):
    X, rng = rows_for(method, data), np.random.default_rng(0)
    order, first = rng.permutation(X.shape[1]), rng.random((size, X.shape[1]))
    plain, permuted = (
        learner_for(method, n_components=size, max_steps=45, initial_components=first[:, each]).fit(
            X[:, each]
        )
        for each in (slice(None), order)
    )
    assert_alike(permuted, X[:, order], plain, X)
