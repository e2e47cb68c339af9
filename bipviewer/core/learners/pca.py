"""Principal component analysis (Chen et al. 2010, §2)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn import decomposition

from bipviewer.core.arrays import Array
from bipviewer.core.learners.base import Learner
from bipviewer.core.learners.common_knobs import MAX_STEPS
from bipviewer.core.training import Curve, TrainingData

# A singular value below this share of the data's norm is float32's rounding, not a direction.
_RANK_TOLERANCE = 1e-6


def principal_axes(X: Array, count: int) -> tuple[Array, Array]:
    """Return up to `count` axes along which the rows of `X` vary, and the variance along each.

    Rows that do not vary at all give one axis, of no variance.
    """
    rows = X.astype(np.float64)
    rounding = _RANK_TOLERANCE * np.linalg.norm(rows)
    solver = "covariance_eigh" if len(X) > X.shape[1] else "full"
    with np.errstate(divide="ignore", invalid="ignore"):  # its ratios, where nothing varies
        pca = decomposition.PCA(svd_solver=solver, copy=False).fit(rows)
    rank = np.count_nonzero(pca.singular_values_ > rounding)
    kept = slice(max(1, min(count, rank)))
    return pca.components_[kept], pca.singular_values_[kept] ** 2 / len(X)


@dataclass(kw_only=True, eq=False, repr=False)
class SubspaceLearner(Learner):
    """Describes a sample as the training mean plus its projection onto the features' span.

    Attributes
    ----------
    mean_ : array of shape (D,)
    """

    def encode(self, X: Array) -> Array:
        """Return the codes of least squared error."""
        return (X - self.mean_) @ np.linalg.pinv(self.components_)

    def decode(self, codes: Array) -> Array:
        """Return the mean plus the weighted features."""
        return codes @ self.components_ + self.mean_

    def settles_on_plateau(self) -> bool:
        """Return False: these methods know when they have finished."""
        return False

    def _start(self, data: TrainingData) -> None:
        self.mean_ = data.train.mean(axis=0, dtype=np.float64).astype(np.float32)

    def _rank_note(self) -> str:
        count = len(self.components_)
        return f"M is capped at {count}, the data's rank" if count < self.n_components else ""


@dataclass(kw_only=True, eq=False, repr=False)
class PCA(SubspaceLearner):
    """The orthonormal features of least squared error, found in one step.

    There are never more features than the rank of the centred data.

    Attributes
    ----------
    explained_variance_ : array of shape (M,)
        The variance of each feature's code over the training samples.
    """

    title: ClassVar[str] = "PCA"
    summary: ClassVar[str] = "The least error that M features can give, but all of them are dense."
    formula: ClassVar[str] = "‖x − mean − cB‖²,  BBᵀ = I"
    check_interval: ClassVar[int] = 1

    max_steps: int = MAX_STEPS.field(1)

    def curve(self) -> Curve | None:
        """Return the variance along each feature."""
        if not self.finished_:
            return None
        numbers = tuple(range(1, len(self.components_) + 1))
        variances = tuple(self.explained_variance_.tolist())
        return Curve("Spectrum", "Feature", "Variance", numbers, variances, note=self._rank_note())

    def _start(self, data: TrainingData) -> None:
        super()._start(data)
        self.components_ = self._first_features(len(self.mean_))[: len(self.mean_)]

    def _step(self, data: TrainingData) -> None:
        axes, self.explained_variance_ = principal_axes(data.train, self.n_components)
        self.components_ = axes.astype(np.float32)
        self.finished_ = True
