"""Whether a learner has really learned and, if not, why and what to do."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths
from bipviewer.core.knobs import knobs_of

if TYPE_CHECKING:
    from bipviewer.core.learners.base import Learner

# Until this many steps after the start or an edit, poor features are simply not trained yet.
SETTLING_STEPS = 30

_PROBED_ROWS = 2000
_SOLVED_ROWS = 16
# Codes count as absent where fewer than this share of the samples have one.
_FEWEST_CODED = 0.01
_MOST_UNUSED = 1 / 3
# As a share of the error of describing every sample by the mean.
_HIGHEST_ERROR = 0.9
# By how much the objective of the measured codes may exceed that of the best ones.
_LARGEST_EXCESS = 0.01
# Below this share of the λ that suits the data, codes are hardly sparse and shape no features.
_LOWEST_SPARSITY = 0.025
# Samples that differ by fewer of their type's rounding steps have lost their detail.
_FEWEST_LEVELS = 100
# Beyond this factor from unit scale, the data's units are a likely cause of trouble.
_USUAL_SCALE = 2


@dataclass(frozen=True)
class Problem:
    """One reason not to trust a run. A healthy run has none."""

    kind: str  # for programs, such as "no-active-codes"
    finding: str
    advice: str

    def __str__(self) -> str:
        return f"{self.finding} {self.advice}"


def diagnose(learner: "Learner", X: Array, *, young: bool = False) -> tuple[Problem, ...]:
    """Return what is wrong with a learner on its training rows `X`, of which a spread is coded.

    A `young` learner is not blamed for what more steps would mend.
    """
    X = X[:: -(-len(X) // _PROBED_ROWS)]
    exact = X.astype(np.float64)
    energy, variance = float(np.mean(exact**2)), float(exact.var(axis=0).mean())
    if len(X) > 1 and variance <= energy * (_FEWEST_LEVELS * float(np.finfo(X.dtype).eps)) ** 2:
        finding = f"The training samples hardly differ, as far as {X.dtype} can tell."
        return (Problem("no-variation", finding, "If they have a large offset, subtract it."),)
    codes = learner.encode_quickly(X)
    if problem := absent_codes(learner, X, codes):
        return (problem,)
    problems = [_rough_codes(learner, X, codes, variance) or _faint_prior(learner, variance)]
    if not young:
        error = squared_lengths(X - learner.decode(codes)).mean(dtype=np.float64) / X.shape[1]
        problems[:0] = [_high_error(learner, error, energy, variance) or _unused(learner, X, codes)]
    return tuple(filter(None, problems))


def absent_codes(learner: "Learner", X: Array, codes: Array) -> Problem | None:
    """Return the problem of samples that have no active codes, if they have it."""
    coded = np.count_nonzero((np.abs(codes) > learner.code_cutoff()).any(axis=1))
    if len(X) < 2 or coded >= _FEWEST_CODED * np.count_nonzero(X.any(axis=1)):
        return None
    finding = "Almost no sample has an active code." if coded else "No code is active."
    return Problem("no-active-codes", finding, _knob_advice(learner, _scale(X)))


def in_words(problems: Iterable[Problem]) -> str:
    """Return the problems as one text, which is empty for a healthy run."""
    return " ".join(map(str, problems))


def warn_of(problems: Iterable[Problem], name: str, stacklevel: int = 2) -> None:
    """Give scikit-learn's `ConvergenceWarning` for each problem."""
    from sklearn.exceptions import ConvergenceWarning  # slow, and snapshots do without it

    for problem in problems:
        warnings.warn(f"{name}: {problem}", ConvergenceWarning, stacklevel=stacklevel + 1)


def _high_error(learner: "Learner", error: float, energy: float, variance: float) -> Problem | None:
    if not 0 < _HIGHEST_ERROR * variance <= error:
        return None
    finding = f"The training error is {error / energy:.0%}."
    if energy > 1.1 * variance:
        finding = f"The training error is {error / variance:.0%} of that of the mean sample alone."
    if energy > 100 * variance:
        advice = "A large offset dwarfs the differences between the samples: subtract it."
    else:
        advice = f"{_knob_advice(learner, math.sqrt(energy))} More features or steps may help."
    return Problem("high-error", finding, advice.strip())


