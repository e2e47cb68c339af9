"""Non-negative matrix factorization (Chen et al. 2010, §2)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from bipviewer.core.arrays import Array, unit_rows
from bipviewer.core.lasso import lasso_codes
from bipviewer.core.learners.base import Learner
from bipviewer.core.learners.common_knobs import N_COMPONENTS
from bipviewer.core.learners.online import OnlineLearner, statistics_weight
from bipviewer.core.training import TrainingData

# With no λ to stop at, a tolerance only bounds the solver's moves.
_QUICK_TOLERANCE = 0.05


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
        return lasso_codes(X, self.components_, 0, tolerance=_QUICK_TOLERANCE, positive=True)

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
        batch = data.weighted_batch(self.batch_size, self.rng_)
        codes = self.encode_quickly(batch.rows)
        self.n_samples_seen_ += len(codes)
        self.statistics_age_ += 1
        self._blend(batch, codes, statistics_weight(self.statistics_age_))
        self._update_features()

    def _update_features(self) -> None:
        """Give each feature in turn its exact minimizer among non-negative unit rows."""
        features = self.components_
        for j, moments in enumerate(self.code_moments_):
            pull = self.cross_moments_[j] - moments @ features + moments[j] * features[j]
            np.maximum(pull, 0, out=pull)
            if (length := np.sqrt(pull @ pull)) > 0:
                features[j] = pull / length
