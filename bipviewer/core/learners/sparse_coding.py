"""Sparse coding (Chen et al. 2010, §2)."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths, unit_rows
from bipviewer.core.knobs import Knob
from bipviewer.core.learners.common_knobs import (
    ENCODER,
    FEATURE_L1,
    N_ACTIVE,
    POSITIVE_CODES,
    POSITIVE_FEATURES,
    PREDICTOR_WEIGHT,
    SPARSITY,
)
from bipviewer.core.learners.dictionary import DictionaryLearner
from bipviewer.core.learners.feed_forward import FeedForwardMixin
from bipviewer.core.learners.state import learned
from bipviewer.core.method_info import Colour, MethodInfo
from bipviewer.core.optimizers.lesson import Lesson
from bipviewer.core.optimizers.report import ReportOptimizer
from bipviewer.core.priors.codes import CodePenalty, L1Penalty
from bipviewer.core.priors.features import FeaturePrior, l1_prior, non_negative_prior, overlap_prior
from bipviewer.core.training import Batch, TrainingData

# In these first steps from random features, λ and α glide from the values below to the knobs'.
_SHAPING_STEPS = 22
# In standard deviations of the data. A few features then answer each sample, and learn fastest.
_FIRST_SPARSITY = 5
# Such a λ favours long features, which a stronger α keeps from settling in.
_FIRST_OVERLAP_FACTOR = 3


@dataclass(kw_only=True, eq=False, repr=False)
class SparseCoding(FeedForwardMixin, DictionaryLearner):
    """Minimizes the mean of ‖x − cB‖² + λ‖c‖₁ over codes c and unit-length features B.

    There is no ½ before the error, so scikit-learn's ``alpha`` is ``sparsity / 2``.
    With `predictor_weight` β above 0, the term β‖c − g ⊙ tanh(Wx)‖² joins the sum.

    Attributes
    ----------
    n_epochs_ : int
        The epochs that the report's optimizer has completed since the start or the last edit.

    Examples
    --------
    >>> from bipviewer import SparseCoding, load_dataset
    >>> X = load_dataset("digits").train
    >>> SparseCoding(n_components=16, max_steps=50).fit(X).transform(X[:5]).shape
    (5, 16)
    """

    info = MethodInfo(
        title="Sparse coding",
        summary="Describes each patch with a few features. Edges emerge.",
        formula="10·mean[‖x − cB‖² + λ‖c‖₁]",
        colour=Colour.BLUE,
        has_optimal_codes=True,
    )

    sparsity: float = SPARSITY.field(2.0)
    predictor_weight: float = PREDICTOR_WEIGHT.field(0.0)
    encoder: str = ENCODER.field("exact")
    n_active: int = N_ACTIVE.field(10)
    feature_l1: float = FEATURE_L1.field(0.0)
    positive_codes: bool = POSITIVE_CODES.field(False)
    positive_features: bool = POSITIVE_FEATURES.field(False)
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

    predictor_weights_: Array = learned(np.float32, 2)
    predictor_gains_: Array = learned(np.float32, 1)
    batch_seed_: int = learned(int, in_older_files=0)
    n_epochs_: int = learned(int)
    epoch_order_: Array = learned(np.int32, 1)
    epoch_position_: int = learned(int)
    epoch_error_: float = learned(float)
    last_epoch_error_: float = learned(float)

    def code_penalty(self) -> CodePenalty:
        """Return λ‖c‖₁, with the predictor's term."""
        return self._l1_penalty()

    def feature_priors(self) -> list[FeaturePrior]:
        """Return γ‖B‖₁, and B ≥ 0 if that is asked for."""
        return [l1_prior(self.feature_l1), *[non_negative_prior] * self.positive_features]

    def settles_on_plateau(self) -> bool:
        """Return False under the report's optimizer, which has a stopping rule of its own."""
        return self.optimizer == "online"

    def share_done(self) -> float | None:
        """Return how far the report's optimizer is."""
        return self._report.share_done() if self.optimizer == "report" else None

    def start_learning(self, data: TrainingData) -> None:
        super().start_learning(data)
        self.batch_seed_ = int(self.rng_.integers(2**31))
        self._keep_positive()
        self._restart_predictor()
        self._report.restart()

    def learn_step(self, data: TrainingData) -> None:
        lesson = self._lesson(data)
        if self.optimizer == "report":
            batch, codes = self._report.step(data, lesson, self.rng_, self.offset_)
            self._follow_offset(batch, codes)
        else:
            rotation = self.batch_size, self.batch_seed_, self.n_steps_, self.offset_
            batch = lesson.draw() if data.fresh else data.rotating_batch(*rotation)
            codes = self._learn_online(batch, self._shaping(lesson, batch))
        self._train_predictor(batch, codes)

    def _shaping(self, lesson: Lesson, batch: Batch) -> Lesson:
        """Return `lesson` with the λ and α under which random features take shape soonest."""
        unshaped, penalty = 1 - self.n_steps_ / _SHAPING_STEPS, lesson.penalty
        is_random = unshaped > 0 and self.initial_components is None
        if not (is_random and isinstance(penalty, L1Penalty)):
            return lesson
        deviation = math.sqrt(batch.weights @ squared_lengths(batch.rows) / self.n_features_in_)
        sparsity = penalty.sparsity + unshaped * (_FIRST_SPARSITY * deviation - penalty.sparsity)
        extra = unshaped * (_FIRST_OVERLAP_FACTOR - 1) * lesson.prices(self.components_).overlap
        priors = [*lesson.priors, overlap_prior(extra)]
        return Lesson(lesson.draw, replace(penalty, sparsity=sparsity), priors)

    def knobs_moved(self, names: Collection[str], data: TrainingData) -> None:
        if unsettling := self._adapt_predictor(names):
            super().knobs_moved(unsettling, data)
            self._keep_positive()
            self._report.restart()

    def _keep_positive(self) -> None:
        """Cut each feature to its larger part, positive or negative, as a positive one."""
        if self.positive_features and (self.components_ < 0).any():
            signs = np.where((self.components_ * abs(self.components_)).sum(axis=1) < 0, -1, 1)
            self.components_ = unit_rows((self.components_ * signs[:, None].astype("f4")).clip(0))
            self._online.restart()

    @property
    def _report(self) -> ReportOptimizer:
        return ReportOptimizer(self, self.rate_scale)

    def _solve(self, X: Array, quickly: bool) -> Array:
        penalty = self.code_penalty()
        solve = penalty.quick_codes if quickly else penalty.codes
        return solve(self._without_offset(X), self.components_)

    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        return super().state_shapes() | self._predictor_shapes()
