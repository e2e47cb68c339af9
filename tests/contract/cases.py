"""The data and the settings that every registered learner is put through.

The tests take a quick, seeded part. `python -m tests.benchmarks.contract` takes the whole.
"""

import functools
import itertools
import os
import warnings

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from bipviewer.core import LEARNERS, TrainingData, knobs_of
from bipviewer.core.arrays import random_features
from bipviewer.data import DataSettings, load_dataset

WHOLE = os.environ.get("BIPVIEWER_CONTRACT") == "whole"
DATA = ("photographs", "digits", "faces", "bars", "planted")
SEEDS = (0, 1, 2)
FEW, MANY = 12, 80  # features, for samples of 64 values; the faces have 169

# Shorter plans, for the methods that have these knobs.
_BRIEF = {"n_updates": 600, "block_batches": 45}


def cases(quick, **whole):
    """Parametrize a test by every method, and by `quick` tuples or the product of `whole`."""
    combinations = itertools.product(*whole.values()) if WHOLE else quick
    values = [(method, *each) for each in combinations for method in LEARNERS]
    return pytest.mark.parametrize(("method", *whole), values, ids=str)


def planted(non_negative):
    """Return 12 features of 64 values, and rows that are sums of two of them on average."""
    rng = np.random.default_rng(99)  # no learner's seed, or it would start from the answer
    features = random_features(FEW, 64, rng)
    codes = rng.laplace(0, 4, (2000, FEW)) * (rng.random((2000, FEW)) < 1 / 6)
    if non_negative:  # parts, each with pixels of its own
        features = np.abs(features) * (np.arange(64) % FEW == np.arange(FEW)[:, None])
        features, codes = features / np.linalg.norm(features, axis=1)[:, None], np.abs(codes)
    noise = rng.normal(0, 0.02, (2000, 64))
    return features, codes @ features + (np.abs(noise) if non_negative else noise)


@functools.cache
def _rows(name, domain):
    if name == "planted":
        rows = planted(domain == "non-negative")[1]
    elif name == "digits":
        rows = load_digits().data
    else:
        settings = DataSettings(patch_size=8, n_patches=2000)
        rows = load_dataset(name, settings).for_domain(domain).train
        if name == "faces":
            rows = rows.reshape(-1, 25, 25)[:, ::2, ::2].reshape(len(rows), -1)
    rows = (rows / np.sqrt(np.mean(rows**2))).astype(np.float32)
    rows.flags.writeable = False
    return rows


def rows_for(method, name):
    """Return rows that the method accepts, with a mean square of 1."""
    return _rows(name, LEARNERS[method].input_domain).copy()


def learner_for(method, scale=1, **knobs):
    """Return a learner whose knobs are those given or the defaults, for data `scale` times 1."""
    declared = knobs_of(LEARNERS[method])
    values = {name: _BRIEF.get(name, knob.default) for name, knob in declared.items()}
    values |= {"n_components": FEW, "max_steps": 150} | knobs
    for name, knob in declared.items():
        if knob.units:
            values[name] *= float(scale) ** knob.units
    return LEARNERS[method](**{"random_state": 0} | values)


def stepped(learner, X, steps):
    data = TrainingData(X, X[::5])
    if not hasattr(learner, "components_"):
        learner.start(data)
    for _ in range(steps):
        learner.step(data)
    return learner


def complaints(work):
    """Do `work()`, and return the text of its warnings about convergence."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        work()
    return " ".join(str(each.message) for each in caught)


def unexplained(learner, X):
    """Return the squared error over that of the mean row, computed apart from the measures."""
    X = X[:: 1 + len(X) // 500]
    residuals = X.astype(float) - learner.decode(learner.encode_quickly(X))
    return np.sum(residuals**2) / np.sum((X - X.mean(axis=0, dtype=float)) ** 2)


def objective(learner, X):
    X = X[:: 1 + len(X) // 500]
    return learner.objective(X, learner.encode_quickly(X))
