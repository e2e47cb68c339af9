"""Features learned from running statistics of their codes, whatever gives the codes."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bipviewer.core.arrays import Array, random_features, squared_lengths, unit_rows
from bipviewer.core.kernels.features import blend_statistics
from bipviewer.core.learners.base import Learner
from bipviewer.core.learners.common_knobs import BATCH_SIZE
from bipviewer.core.learners.pruning import most_used
from bipviewer.core.overlap import update_features
from bipviewer.core.training import Batch, TrainingData

EVERY_FEATURE = slice(None)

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
    n_samples_seen_ : int
        The samples learned from so far. Divided by N, it gives the epochs.
    """

    # Beside `components_` and the statistics, the state that has a row for each feature.
    _feature_rows: ClassVar[tuple[str, ...]] = ("usage_",)

    batch_size: int = BATCH_SIZE.field(256)

    def _start(self, data: TrainingData) -> None:
        self.components_ = self._first_features(data.train.shape[1])
        self.usage_ = np.zeros(self.n_components, np.float32)
        self.n_samples_seen_ = 0
        self._forget_statistics()

    def _learning_block(self) -> slice:
        """Return the features that the statistics describe, and that a step updates."""
        return EVERY_FEATURE

    def _state_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = super()._state_shapes() | {"usage_": (len(self.components_),)}
        # A method that has finished with its blocks reads no statistics until it makes new ones.
        if count := len(self.components_[self._learning_block()]):
            shapes["code_moments_"] = (count, count)
            shapes["cross_moments_"] = (count, self.n_features_in_)
        return shapes

    def _forget_statistics(self) -> None:
        self.cross_moments_ = np.zeros_like(self.components_[self._learning_block()])
        self.code_moments_ = np.zeros((len(self.cross_moments_),) * 2, np.float32)
        self.statistics_age_ = 0

    def _knobs_moved(self, names: Collection[str], data: TrainingData) -> None:
        # Old statistics would outweigh the new setting, and the slider would feel numb.
        self.statistics_age_ = 0
        missing = self.n_components - len(self.components_)
        if missing < 0:
            self._keep_features(most_used(self.usage_, self.n_components))
        elif missing > 0:
            self._add_features(random_features(missing, data.train.shape[1], self.rng_))

    def _keep_features(self, kept: Array) -> None:
        self._keep_rows(kept)
        self.code_moments_ = self.code_moments_[np.ix_(kept, kept)]
        self.cross_moments_ = self.cross_moments_[kept]

    def _add_features(self, features: Array) -> None:
        self._add_rows(features)
        self.code_moments_ = np.pad(self.code_moments_, (0, len(features)))
        self.cross_moments_ = np.pad(self.cross_moments_, ((0, len(features)), (0, 0)))

    def _keep_rows(self, kept: Array | slice) -> None:
        for name in ("components_", *self._feature_rows):
            setattr(self, name, getattr(self, name)[kept])

    def _add_rows(self, features: Array) -> None:
        self.components_ = np.vstack([self.components_, features])
        for name in self._feature_rows:
            rows = getattr(self, name)
            blank = np.zeros((len(features), *rows.shape[1:]), rows.dtype)
            setattr(self, name, np.concatenate([rows, blank]))

    def _learn_from(
        self, batch: Batch, codes: Array, overlap: float, entry_penalty: float | Array = 0.0
    ) -> None:
        """Fold a batch and its codes into the statistics, then update every feature once."""
        block = self._learning_block()
        self.n_samples_seen_ += len(codes)
        self.statistics_age_ += 1
        self._blend(batch, codes, statistics_weight(self.statistics_age_))
        # At a very high λ the data hardly pulls on a feature, so the prior alone would shrink it
        # to a dot, or re-seeding would replace it. Left alone, it is there when λ comes back.
        starved = codes.any(axis=1).mean() < 0.5
        update_features(
            self.components_[block],
            self.code_moments_,
            self.cross_moments_,
            overlap,
            entry_penalty=entry_penalty,
            movable=self.usage_[block] > (_STARVED_USAGE if starved else 0),
        )
        if self.statistics_age_ in _RESEEDING_STEPS and not starved:
            self._reseed_rare_features(batch.rows - codes @ self.components_[block])

    def _blend(self, batch: Batch, codes: Array, weight: float) -> None:
        statistics = self.code_moments_, self.cross_moments_, self.usage_[self._learning_block()]
        blend_statistics(batch.rows, codes, batch.weights, np.float32(weight), *statistics)

    def _reseed_rare_features(self, residuals: Array) -> None:
        """Point rarely used features at what the worst reconstructions left over."""
        block = self._learning_block()
        usage = self.usage_[block]
        rare = np.flatnonzero(usage < _RARE_USAGE * usage.mean())
        errors = squared_lengths(residuals)
        worst = np.argsort(-errors)[: min(len(rare), np.count_nonzero(errors))]
        rare = rare[: len(worst)]
        self.components_[block][rare] = unit_rows(residuals[worst])
        self.code_moments_[rare] = self.code_moments_[:, rare] = 0
        self.cross_moments_[rare] = usage[rare] = 0
