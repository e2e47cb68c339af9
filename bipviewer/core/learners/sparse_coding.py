"""Sparse coding (Chen et al. 2010, §2)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.lasso import MEASURING_TOLERANCE, TRAINING_TOLERANCE, lasso_codes
from bipviewer.core.learners.common_knobs import SPARSITY
from bipviewer.core.learners.online import OnlineLearner
from bipviewer.core.training import TrainingData


@dataclass(kw_only=True, eq=False, repr=False)
class SparseCoding(OnlineLearner):
    """Minimizes the mean of ‖x − cB‖² + λ‖c‖₁ over codes c and unit-length features B.

    There is no ½ before the error, so scikit-learn's ``alpha`` is ``sparsity / 2``.
    """

    title: ClassVar[str] = "Sparse coding"
    summary: ClassVar[str] = "Describes each patch with a few features. Edges emerge."
    formula: ClassVar[str] = "‖x − cB‖² + λ‖c‖₁"

    sparsity: float = SPARSITY.field(2.0)

    def _step(self, data: TrainingData) -> None:
        batch = data.weighted_batch(self.batch_size, self.rng_)
        codes = lasso_codes(
            batch.rows, self.components_, self.sparsity, tolerance=TRAINING_TOLERANCE
        )
        self._learn_from(batch, codes, self._current_overlap())

    def _current_overlap(self) -> float:
        return 0.0

    def encode(self, X: Array) -> Array:
        """Return the codes that solve the lasso."""
        return lasso_codes(X, self.components_, self.sparsity)

    def encode_quickly(self, X: Array) -> Array:
        """Return codes whose objective is within about 10⁻⁵ of the lasso's."""
        return lasso_codes(X, self.components_, self.sparsity, tolerance=MEASURING_TOLERANCE)

    def _code_penalty(self, codes: Array) -> float:
        return self.sparsity * float(np.abs(codes).sum(axis=1).mean(dtype=np.float64))
