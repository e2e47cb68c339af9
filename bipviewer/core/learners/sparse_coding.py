"""Sparse coding (Chen et al. 2010, §2)."""

from dataclasses import dataclass
from typing import ClassVar

from bipviewer.core.lasso import TRAINING_TOLERANCE
from bipviewer.core.learners.report_optimizer import ReportOptimizer
from bipviewer.core.training import TrainingData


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
        batch = data.weighted_batch(self.batch_size, self.rng_)
        codes = self._solve(batch.rows, TRAINING_TOLERANCE)
        self._learn_from(batch, codes, overlap, self.feature_l1)
        self._train_predictor(batch, codes)

    def settles_on_plateau(self) -> bool:
        """Return False under the report's optimizer, which has a stopping rule of its own."""
        return self.optimizer == "online"
