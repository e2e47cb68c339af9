import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import check_estimator

from bipviewer.core.errors import InputError
from bipviewer.core.learners.kl_supervised import KLClassifier, KLRegressor


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))[:900]
    return X[order] / 16, y[order]


@pytest.fixture(scope="module")
def documents():
    """Counts from four topics. Two words, which no topic favours, decide the rating."""
    rng = np.random.default_rng(0)
    rates = 40 * rng.dirichlet(np.full(4, 0.5), 400) @ rng.dirichlet(np.full(30, 0.3), 4)
    ratings = rng.random(400)
    rates = np.column_stack([rates, 6 * ratings, 6 * (1 - ratings)])
    return rng.poisson(rates), ratings


@pytest.mark.parametrize("cls", [KLClassifier, KLRegressor])
def test_scikit_learn_accepts_them(cls):
    check_estimator(cls(n_components=20, n_epochs=1), on_skip=None)


@pytest.mark.parametrize("cls", [KLClassifier, KLRegressor])
@pytest.mark.parametrize("loss", ["squared", "counts"])
@pytest.mark.parametrize("globally", [False, True])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_pandas_output_names_the_codes_and_leaves_predictions_alone(cls, loss, globally):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.poisson(3.0, (40, 5)), np.arange(100, 140), list("abcde"))
    y = (X["a"] > X["b"]).astype(int)

    def pipeline():
        model = cls(n_components=3, n_epochs=1, loss=loss, random_state=0)
        return make_pipeline(MaxAbsScaler(), model)

    plain = pipeline().set_output(transform="default").fit(X, y)
    methods = [name for name in ("predict", "predict_proba") if hasattr(cls, name)]
    with config_context(transform_output="pandas" if globally else "default"):
        framed = pipeline() if globally else pipeline().set_output(transform="pandas")
        codes = framed.fit_transform(X, y)
        answers = [getattr(framed, name)(X) for name in methods]
        score = framed.score(X, y)

    assert list(codes.columns) == [f"{cls.__name__.lower()}{j}" for j in range(3)]
    assert codes.index.equals(X.index)
    # A frame's memory runs down its columns, so float32 training sums in another order.
    tolerance = float(np.finfo(np.float32).eps) ** 0.5
    np.testing.assert_allclose(codes, plain.transform(X), atol=tolerance)
    for name, answer in zip(methods, answers, strict=True):
        assert type(answer) is np.ndarray
        np.testing.assert_allclose(answer, getattr(plain, name)(X), atol=tolerance)
    assert score == pytest.approx(plain.score(X, y), abs=tolerance)


def test_tuning_helps_a_classifier_with_few_features(digits):
    X, y = digits
    plain, tuned = (
        KLClassifier(n_components=8, n_epochs=epochs, random_state=0).fit(X[:600], y[:600])
        for epochs in (0, 30)
    )
    assert tuned.score(X[600:], y[600:]) > max(0.88, plain.score(X[600:], y[600:]) + 0.03)
    assert not np.allclose(tuned.components_, plain.components_, atol=0.05)


def test_tuning_helps_a_regressor_on_counts(documents):
    X, y = documents
    plain, tuned = (
        KLRegressor(loss="counts", n_components=4, n_epochs=epochs, random_state=0).fit(
            csr_array(X[:300]), y[:300]
        )
        for epochs in (0, 40)
    )
    assert tuned.score(X[300:], y[300:]) > plain.score(X[300:], y[300:]) + 0.2
    assert tuned.components_.min() > 0
    np.testing.assert_allclose(tuned.components_.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(tuned.predict(csr_array(X)), tuned.predict(X))


def test_given_features_are_used_and_left_alone(digits):
    X, y = digits
    given = X[:7].astype(np.float32)
    model = KLClassifier(initial_components=given, n_epochs=1).fit(X[:200], y[:200])
    assert model.transform(X[:2]).shape == (2, 7)
    np.testing.assert_array_equal(given, X[:7])


@pytest.mark.parametrize("sparsity", [1e-6, 1e6])
@pytest.mark.parametrize("mean", [1e-9, 100])
@pytest.mark.parametrize("loss", ["squared", "counts"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_extreme_priors_give_finite_predictions(digits, sparsity, mean, loss):
    X, y = digits[0][:20], digits[1][:20]
    knobs = {"sparsity": sparsity, "prior_mean": mean, "loss": loss, "initial_components": X[:3]}
    assert np.isfinite(KLClassifier(**knobs, n_epochs=2).fit(X, y).predict_proba(X)).all()
    assert np.isfinite(KLRegressor(**knobs, n_epochs=2).fit(X, y).predict(X)).all()


@pytest.mark.parametrize(
    ("knobs", "labels", "message"),
    [
        ({}, [1, 1, 1], "one class"),
        ({"sparsity": 0}, [0, 1, 1], "Sparsity λ"),
        ({"prior_mean": 0}, [0, 1, 1], "Prior mean p"),
        ({"loss": "counts", "signed": True}, [0, 1, 1], "positive codes"),
        ({"initial_components": np.ones((2, 5))}, [0, 1, 1], "5 entries each"),
    ],
)
def test_bad_input_is_named(knobs, labels, message):
    with pytest.raises(InputError, match=message):
        KLClassifier(**knobs).fit(np.eye(3), labels)
