"""How the built-in methods learn, beyond the contract."""

import numpy as np
import pytest

from bipviewer.core import (
    LEARNERS,
    TrainingData,
)
from bipviewer.testing.cases import FEW, MANY, complaints, stepped
from tests.contract.cases import learner_for, rows_for

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("method", LEARNERS)
def test_a_few_new_rows_are_learned_from_or_it_says_not(method):
    learner = learner_for(method).fit(rows_for(method, "digits"))
    before = learner.components_.copy()
    said = complaints(lambda: learner.partial_fit(rows_for(method, "bars")[:5]))
    assert ("has not learned from these" in said) == np.array_equal(learner.components_, before)


@pytest.mark.parametrize("method", LEARNERS)
def test_starting_features_are_not_cut_off_in_silence(method):
    X = rows_for(method, "digits")
    learner = learner_for(method, initial_components=X[: FEW + 5], max_steps=0)
    with pytest.warns(UserWarning, match=f"first {FEW} of the {FEW + 5} starting features"):
        learner.fit(X)


@pytest.mark.parametrize("method", ["rbm", "srbm"])
def test_lowering_sigma_silences_no_unit(method):
    X = rows_for(method, "bars")
    learner = stepped(learner_for(method, sigma=4.0), X, 60)
    before = learner.encode(X).mean(axis=0)
    learner.set_params(sigma=1.0).apply_knobs(TrainingData(X))
    np.testing.assert_allclose(learner.encode(X).mean(axis=0), before, rtol=0.5)


def test_a_sparse_rbm_wakes_its_silent_units():
    X = rows_for("srbm", "digits")
    learner = stepped(learner_for("srbm", n_updates=2000), X, 20)
    learner.hidden_biases_[:3] = -1000
    assert stepped(learner, X, 60).encode(X).mean(axis=0).min() > 0.005


def test_fewer_local_parts_still_cover_every_pixel():
    X = rows_for("lnmf", "bars")
    learner = stepped(learner_for("lnmf", n_components=MANY), X, 60)
    learner.set_params(n_components=FEW).apply_knobs(TrainingData(X))
    assert learner.components_.max(axis=0).min() > 0.1
