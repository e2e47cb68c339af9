"""The report's own optimizer (Chen et al. 2010, §4.1), for comparison with the online one."""

from dataclasses import dataclass

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths
from bipviewer.core.kernels.subgradient import cyclic_descent, subgradient_step
from bipviewer.core.knobs import Knob
from bipviewer.core.lasso import TRAINING_TOLERANCE
from bipviewer.core.learners.lasso_learner import LassoLearner
from bipviewer.core.learners.online import statistics_weight
from bipviewer.core.overlap import DATA_WEIGHT
from bipviewer.core.predictor import predict_codes
from bipviewer.core.training import Batch, TrainingData

_MINIBATCH = DATA_WEIGHT
_MAX_EPOCHS = 20
_LEVEL_CHANGE = 0.01
# A step takes 25 minibatches, or fewer where it would visit more feature entries than this.
_MINIBATCHES_A_STEP = 25
_ENTRIES_A_STEP = 4_000_000


@dataclass(kw_only=True, eq=False, repr=False)
class ReportOptimizer(LassoLearner):
    """Takes one subgradient step for every 10 samples, through shuffled epochs.

    Attributes
    ----------
    n_epochs_ : int
        The epochs that this optimizer has completed since the start or the last edit.
    """

    optimizer: str = Knob(
        "Optimizer",
        "Exact updates from running statistics, or the report's slower way: a gradient step for "
        "every 10 patches, until the error moves under 1% in an epoch, for at most 20 epochs.",
        choices=("online", "report"),
        advanced=True,
    ).field("online")
    rate_scale: float = Knob(
        "Report's rate",
        "The report's optimizer steps at this number over (epoch + 10). The report has 1, which "
        "is far too much for data of unit variance.",
        slider=(1e-3, 1),
        units=-2,
        log=True,
        advanced=True,
    ).field(0.01)

    def share_done(self) -> float | None:
        """Return the share of its most epochs that the report's optimizer has completed."""
        return min(1, self.n_epochs_ / _MAX_EPOCHS) if self.optimizer == "report" else None

    def _restart_epochs(self) -> None:
        self.n_epochs_ = 0
        self.epoch_order_ = np.zeros(0, np.int32)
        self.epoch_position_ = 0
        self.epoch_error_ = self.last_epoch_error_ = 0.0

    def _report_step(self, data: TrainingData, overlap: float, may_stop: bool) -> None:
        rows = self._next_rows(data.train)
        residuals, codes = self._descend(rows, overlap)
        self.n_samples_seen_ += len(rows)
        self.statistics_age_ += 1
        self.usage_ += statistics_weight(self.statistics_age_) * (
            (codes != 0).mean(axis=0, dtype=np.float32) - self.usage_
        )
        self._train_predictor(Batch(rows, np.full(len(rows), 1 / len(rows), np.float32)), codes)
        self.epoch_error_ += float(squared_lengths(residuals).sum(dtype=np.float64))
        if self.epoch_position_ == len(data.train):
            self._end_epoch(may_stop)

    def _next_rows(self, train: Array) -> Array:
        if self.epoch_position_ == 0 or len(self.epoch_order_) != len(train):
            self.epoch_order_ = self.rng_.permutation(len(train)).astype(np.int32)
            self.epoch_position_, self.epoch_error_ = 0, 0.0
        affordable = max(1, _ENTRIES_A_STEP // self.components_.size)
        count = _MINIBATCH * min(_MINIBATCHES_A_STEP, affordable)
        rows = train[self.epoch_order_[self.epoch_position_ :][:count]]
        self.epoch_position_ += len(rows)
        return rows

    def _descend(self, rows: Array, overlap: float) -> tuple[Array, Array]:
        """Learn from one minibatch after another. Return the residuals and codes on the way."""
        unit = self.unit_
        residuals = rows / np.float32(unit)
        codes = np.zeros((len(rows), len(self.components_)), np.float32)
        coupling = self._coupling()
        guesses = predict_codes(rows, *self._predictor()) / unit if coupling else codes.copy()
        threshold = self.sparsity / unit / 2
        lower = -np.inf if self.positive_codes else -threshold
        rate = self.rate_scale / (self.n_epochs_ + 10)
        solving = np.array([coupling, lower, threshold, 2 * TRAINING_TOLERANCE * threshold], "f4")
        stepping = np.array([rate * unit**2, overlap / unit**2, self.feature_l1 / unit**2], "f4")
        for start in range(0, len(rows), _MINIBATCH):
            part = slice(start, start + _MINIBATCH)
            cyclic_descent(self.components_, residuals[part], guesses[part], codes[part], *solving)
            subgradient_step(self.components_, residuals[part], codes[part], *stepping)
        return residuals * unit, codes * unit

    def _end_epoch(self, may_stop: bool) -> None:
        change = abs(self.epoch_error_ - self.last_epoch_error_)
        level = change < _LEVEL_CHANGE * self.last_epoch_error_
        self.n_epochs_ += 1
        self.finished_ = may_stop and (level or self.n_epochs_ >= _MAX_EPOCHS)
        # An epoch under another α is no yardstick for the next one.
        self.last_epoch_error_ = self.epoch_error_ if may_stop else 0.0
        self.epoch_position_ = 0
