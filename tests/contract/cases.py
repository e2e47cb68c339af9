"""The tests take a quick, seeded part. `python -m tests.benchmarks.contract` takes the whole."""

import itertools
import os

import pytest

from bipviewer.core import LEARNERS
from bipviewer.testing import cases as by_class

WHOLE = os.environ.get("BIPVIEWER_CONTRACT") == "whole"


def cases(quick, **whole):
    """Parametrize a test by every method, and by `quick` tuples or the product of `whole`."""
    combinations = itertools.product(*whole.values()) if WHOLE else quick
    values = [(method, *each) for each in combinations for method in LEARNERS]
    return pytest.mark.parametrize(("method", *whole), values, ids=str)


def rows_for(method, name):
    return by_class.rows_for(LEARNERS[method], name)


def learner_for(method, scale=1, **knobs):
    return by_class.learner_for(LEARNERS[method], scale, **knobs)
