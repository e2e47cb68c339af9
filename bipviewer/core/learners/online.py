"""Features learned from running statistics of their codes, whatever gives the codes."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bipviewer.core.arrays import Array, random_features, squared_lengths
from bipviewer.core.kernels.features import blend_statistics
from bipviewer.core.learners.base import Learner
from bipviewer.core.learners.common_knobs import BATCH_SIZE
from bipviewer.core.learners.pruning import most_used
from bipviewer.core.learners.revival import Lesson, idle_features, try_newcomers
from bipviewer.core.overlap import update_features
from bipviewer.core.training import Batch, TrainingData

EVERY_FEATURE = slice(None)

# Newcomers are tried at these ages. That stops a while after an edit, so that a run can settle.
_REVIVING_AGES = range(20, 301, 10)
# And at these, where most features are idle.
_RESCUING_AGES = (3, 6, 10, 15)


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
    unit_ : float
        A and E are those of X / `unit_`. It is 1 unless the data is very small or large.
    """

    revision: ClassVar[int] = 2
    unit_ = 1.0

    # Beside `components_` and the statistics, the state that has a row for each feature.
    _feature_rows: ClassVar[tuple[str, ...]] = ("usage_",)

    batch_size: int = BATCH_SIZE.field(256)

    def _start(self, data: TrainingData) -> None:
        self.components_ = self._first_features(data.train.shape[1])
        self.usage_ = np.zeros(self.n_components, np.float32)
        self.n_samples_seen_ = 0
        self.unit_ = data.unit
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

    def _learn_from(self, batch: Batch, codes: Array, lesson: Lesson) -> None:
        """Fold a batch and its codes into the statistics, then update every feature once."""
        block = self._learning_block()
        features = self.components_[block]
        self.n_samples_seen_ += len(codes)
        self.statistics_age_ += 1
        age = self.statistics_age_
        reviving = age in _REVIVING_AGES or age in _RESCUING_AGES
        residuals = batch.rows - codes @ features if reviving else None
        scaled = Batch(self._in_units(batch.rows), batch.weights)
        self._blend(scaled, self._in_units(codes), statistics_weight(age))
        # Without any code the priors alone would make dots of all features, and nothing be gained.
        if codes.any():
            statistics, square = (self.code_moments_, self.cross_moments_), self.unit_**2
            prices = lesson.overlap / square, lesson.entry_penalty / np.float64(square)
            self._update_features(features, *statistics, *prices)
        if residuals is not None:
            self._revive(batch, residuals, lesson)

    def _in_units(self, values: Array) -> Array:
        return values if self.unit_ == 1 else values / np.float32(self.unit_)

    def _blend(self, batch: Batch, codes: Array, weight: float) -> None:
        statistics = self.code_moments_, self.cross_moments_, self.usage_[self._learning_block()]
        blend_statistics(batch.rows, codes, batch.weights, np.float32(weight), *statistics)

    def _update_features(
        self,
        features: Array,
        code_moments: Array,
        cross_moments: Array,
        overlap: float,
        entry_penalty: float | Array,
    ) -> None:
        """Give each feature its exact minimizer. Under a prior, that of an unused one is a dot."""
        priced = overlap > 0 or bool(np.any(entry_penalty))
        movable = (code_moments.diagonal() > 0) | priced
        statistics = code_moments, cross_moments
        update_features(
            features, *statistics, overlap, entry_penalty=entry_penalty, movable=movable
        )

    def _update_newcomers(
        self,
        features: Array,
        code_moments: Array,
        cross_moments: Array,
        overlap: float,
        entry_penalty: float | Array,
    ) -> None:
        """Like `_update_features`, for float64 statistics in the data's own units."""
        square = self.unit_**2
        statistics = [(each / square).astype(np.float32) for each in (code_moments, cross_moments)]
        prices = overlap / square, entry_penalty / square
        self._update_features(features, statistics[0], statistics[1], *prices)

    def _revive(self, batch: Batch, residuals: Array, lesson: Lesson) -> None:
        """Replace idle features with those newcomers that pay."""
        block, square = self._learning_block(), self.unit_**2
        error = float(batch.weights @ squared_lengths(residuals)) / square
        shrunk = lesson.prices_features & (np.count_nonzero(self.components_[block], axis=1) == 1)
        idle = idle_features(self.usage_[block], self.code_moments_.diagonal(), error, shrunk)
        fewest = len(self.code_moments_) / 2 if self.statistics_age_ in _RESCUING_AGES else 0
        if len(idle) <= fewest or not error:
            return
        new = try_newcomers(self.components_[block], idle, batch.rows, residuals, lesson)
        places = new.places
        for name in self._feature_rows:
            getattr(self, name)[block][places] = 0
        self.components_[block][places], self.usage_[block][places] = new.features, new.usage
        # As if samples of their own had been seen, which leaves the others' updates as they were.
        self.code_moments_[places] = self.code_moments_[:, places] = 0
        self.code_moments_[places, places] = new.code_energies / square
        self.cross_moments_[places] = new.cross_moments / square
