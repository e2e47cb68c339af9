"""Every method learns or says why not, wherever it starts and whenever it stops."""

import copy

import numpy as np
import pytest

from bipviewer.core import (
    LEARNERS,
    DivergenceError,
    TrainingData,
    knobs_of,
    measure,
    overlap_penalty,
)
from bipviewer.core.solvers.features import DATA_WEIGHT
from tests.contract.cases import (
    DATA,
    FEW,
    MANY,
    SEEDS,
    cases,
    complaints,
    learner_for,
    objective,
    rows_for,
    stepped,
    unexplained,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# As pictures really come: each a function of rows from 0 to 1.
FORMS = {
    "0-1": lambda X: X,
    "0-255": lambda X: 255 * X,
    "16 bits": lambda X: 65535 * X,
    "offset": lambda X: 1000 + 255 * X,
    "faint": lambda X: X / 255,
    "few rows": lambda X: 3 * X[:9],
}
# A setting of each knob that is hard on random features, but leaves plenty to learn.
HARD = {"sparsity": 3, "overlap": 5, "sigma": 1.5}  # times the default
BITS_AN_ENTRY = 64


def has_learned(learner, X):
    """Return whether it beats the mean row and, unless it begins at its best, its own start."""
    start = copy.deepcopy(learner).set_params(max_steps=0).fit(X)
    is_exact = unexplained(start, X) < 1e-3 or not hasattr(learner, "usage_")
    return unexplained(learner, X) < 0.9 and (
        is_exact or objective(learner, X) < 0.97 * objective(start, X)
    )


def sliders(method):
    knobs = knobs_of(LEARNERS[method]).values()
    return [k for k in knobs if k.slider and k.live and k.shown and not k.advanced]


@cases([("digits", MANY, 0), ("bars", FEW, 1)], data=DATA, size=(FEW, MANY), seed=SEEDS)
def test_it_learns_from_data_of_unit_scale(method, data, size, seed):
    X = rows_for(method, data)
    learner = learner_for(method, n_components=size, random_state=seed)
    assert has_learned(learner.fit(X), X)


@cases(
    [("digits", "0-1", MANY), ("faces", "16 bits", FEW), ("bars", "offset", FEW)],
    data=DATA,
    form=FORMS,
    size=(FEW, MANY),
)
def test_in_any_form_it_learns_or_says_why_not(method, data, form, size):
    X = rows_for(method, data)
    X = FORMS[form]((X - X.min()) / np.ptp(X))
    learner = learner_for(method, n_components=size, max_steps=100)
    try:
        said = complaints(lambda: learner.fit(X))
    except DivergenceError as error:
        said = str(error)
    assert said or has_learned(learner, X)


@cases([("digits", MANY, 0)], data=DATA, size=(FEW, MANY), seed=SEEDS[:2])
def test_a_cold_start_ends_near_where_an_edit_does(method, data, size, seed):
    X = rows_for(method, data)
    edited = learner_for(method, n_components=size, random_state=seed)
    hard = {
        name: HARD[name] * value for name, value in edited.knob_values().items() if name in HARD
    }
    if not hard:
        edited.n_components, hard = size // 2, {"n_components": size}
    stepped(stepped(edited, X, 100).set_params(**hard), X, 200)
    cold = stepped(type(edited)(**edited.get_params()), X, 200)
    assert_about_as_good(cold, edited, X)


@cases([("digits", FEW)], data=DATA, size=(FEW, MANY))
def test_dragging_a_knob_to_its_end_and_back_recovers(method, data, size):
    X = rows_for(method, data)
    # A sparse RBM's biases take more updates to come back than the brief plan has.
    knobs, steps = ({"n_updates": 4000}, 400) if method == "srbm" else ({}, 150)
    settled = stepped(learner_for(method, n_components=size, **knobs), X, steps)
    for knob in sliders(method):
        ends = knob.slider if knob.name != "n_components" else (1, 2 * size)
        for end in map(knob.kind, ends):
            dragged = stepped(copy.deepcopy(settled).set_params(**{knob.name: end}), X, 30)
            stepped(dragged.set_params(**settled.knob_values()), X, steps)
            assert_about_as_good(dragged, settled, X, f"{knob.name} = {end}")


def assert_about_as_good(learner, other, X, what=""):
    """Allow a tenth more of the objective, plus a few per cent of the data's variance."""
    variance = X.var(axis=0).sum()
    assert objective(learner, X) < 1.1 * objective(other, X) + 0.03 * variance, what
    # An edit can keep features that do not pay for their overlap, and so have less error.
    if not full_objective(learner, X) < full_objective(other, X):
        assert unexplained(learner, X) < 1.15 * unexplained(other, X) + 0.03, what


def full_objective(learner, X):
    """Return the objective with the price of the overlap, which boosting counts by the block."""
    features, size = learner.components_, getattr(learner, "block_size", learner.n_components)
    blocks = np.split(features, range(size, len(features), size))
    price = getattr(learner, "overlap", 0) * sum(map(overlap_penalty, blocks))
    return objective(learner, X) + price / DATA_WEIGHT


@cases([("digits", MANY, 0)], data=DATA, size=(FEW, MANY), seed=SEEDS[:2])
def test_no_step_stands_out_from_its_neighbours(method, data, size, seed):
    X = rows_for(method, data)
    learner = stepped(learner_for(method, n_components=size, random_state=seed), X, 40)
    figures = []
    for _ in range(70):
        found = measure(stepped(learner, X, 1), X[:100], coded=False)
        # Flat features have no entry above the cut-off, and a ratio to nothing means nothing.
        figures.append((max(found.feature_bits, BITS_AN_ENTRY * size), found.relative_error + 0.02))
    figures = np.array(figures)
    for gap in (1, 5):
        before, now, after = figures[: -2 * gap], figures[gap:-gap], figures[2 * gap :]
        assert (now < 1.15 * np.maximum(before, after)).all()
        assert (now > np.minimum(before, after) / 1.15).all()


@cases([("bars", 7)], data=("bars", "digits", "photographs"), batch=(1, 7, 300))
def test_partial_fit_learns_from_batches_of_any_size(method, data, batch):
    X = rows_for(method, data)
    streamed, order = learner_for(method), np.random.default_rng(0).permutation(len(X))
    for call in range(200 if batch > 1 else 500):
        streamed.partial_fit(X[order.take(range(call * batch, (call + 1) * batch), mode="wrap")])
    whole = learner_for(method).fit(X)
    assert unexplained(streamed, X) < 1.2 * unexplained(whole, X) + 0.05


@cases([(300,)], batch=(20, 300))
def test_partial_fit_learns_from_new_rows_after_a_fit(method, batch):
    old, new = rows_for(method, "digits"), rows_for(method, "bars")
    learner = learner_for(method).fit(old)
    before = unexplained(learner, new)
    for start in range(0, 100 * batch, batch):
        learner.partial_fit(new.take(range(start, start + batch), axis=0, mode="wrap"))
    assert unexplained(learner, new) < 0.9 * before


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
