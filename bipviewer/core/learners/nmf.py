"""Non-negative matrix factorization (Chen et al. 2010, §2)."""

import functools
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from bipviewer.core.arrays import Array, unit_rows
from bipviewer.core.lasso import lasso_codes
from bipviewer.core.learners.base import Learner
from bipviewer.core.learners.common_knobs import N_COMPONENTS
from bipviewer.core.learners.online import OnlineLearner
from bipviewer.core.learners.revival import Lesson
from bipviewer.core.training import TrainingData

# With no λ to stop at, a tolerance only bounds the solver's moves.
_QUICK_TOLERANCE = 0.05


def _quick_codes(X: Array, features: Array) -> Array:
    return lasso_codes(X, features, 0, tolerance=_QUICK_TOLERANCE, positive=True)


@dataclass(kw_only=True, eq=False, repr=False)
class NonNegativeLearner(Learner):
    """Describes non-negative samples as non-negative sums of non-negative features."""

    input_domain: ClassVar[Literal["signed", "non-negative"]] = "non-negative"

    n_components: int = N_COMPONENTS.field(25)

    def encode(self, X: Array) -> Array:
        """Return the non-negative codes of least squared error."""
        return lasso_codes(X, self.components_, 0, positive=True)

    def encode_quickly(self, X: Array) -> Array:
        """Return the same codes, as far as a bounded number of moves finds them."""
        return _quick_codes(X, self.components_)

    def _new_features(self, count: int, n_dimensions: int) -> Array:
        """Return `count` non-negative float32 unit rows to start from."""
        raise NotImplementedError

    def _first_features(self, n_dimensions: int) -> Array:
        features = self._new_features(self.n_components, n_dimensions)
        if self.initial_components is not None:
            given = slice(len(np.asarray(self.initial_components)))
            features[given] = np.abs(super()._first_features(n_dimensions)[given])
        return features


@dataclass(kw_only=True, eq=False, repr=False)
class NMF(NonNegativeLearner, OnlineLearner):
    """Minimizes the mean of ‖x − cB‖² over codes c ≥ 0 and unit-length features B ≥ 0."""

    title: ClassVar[str] = "NMF"
    summary: ClassVar[str] = "Features can only be added, never subtracted, so they become parts."
    formula: ClassVar[str] = "‖x − cB‖²,  c ≥ 0,  B ≥ 0"

    def _new_features(self, count: int, n_dimensions: int) -> Array:
        """Deal the pixels out at random. Dense features tend to stay wholes, and fit worse."""
        features = np.zeros((count, n_dimensions), np.float32)
        pixels = self.rng_.permutation(max(count, n_dimensions)) % n_dimensions
        # Equal entries could tie on symmetric data, and then never part.
        features[np.arange(len(pixels)) % count, pixels] = self.rng_.uniform(0.5, 1, len(pixels))
        return unit_rows(features)

    def _add_features(self, features: Array) -> None:
        super()._add_features(self._new_features(*features.shape))

    def _step(self, data: TrainingData) -> None:
        lesson = Lesson(
            draw=functools.partial(data.weighted_batch, self.batch_size, self.rng_),
            code=_quick_codes,
            code_penalties=lambda codes: np.zeros(len(codes)),
            update=self._update_newcomers,
            non_negative=True,
        )
        batch = lesson.draw()
        self._learn_from(batch, self.encode_quickly(batch.rows), lesson)

    def _update_features(
        self, features: Array, code_moments: Array, cross_moments: Array, *prices: float | Array
    ) -> None:
        """Give each feature in turn its exact minimizer among non-negative unit rows."""
        for j, moments in enumerate(code_moments):
            pull = cross_moments[j] - moments @ features + moments[j] * features[j]
            pull = np.maximum(pull, 0, dtype=np.float64)
            if (length := np.sqrt(pull @ pull)) > 0:
                features[j] = pull / length
