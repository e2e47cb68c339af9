"""How samples use each feature."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bipviewer.core.arrays import Array, checked_rows

if TYPE_CHECKING:
    from bipviewer.core.learners.base import Learner


@dataclass(frozen=True, eq=False)
class Usage:
    """The codes of some samples, and what they say of each feature."""

    codes: Array  # N×M
    active: Array  # N×M: whether each code's magnitude is above the learner's cut-off
    share: Array  # of the samples for which each feature is active
    strength: Array  # each feature's root-mean-square code, times its length

    @property
    def unused(self) -> Array:
        """Whether each feature is active for no sample."""
        return self.share == 0

    @property
    def signed(self) -> bool:
        """Whether any code is negative."""
        return bool((self.codes < 0).any())

    @property
    def ranking(self) -> Array:
        """The features from the most used down. Among equals, as with PCA, strength decides."""
        return np.lexsort((-self.strength, -self.share))

    def histogram(self, feature: int, bins: int = 30) -> tuple[Array, Array]:
        """Return the counts and bin edges of a feature's active codes, on a range with zero."""
        codes = self.codes[self.active[:, feature], feature].astype(np.float64)
        reach = np.abs(codes).max() if len(codes) else 1.0
        return np.histogram(codes, bins, (-reach if self.signed else 0, reach))

    def best_samples(self, feature: int, count: int = 12) -> Array:
        """Return the rows in which a feature is active, from its largest code in magnitude."""
        rows = np.flatnonzero(self.active[:, feature])
        return rows[np.argsort(-np.abs(self.codes[rows, feature]), kind="stable")[:count]]


def measure_usage(learner: "Learner", X: Array) -> Usage:
    """Encode the rows of `X` with a fitted learner, as `measure` does to count active codes."""
    codes = learner.encode_quickly(checked_rows(X, learner.components_.shape[1]))
    active = np.abs(codes) > learner.code_cutoff()
    spread = np.sqrt(np.square(codes).mean(axis=0, dtype=np.float64))
    lengths = np.linalg.norm(learner.components_, axis=1)
    return Usage(codes, active, active.mean(axis=0), spread * lengths)
