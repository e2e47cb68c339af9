"""The report's own optimizer (Chen et al. 2010, §4.1), for comparison with the online one."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bipviewer.core.arrays import Array, minus, squared_lengths
from bipviewer.core.errors import InputError
from bipviewer.core.kernels.subgradient import cyclic_descent, subgradient_step
from bipviewer.core.optimizers.lesson import Lesson
from bipviewer.core.optimizers.online import OnlineState, statistics_weight
from bipviewer.core.priors.codes import L1Penalty
from bipviewer.core.solvers.features import DATA_WEIGHT
from bipviewer.core.solvers.lasso import TRAINING_TOLERANCE
from bipviewer.core.training import Batch, TrainingData

_MINIBATCH = DATA_WEIGHT
_MAX_EPOCHS = 20
_LEVEL_CHANGE = 0.01
# A step takes 25 minibatches, or fewer where it would visit more feature entries than this.
_MINIBATCHES_A_STEP = 25
_ENTRIES_A_STEP = 4_000_000


class EpochState(OnlineState, Protocol):
    """What the optimizer keeps on its learner. It shares the online one's counts and usage."""

    finished_: bool
    n_epochs_: int  # completed since the start or the last edit
    epoch_order_: Array
    epoch_position_: int
    epoch_error_: float
    last_epoch_error_: float


@dataclass(frozen=True)
class ReportOptimizer:
    """Takes a subgradient step for every 10 samples, at the rate `rate_scale` / (epoch + 10)."""

    state: EpochState
    rate_scale: float

    def restart(self) -> None:
        """Count the epochs afresh."""
        state = self.state
        state.n_epochs_ = state.epoch_position_ = 0
        state.epoch_order_ = np.zeros(0, np.int32)
        state.epoch_error_ = state.last_epoch_error_ = 0.0

    def share_done(self) -> float:
        """Return the share of its most epochs that it has completed."""
        return min(1, self.state.n_epochs_ / _MAX_EPOCHS)

    def step(
        self, data: TrainingData, lesson: Lesson, rng: np.random.Generator, offset: Array | None
    ) -> tuple[Batch, Array]:
        """Learn from the next rows of the shuffled epoch, and return them with their codes."""
        state, rows = self.state, minus(self._next_rows(data, rng), offset)
        residuals, codes = self._descend(rows, lesson)
        state.n_samples_seen_ += len(rows)
        state.statistics_age_ += 1
        active = (codes != 0).mean(axis=0, dtype=np.float32)
        state.usage_ += statistics_weight(state.statistics_age_) * (active - state.usage_)
        state.epoch_error_ += float(squared_lengths(residuals).sum(dtype=np.float64))
        if state.epoch_position_ == len(data.train):
            self._end_epoch()
        return Batch(rows, np.full(len(rows), 1 / len(rows), np.float32)), codes

    def keep_going(self) -> None:
        """Overrule the stopping rule: an epoch under other prices is no yardstick for the next."""
        self.state.finished_, self.state.last_epoch_error_ = False, 0.0

    def _next_rows(self, data: TrainingData, rng: np.random.Generator) -> Array:
        state, train = self.state, data.train
        if state.epoch_position_ == 0 or len(state.epoch_order_) != len(train):
            state.epoch_order_ = rng.permutation(len(train)).astype(np.int32)
            state.epoch_position_, state.epoch_error_ = 0, 0.0
        affordable = max(1, _ENTRIES_A_STEP // state.components_.size)
        count = _MINIBATCH * min(_MINIBATCHES_A_STEP, affordable)
        rows = train[state.epoch_order_[state.epoch_position_ :][:count]]
        state.epoch_position_ += len(rows)
        return data.plain_batch(len(rows), rng) if data.fresh else rows

    def _descend(self, rows: Array, lesson: Lesson) -> tuple[Array, Array]:
        """Learn from one minibatch after another. Return the residuals and codes on the way."""
        features, unit, penalty = self.state.components_, self.state.unit_, lesson.penalty
        prices = lesson.prices(features)
        has_others = np.ndim(prices.entries) or np.ndim(prices.gradient) or prices.non_negative
        if has_others or not isinstance(penalty, L1Penalty):
            raise InputError("The report's optimizer knows only λ, β, α and γ. Use the online one.")
        residuals = rows / np.float32(unit)
        codes = np.zeros((len(rows), len(features)), np.float32)
        guessed = penalty.guesses(rows)
        guesses = codes.copy() if guessed is None else guessed / unit
        threshold = penalty.sparsity / unit / 2
        lower = -np.inf if penalty.positive else -threshold
        tolerance = 2 * TRAINING_TOLERANCE * threshold
        rate = self.rate_scale / (self.state.n_epochs_ + 10)
        solving = np.array([penalty.predictor_weight, lower, threshold, tolerance], "f4")
        square = unit**2
        stepping = np.array([rate * square, prices.overlap / square, prices.entries / square], "f4")
        for start in range(0, len(rows), _MINIBATCH):
            part = slice(start, start + _MINIBATCH)
            cyclic_descent(features, residuals[part], guesses[part], codes[part], *solving)
            subgradient_step(features, residuals[part], codes[part], *stepping)
        return residuals * unit, codes * unit

    def _end_epoch(self) -> None:
        state = self.state
        change = abs(state.epoch_error_ - state.last_epoch_error_)
        level = change < _LEVEL_CHANGE * state.last_epoch_error_
        state.n_epochs_ += 1
        state.finished_ = level or state.n_epochs_ >= _MAX_EPOCHS
        state.last_epoch_error_, state.epoch_position_ = state.epoch_error_, 0
