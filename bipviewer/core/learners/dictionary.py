"""Dictionary learning, composed of a penalty on codes, priors on features and an optimizer."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bipviewer.core.arrays import Array, most_used, random_features
from bipviewer.core.errors import InputError
from bipviewer.core.learners.common_knobs import BATCH_SIZE
from bipviewer.core.learners.offset import OffsetLearner
from bipviewer.core.learners.state import learned
from bipviewer.core.method_info import MethodInfo
from bipviewer.core.optimizers.lesson import Lesson
from bipviewer.core.optimizers.online import EVERY_FEATURE, OnlineOptimizer, statistics_weight
from bipviewer.core.priors.codes import CodePenalty
from bipviewer.core.priors.features import FeaturePrior
from bipviewer.core.solvers.features import reconstruct
from bipviewer.core.training import Batch, Epoch, TrainingData

# Features that have not taken shape leave most of a sample over, which is no part of the offset.
_STEPS_BEFORE_OFFSET_MOVES = 80


@dataclass(kw_only=True, eq=False, repr=False)
class DictionaryLearner(OffsetLearner):
    """Minimizes 10·mean[‖x − cB‖² + penalty(c)] + priors(B) over unit-length features B.

    A method declares its knobs, `code_penalty` and `feature_priors`.

    Attributes
    ----------
    usage_ : array of shape (M,)
        The recent share of samples for which each feature was active.
    n_samples_seen_ : int
        The samples learned from so far. Divided by N, it gives the epochs.
    """

    info = MethodInfo(has_optimal_codes=True)
    revision = 3
    # Further state that has a row for each feature. A new feature's rows are zero.
    _feature_rows: ClassVar[tuple[str, ...]] = ()

    batch_size: int = BATCH_SIZE.field(256)

    usage_: Array = learned(np.float32, 1)
    code_moments_: Array = learned(np.float32, 2)
    cross_moments_: Array = learned(np.float32, 2)
    statistics_age_: int = learned(int)
    n_samples_seen_: int = learned(int)
    unit_: float = learned(float, in_older_files=1.0)

    def code_penalty(self) -> CodePenalty:
        """Return the penalty on the codes, as the knobs are now."""
        raise NotImplementedError

    def feature_priors(self) -> list[FeaturePrior]:
        """Return the priors on the features, as the knobs are now."""
        return []

    def encode(self, X: Array) -> Array:
        """Return the codes that minimize the objective."""
        return self.code_penalty().codes(self._without_offset(X), self.components_)

    def encode_quickly(self, X: Array) -> Array:
        """Return those codes as exactly as measuring needs them."""
        return self.code_penalty().quick_codes(self._without_offset(X), self.components_)

    def decode(self, codes: Array) -> Array:
        """Return the samples that `codes` describe."""
        return self._with_offset(reconstruct(np.asarray(codes), self.components_))

    def code_cutoff(self) -> float:
        """Return the penalty's."""
        return self.code_penalty().cutoff

    def has_signed_codes(self) -> bool:
        """Return whether the penalty allows negative codes."""
        return self.code_penalty().signed

    def _code_penalty(self, codes: Array) -> float:
        values = np.asarray(self.code_penalty().values(codes.astype(np.float64)))
        if values.shape != (len(codes),):
            raise InputError("A penalty's `values` must give one number for each row of codes.")
        return float(values.mean())

    def start_learning(self, data: TrainingData) -> None:
        self.components_ = self.first_features(data.train.shape[1])
        self.usage_ = np.zeros(self.n_components, np.float32)
        self.n_samples_seen_ = 0
        self.unit_ = data.unit
        self._start_offset(data)
        self._online.restart()

    def learn_step(self, data: TrainingData) -> None:
        lesson = self._lesson(data)
        self._learn_online(lesson.draw(), lesson)

    def draws_batches(self) -> bool:
        return True

    def _lesson(self, data: TrainingData) -> Lesson:
        draw = functools.partial(data.weighted_batch, self.batch_size, self.rng_, self.offset_)
        return Lesson(draw, self.code_penalty(), self.feature_priors())

    def _learn_online(self, batch: Batch, lesson: Lesson, codes: Array | None = None) -> Array:
        """Take one step of the online optimizer, and return the codes that it learned from."""
        if codes is None:
            age = self.statistics_age_
            codes = lesson.penalty.training_codes(batch.rows, self.components_, age)
        if codes.shape != (len(batch.rows), len(self.components_[self._learning_block()])):
            raise InputError(f"A penalty's `codes` must be N×M, not {codes.shape}.")
        self._follow_offset(batch, codes)
        replaced = self._online.learn(batch, codes, lesson)
        for name in self._feature_rows:
            getattr(self, name)[self._learning_block()][replaced] = 0
        return codes

    def _follow_offset(self, batch: Batch, codes: Array) -> None:
        """Move the offset, if there is one, towards the batch's mean residual."""
        if self.offset_ is not None and self.n_steps_ >= _STEPS_BEFORE_OFFSET_MOVES:
            shares = batch.weights / batch.weights.sum()
            features = self.components_[self._learning_block()]
            mean_residual = shares @ batch.rows - (shares @ codes) @ features
            self._move_offset(mean_residual, statistics_weight(self.statistics_age_ + 1))

    def _step_through(self, epoch: Epoch, data: TrainingData) -> None:
        # Rows that were drawn only to try new features on have not been learned from yet.
        position, seen = epoch.position, self.n_samples_seen_
        self.step(data)
        epoch.position = position + max(0, self.n_samples_seen_ - seen)

    @property
    def _online(self) -> OnlineOptimizer:
        return OnlineOptimizer(self, self._learning_block())

    def _learning_block(self) -> slice:
        """Return the features that the statistics describe, and that a step updates."""
        return EVERY_FEATURE

    def knobs_moved(self, names: Collection[str], data: TrainingData) -> None:
        # Old statistics would outweigh the new setting, and the slider would feel numb.
        self.statistics_age_ = 0
        missing = self.n_components - len(self.components_)
        if missing < 0:
            self._keep_rows(kept := most_used(self.usage_, self.n_components))
            self._online.keep(kept)
        elif missing > 0:
            self._add_rows(self._added_features(missing))
            self._online.grow(missing)

    def _added_features(self, count: int) -> Array:
        return random_features(count, self.n_features_in_, self.rng_)

    def _keep_rows(self, kept: Array | slice) -> None:
        for name in ("components_", "usage_", *self._feature_rows):
            setattr(self, name, getattr(self, name)[kept])

    def _add_rows(self, features: Array) -> None:
        self.components_ = np.vstack([self.components_, features])
        for name in ("usage_", *self._feature_rows):
            rows = getattr(self, name)
            blank = np.zeros((len(features), *rows.shape[1:]), rows.dtype)
            setattr(self, name, np.concatenate([rows, blank]))

    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = super().state_shapes() | {"usage_": (len(self.components_),)}
        # A method that has finished with its blocks reads no statistics until it makes new ones.
        if count := len(self.components_[self._learning_block()]):
            shapes["code_moments_"] = (count, count)
            shapes["cross_moments_"] = (count, self.n_features_in_)
        return shapes
