"""Sparse coding (Chen et al. 2010, §2)."""

import functools
import math
from dataclasses import dataclass
from typing import ClassVar

from bipviewer.core.arrays import squared_lengths
from bipviewer.core.learners.online import EVERY_FEATURE
from bipviewer.core.learners.report_optimizer import ReportOptimizer
from bipviewer.core.training import TrainingData

# In these first steps from random features, λ and α glide from the values below to the knobs'.
_SHAPING_STEPS = 30
# In standard deviations of the data. A few features then answer each sample, and learn fastest.
_FIRST_SPARSITY = 5
# Such a λ favours long features, which a stronger α keeps from settling in.
_FIRST_OVERLAP_FACTOR = 3


@dataclass(kw_only=True, eq=False, repr=False)
class SparseCoding(ReportOptimizer):
    """Minimizes the mean of ‖x − cB‖² + λ‖c‖₁ over codes c and unit-length features B.

    There is no ½ before the error, so scikit-learn's ``alpha`` is ``sparsity / 2``.
    With `predictor_weight` β above 0, the term β‖c − g ⊙ tanh(Wx)‖² joins the sum.
    """

    title: ClassVar[str] = "Sparse coding"
    summary: ClassVar[str] = "Describes each patch with a few features. Edges emerge."
    formula: ClassVar[str] = "‖x − cB‖² + λ‖c‖₁"

    def _start(self, data: TrainingData) -> None:
        super()._start(data)
        self._restart_epochs()

    def _adapt(self, names: set[str], data: TrainingData) -> None:
        super()._adapt(names, data)
        if names:
            self._restart_epochs()

    def _step(self, data: TrainingData) -> None:
        self._learn(data, overlap=0.0)

    def _learn(self, data: TrainingData, overlap: float, may_stop: bool = True) -> None:
        if self.optimizer == "report":
            self._report_step(data, overlap, may_stop)
            return
        draw = functools.partial(data.weighted_batch, self.batch_size, self.rng_)
        batch, sparsity = draw(), self.sparsity
        if (unshaped := self._unshaped_share()) > 0:
            deviation = math.sqrt(batch.weights @ squared_lengths(batch.rows) / self.n_features_in_)
            sparsity += unshaped * (_FIRST_SPARSITY * deviation - sparsity)
            overlap += unshaped * (_FIRST_OVERLAP_FACTOR - 1) * overlap
        # As the statistics grow steadier, the error of rough codes would come to set the limit.
        tolerance = max(0.02, min(0.15, 10 / (self.statistics_age_ + 1)))
        codes = self._solve_block(batch.rows, batch.rows, EVERY_FEATURE, tolerance, sparsity)
        self._learn_from(batch, codes, self._lesson(draw, sparsity, overlap, self.feature_l1))
        self._train_predictor(batch, codes)

    def _unshaped_share(self) -> float:
        """Return 1 for random features, falling to 0 over the steps in which they take shape."""
        return max(0, 1 - self.n_steps_ / _SHAPING_STEPS) if self.initial_components is None else 0

    def settles_on_plateau(self) -> bool:
        """Return False under the report's optimizer, which has a stopping rule of its own."""
        return self.optimizer == "online"
