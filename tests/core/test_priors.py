"""Priors that a user adds reach every optimizer, or are refused."""

import numpy as np
import pytest

from bipviewer.core import BIP, NMF, InputError, KLCoding, Prices, SparseCoding
from bipviewer.core.arrays import random_features, unit_rows
from bipviewer.core.online import sweep
from bipviewer.core.priors import overlap_penalty


def with_prior(cls, prior):
    class Extended(cls):
        def feature_priors(self):
            return [*super().feature_priors(), prior]

    return Extended


def roughness(features):
    return np.sum(np.diff(features) ** 2)


def smoothness(weight):
    def prices(features):
        steps = np.diff(features)
        gradient = np.pad(steps, ((0, 0), (1, 0))) - np.pad(steps, ((0, 0), (0, 1)))
        return Prices(gradient=2 * weight * gradient, curvature=8 * weight)

    return prices


@pytest.mark.parametrize("non_negative", [False, True])
def test_no_sweep_raises_the_objective_and_the_end_is_stationary(non_negative):
    rng = np.random.default_rng(0)
    codes, X = rng.laplace(size=(200, 5)), rng.normal(0.3, 1, size=(200, 12))
    A, E = (codes.T @ each / 200 for each in (codes, X + codes @ rng.random((5, 12))))
    entries, features = rng.random((5, 12)) * 4, np.abs(random_features(5, 12, rng))
    fixed = Prices(entries=entries, overlap=0.5, non_negative=non_negative)

    def objective(B):
        B = B.astype(float)
        priors = 0.5 * overlap_penalty(B) + np.sum(entries * np.abs(B)) + 30 * roughness(B)
        return 10 * (np.trace(B.T @ A @ B) - 2 * np.sum(B * E)) + priors

    values = [objective(features)]
    for _ in range(300):
        prices = fixed + smoothness(30)(features)
        sweep(features, A.astype("f4"), E.astype("f4"), prices, unit=1)
        values.append(objective(features))
    assert np.diff(values).max() < 1e-3 < values[0] - values[-1]
    for _ in range(200):
        nearby = unit_rows(features + 0.01 * rng.normal(size=features.shape))
        assert objective(np.abs(nearby) if non_negative else nearby) > values[-1] - 1e-3


@pytest.mark.parametrize("cls", [SparseCoding, BIP, KLCoding, NMF])
def test_a_price_for_each_entry_of_each_feature_empties_those_entries(cls, small_patches):
    dear = np.arange(64) % 8 == np.arange(8)[:, None]
    extended = with_prior(cls, lambda features: Prices(entries=1e3 * dear))
    X = small_patches.for_domain(cls.info.input_domain).train
    features = extended(n_components=8, max_steps=40, random_state=0).fit(X).components_
    assert not features[dear].any()
    assert np.count_nonzero(features) > 64


def test_a_smooth_prior_smooths(small_patches):
    plain, smooth = (
        cls(n_components=12, max_steps=60, random_state=0).fit(small_patches.train)
        for cls in (SparseCoding, with_prior(SparseCoding, smoothness(10)))
    )
    assert roughness(smooth.components_) < roughness(plain.components_) / 2


def test_the_reports_optimizer_refuses_a_prior_that_it_would_ignore(small_patches):
    with pytest.raises(InputError, match="Use the online one"):
        with_prior(BIP, smoothness(1))(optimizer="report").fit(small_patches.train)


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        (lambda B: Prices(gradient=B * np.nan, curvature=1), "NaN"),
        (lambda B: Prices(gradient=B), "needs a curvature"),
        (lambda B: Prices(gradient=B, curvature=np.ones(64)), "one finite number"),
        (lambda B: Prices(entries=-1.0), "0 or more"),
        (lambda B: Prices(entries=-np.abs(B)), "0 or more"),
        (lambda B: np.multiply(B, 2, out=B), "read-only"),
    ],
)
def test_a_mistaken_prior_is_refused(prior, cause, small_patches):
    with pytest.raises(ValueError, match=cause):
        with_prior(SparseCoding, prior)(n_components=6, max_steps=2).fit(small_patches.train)


@pytest.mark.parametrize("values", [np.square, np.sum])
def test_a_penalty_gives_one_number_a_row(values, small_patches, monkeypatch):
    learner, X = SparseCoding(n_components=6, max_steps=2), small_patches.train
    codes = learner.fit_transform(X)
    monkeypatch.setattr(type(learner.code_penalty()), "values", lambda _, codes: values(codes))
    with pytest.raises(InputError, match="one number for each row"):
        learner.objective(X, codes)