def _unused(learner: "Learner", X: Array, codes: Array) -> Problem | None:
    count = codes.shape[1]
    unused = count - np.count_nonzero((np.abs(codes) > learner.code_cutoff()).any(axis=0))
    if unused <= _MOST_UNUSED * count or len(X) < 2:
        return None
    finding = f"{unused:,} of {count:,} features are unused on {len(X):,} training samples."
    advice = f"M = {count - unused:,} may be enough. {_knob_advice(learner, _scale(X))}"
    return Problem("unused-features", finding, advice.strip())


def _rough_codes(learner: "Learner", X: Array, codes: Array, variance: float) -> Problem | None:
    """Compare the codes that are measured, which take bounded time, with the best ones."""
    few = slice(None, None, -(-len(X) // _SOLVED_ROWS))
    best = learner.objective(X[few], learner.encode_closely(X[few]))
    excess = learner.objective(X[few], codes[few]) - best
    has_sparsity = bool(learner.knob_values().get("sparsity"))
    # Without a penalty the best codes may leave next to nothing, of which any error is much.
    negligible = (1e-7 if has_sparsity else 1e-3) * variance * X.shape[1]
    if excess <= max(_LARGEST_EXCESS * best, negligible):
        return None
    amount = f"{excess / best:.0%}" if excess < best else "far"
    finding = f"The solver stops {amount} above the best objective, in training and in the figures."
    advice = "Lower M, or subtract any offset of the data."
    if has_sparsity:
        advice = _sparsity_advice(learner, variance)
    return Problem("solver-stopped-short", finding, advice)


def _faint_prior(learner: "Learner", variance: float) -> Problem | None:
    sparsity = learner.knob_values().get("sparsity")
    if not sparsity or sparsity >= _LOWEST_SPARSITY * _suited_sparsity(learner, variance):
        return None
    finding = "The prior on the codes is too faint to shape the features."
    return Problem("faint-prior", finding, _sparsity_advice(learner, variance))


def _sparsity_advice(learner: "Learner", variance: float) -> str:
    return (
        f"λ = {learner.knob_values()['sparsity']:g}, for data of standard deviation "
        f"{math.sqrt(variance):.2g}: raise it towards {_suited_sparsity(learner, variance):.2g}, "
        "or scale the data to zero mean and unit variance."
    )


def _suited_sparsity(learner: "Learner", variance: float) -> float:
    return float(knobs_of(type(learner))["sparsity"].default) * math.sqrt(variance)


def _knob_advice(learner: "Learner", scale: float) -> str:
    """Name the knobs that weigh against the data, and the values that suit its scale."""
    values = learner.knob_values()
    knobs = [k for k in knobs_of(type(learner)).values() if k.units > 0 and values[k.name]]
    suited = {knob.name: float(f"{float(knob.default) * scale**knob.units:.1g}") for knob in knobs}
    high = [knob for knob in knobs if values[knob.name] > _USUAL_SCALE * suited[knob.name]]
    if not high:
        symbols = " or ".join(knob.symbol or knob.name for knob in knobs)
        return f"A lower {symbols} puts more features to use." if knobs else ""
    now = " and ".join(knob.describe(values[knob.name]) for knob in high)
    better = " and ".join(knob.describe(suited[knob.name]) for knob in high)
    rescale = ", or scale the data to unit variance" * (scale * _USUAL_SCALE < 1)
    verb = "is" if len(high) == 1 else "are"
    return f"{now} {verb} high for data of scale {scale:.2g}: try {better}{rescale}."


def _scale(X: Array) -> float:
    """Return the root mean square of the entries."""
    return math.sqrt(squared_lengths(X).mean(dtype=np.float64) / X.shape[1])
