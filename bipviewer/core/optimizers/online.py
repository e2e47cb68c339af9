"""The online optimizer: exact updates of the features from running statistics of their codes."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from bipviewer.core.arrays import Array, in_units, squared_lengths
from bipviewer.core.cores import share_out, shares
from bipviewer.core.kernels.compiler import as_float32
from bipviewer.core.kernels.features import update_statistics
from bipviewer.core.optimizers.lesson import Lesson
from bipviewer.core.optimizers.revival import idle_features, try_newcomers
from bipviewer.core.solvers.features import Turn, reconstruct
from bipviewer.core.training import Batch

EVERY_FEATURE = slice(None)

# Newcomers are tried at these ages. That stops a while after an edit, so that a run can settle.
_REVIVING_AGES = range(20, 301, 10)
# And at these, where most features are idle.
_RESCUING_AGES = (3, 6, 10, 15)
# A trial costs four steps, so until this age a few dots are not worth one.
_PATIENT_AGE, _FEW_DOTS = 100, 0.06
# Below this share of the rows' energy, an error is float32's, and newcomers would pay by chance.
_ROUNDING_ERROR = 1e-10
# Once a batch hardly moves the statistics, a feature can wait until this share of them is new.
_NEWS_A_TURN, _MOST_TURNS = 0.5, 5
_LEAST_FEATURES = 64  # in a thread's part of the statistics
_NO_PLACES = np.zeros(0, int)


def statistics_weight(age: int) -> float:
    """Return the weight of the newest batch, `age` steps after the start or the last edit."""
    return max(0.01, min(0.5, 12 / age))


class OnlineState(Protocol):
    """What the optimizer keeps on its learner, where sessions and pickles find it."""

    components_: Array
    usage_: Array
    code_moments_: Array  # A, the running mean of CᵀC/n
    cross_moments_: Array  # E, that of CᵀX/n
    unit_: float  # A and E are those of X over this
    statistics_age_: int  # in batches, since the start or the last edit
    n_samples_seen_: int


@dataclass(frozen=True)
class OnlineOptimizer:
    """Minimizes tr(BᵀAB) − 2·tr(BᵀE) plus the priors, over the features B in `block`."""

    state: OnlineState
    block: slice

    def restart(self) -> None:
        """Forget the statistics."""
        state = self.state
        state.cross_moments_ = np.zeros_like(state.components_[self.block])
        state.code_moments_ = np.zeros((len(state.cross_moments_),) * 2, np.float32)
        state.statistics_age_ = 0

    def keep(self, kept: Array) -> None:
        """Drop the statistics of all but the features `kept`."""
        self.state.code_moments_ = self.state.code_moments_[np.ix_(kept, kept)]
        self.state.cross_moments_ = self.state.cross_moments_[kept]

    def grow(self, count: int) -> None:
        """Make room for `count` more features."""
        self.state.code_moments_ = np.pad(self.state.code_moments_, (0, count))
        self.state.cross_moments_ = np.pad(self.state.cross_moments_, ((0, count), (0, 0)))

    def learn(self, batch: Batch, codes: Array, lesson: Lesson) -> Array:
        """Fold a batch and its codes into the statistics, then update the features.

        Return the places in the block at which an idle feature was replaced.
        """
        state, features = self.state, self.state.components_[self.block]
        state.n_samples_seen_ += len(codes)
        state.statistics_age_ += 1
        reviving = state.statistics_age_ in (*_RESCUING_AGES, *_REVIVING_AGES)
        residuals = batch.rows - reconstruct(codes, features) if reviving else None
        weight = statistics_weight(state.statistics_age_) if lesson.remembers_batches else 1
        self._blend(batch, codes, weight, lesson.penalty.cutoff)
        # Without any code the priors alone would make dots of all features, and nothing be gained.
        if codes[:1].any() or codes.any():
            statistics = state.code_moments_, state.cross_moments_
            turn = Turn(state.statistics_age_, max(1, min(_MOST_TURNS, int(_NEWS_A_TURN / weight))))
            lesson.prices(features).improve(features, *statistics, state.unit_, turn)
        return _NO_PLACES if residuals is None else self._revive(batch, residuals, lesson)

    def _blend(self, batch: Batch, codes: Array, weight: float, cutoff: float) -> None:
        state = self.state
        rows, codes = in_units(batch.rows, state.unit_), in_units(codes, state.unit_)
        A, E, usage = state.code_moments_, state.cross_moments_, state.usage_[self.block]
        if not cutoff:
            blend = partial(
                update_statistics,
                as_float32(rows),
                as_float32(codes),
                batch.weights,
                np.float32(weight),
            )
            ranges = shares(len(A), _LEAST_FEATURES)
            tasks = [partial(blend, each.start, each.stop, A, E, usage) for each in ranges]
            share_out(tasks, len(rows) * (A.size + E.size) / 2)
            return
        # These codes are dense, so matrix products beat visiting the active ones.
        weighted = codes.T * batch.weights
        A += weight * (weighted @ codes - A)
        E += weight * (weighted @ rows - E)
        usage += weight * (batch.weights @ (np.abs(codes) > cutoff / state.unit_) - usage)

    def _revive(self, batch: Batch, residuals: Array, lesson: Lesson) -> Array:
        """Replace idle features with those newcomers that pay."""
        state, square = self.state, self.state.unit_**2
        features, usage = state.components_[self.block], state.usage_[self.block]
        error = float(batch.weights @ squared_lengths(residuals)) / square
        dots = lesson.prices(features).shrink_features & (np.count_nonzero(features, axis=1) == 1)
        idle = idle_features(usage, state.code_moments_.diagonal(), error, dots)
        fewest = len(features) / 2 if state.statistics_age_ in _RESCUING_AGES else 0
        if state.statistics_age_ < _PATIENT_AGE and dots[idle].all():
            fewest = max(fewest, _FEW_DOTS * len(features))
        if len(idle) <= fewest:
            return _NO_PLACES
        if error <= _ROUNDING_ERROR * float(batch.weights @ squared_lengths(batch.rows)) / square:
            return _NO_PLACES
        new = try_newcomers(features, idle, batch.rows, residuals, lesson, state.unit_)
        places = new.places
        features[places], usage[places] = new.features, new.usage
        # As if samples of their own had been seen, which leaves the others' updates as they were.
        state.code_moments_[places] = state.code_moments_[:, places] = 0
        state.code_moments_[places, places] = new.code_energies / square
        state.cross_moments_[places] = new.cross_moments / square
        return places
