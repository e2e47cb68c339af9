"""Features learned from running statistics of their codes, whatever gives the codes."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from bipviewer.core.arrays import Array, random_features, squared_lengths, unit_rows
from bipviewer.core.kernels.features import blend_statistics
from bipviewer.core.learners.base import Learner
from bipviewer.core.learners.common_knobs import BATCH_SIZE
from bipviewer.core.overlap import update_features
from bipviewer.core.training import Batch, TrainingData

# A feature is rarely used below this share of the mean usage.
_RARE_USAGE = 0.02
# Re-seeding stops a while after the last edit, so that the features can settle.
_RESEEDING_STEPS = range(20, 301, 20)
# While most samples have no active code, a feature needs this share of them to be updated.
_STARVED_USAGE = 0.02


def statistics_weight(age: int) -> float:
    """Return the weight of the newest batch, `age` steps after the start or the last edit."""
    return max(0.01, min(0.5, 12 / age))


@dataclass(kw_only=True, eq=False, repr=False)
class OnlineLearner(Learner):
    """Keeps running means A of CᵀC/n and E of CᵀX/n, and minimizes their surrogate objective.

    Attributes
    ----------
    usage_ : array of shape (M,)
        The recent share of samples for which each feature was active.
    """

    batch_size: int = BATCH_SIZE.field(256)

    def _start(self, data: TrainingData) -> None:
        self.components_ = self._first_features(data.train.shape[1])
        self.code_moments_ = np.zeros((self.n_components, self.n_components), np.float32)
        self.cross_moments_ = np.zeros_like(self.components_)
        self.usage_ = np.zeros(self.n_components, np.float32)
        self.statistics_age_ = 0

    def _knobs_moved(self, names: Collection[str], data: TrainingData) -> None:
        # Old statistics would outweigh the new setting, and the slider would feel numb.
        self.statistics_age_ = 0
        missing = self.n_components - len(self.components_)
        if missing < 0:
            by_usage = np.argsort(-self.usage_, kind="stable")
            self._keep_features(np.sort(by_usage[: self.n_components]))
        elif missing > 0:
            self._add_features(random_features(missing, data.train.shape[1], self.rng_))

    def _keep_features(self, kept: Array) -> None:
        self.components_ = self.components_[kept]
        self.code_moments_ = self.code_moments_[np.ix_(kept, kept)]
        self.cross_moments_ = self.cross_moments_[kept]
        self.usage_ = self.usage_[kept]

    def _add_features(self, features: Array) -> None:
        count = len(features)
        self.components_ = np.vstack([self.components_, features])
        self.code_moments_ = np.pad(self.code_moments_, (0, count))
        self.cross_moments_ = np.pad(self.cross_moments_, ((0, count), (0, 0)))
        self.usage_ = np.pad(self.usage_, (0, count))

    def _learn_from(
        self, batch: Batch, codes: Array, overlap: float, entry_penalty: float | Array = 0.0
    ) -> None:
        """Fold a batch and its codes into the statistics, then update every feature once."""
        self.statistics_age_ += 1
        self._blend(batch, codes, statistics_weight(self.statistics_age_))
        # At a very high λ the data hardly pulls on a feature, so the prior alone would shrink it
        # to a dot, or re-seeding would replace it. Left alone, it is there when λ comes back.
        starved = codes.any(axis=1).mean() < 0.5
        update_features(
            self.components_,
            self.code_moments_,
            self.cross_moments_,
            overlap,
            entry_penalty=entry_penalty,
            movable=self.usage_ > (_STARVED_USAGE if starved else 0),
        )
        if self.statistics_age_ in _RESEEDING_STEPS and not starved:
            self._reseed_rare_features(batch.rows - codes @ self.components_)

    def _blend(self, batch: Batch, codes: Array, weight: float) -> None:
        statistics = self.code_moments_, self.cross_moments_, self.usage_
        blend_statistics(batch.rows, codes, batch.weights, np.float32(weight), *statistics)

    def _reseed_rare_features(self, residuals: Array) -> None:
        """Point rarely used features at what the worst reconstructions left over."""
        rare = np.flatnonzero(self.usage_ < _RARE_USAGE * self.usage_.mean())
        errors = squared_lengths(residuals)
        worst = np.argsort(-errors)[: min(len(rare), np.count_nonzero(errors))]
        rare = rare[: len(worst)]
        self.components_[rare] = unit_rows(residuals[worst])
        self.code_moments_[rare] = self.code_moments_[:, rare] = 0
        self.cross_moments_[rare] = self.usage_[rare] = 0
