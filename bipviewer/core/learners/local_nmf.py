"""Local NMF (Li et al. 2001; Chen et al. 2010, §2.1)."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from bipviewer.core.arrays import Array, unit_rows
from bipviewer.core.learners.nmf import NonNegativeLearner
from bipviewer.core.learners.state import learned
from bipviewer.core.method_info import Colour, MethodInfo
from bipviewer.core.optimizers.regrouping import merge_parts, regroup_parts
from bipviewer.core.priors.codes import NonNegativeCodes
from bipviewer.core.training import Batch, TrainingData

_BATCH_SIZE = 256
_CODE_ITERATIONS = 2
# A step updates about this many feature entries in all, in at most so many updates.
_ENTRIES_A_STEP = 100_000
_MOST_UPDATES_A_STEP = 8
# Nearly flat features take a while to part, and meanwhile the error looks settled.
_UPDATES_TO_PART = 3000
_FIRST_ROUGHNESS = 0.1
# An update is taken in part: by this many times the features' mean cosine, or at least this share.
_SHARE_BY_LIKENESS, _LEAST_SHARE = 3, 0.15
_STEPS_BETWEEN_REGROUPINGS = 10
# An entry that reached zero could never be multiplied back.
_SMALLEST_ENTRY = 1e-6
_TINY = np.finfo(np.float32).tiny


def _mean_cosine(features: Array) -> float:
    count, total = len(features), features.sum(axis=0)
    return float(total @ total - count) / (count * (count - 1)) if count > 1 else 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class LocalNMF(NonNegativeLearner):
    """NMF that also asks for features that do not overlap and for codes that are large.

    It takes Li et al.'s multiplicative updates, on minibatches. The weights of the two penalties
    drop out of those updates, so it has no knob for them. Their square root leaves codes that do
    not reconstruct, so `transform` gives the non-negative codes of least squared error.

    Examples
    --------
    >>> from bipviewer import LocalNMF, load_dataset
    >>> X = load_dataset("digits").train
    >>> LocalNMF(n_components=16, max_steps=50).fit(X).transform(X[:5]).shape
    (5, 16)
    """

    info = MethodInfo(
        title="Local NMF",
        summary="NMF whose features avoid each other, so they become small parts.",
        formula=("No fixed sum. It repeats C ← √(C ⊙ RBᵀ) and B ← B ⊙ CᵀR, with R = X ⊘ CB"),
        colour=Colour.PINK,
        input_domain="non-negative",
        has_optimal_codes=True,
        check_interval=25,
    )
    revision = 2

    updates_since_edit_: int = learned(int)

    def encode(self, X: Array) -> Array:
        """Return the non-negative codes of least squared error."""
        return NonNegativeCodes().codes(X, self.components_)

    def encode_quickly(self, X: Array) -> Array:
        """Return the same codes, as far as a bounded number of moves finds them."""
        return NonNegativeCodes().quick_codes(X, self.components_)

    def settles_on_plateau(self) -> bool:
        """Return whether the features have had time to part."""
        return self.updates_since_edit_ >= _UPDATES_TO_PART

    def _new_features(self, count: int, n_dimensions: int) -> Array:
        """Start nearly flat, so that the data shapes the parts. Rough starts leave speckles."""
        roughness = self.rng_.random((count, n_dimensions), dtype=np.float32)
        return unit_rows(1 + _FIRST_ROUGHNESS * roughness)

    def start_learning(self, data: TrainingData) -> None:
        self.components_ = self.first_features(data.train.shape[1])
        self.updates_since_edit_ = 0

    def knobs_moved(self, names: Collection[str], data: TrainingData) -> None:
        self.updates_since_edit_ = 0
        missing = self.n_components - len(self.components_)
        if missing < 0:
            rows = data.weighted_batch(_BATCH_SIZE, self.rng_).rows
            self.components_ = merge_parts(self.components_, rows, self.n_components)
        elif missing > 0:
            added = self._new_features(missing, data.train.shape[1])
            self.components_ = np.vstack([self.components_, added])

    def draws_batches(self) -> bool:
        return True

    def learn_step(self, data: TrainingData) -> None:
        affordable = _ENTRIES_A_STEP // self.components_.size
        for _ in range(np.clip(affordable, 1, _MOST_UPDATES_A_STEP)):
            self._update(data.weighted_batch(_BATCH_SIZE, self.rng_))
            self.updates_since_edit_ += 1
        has_parted = _SHARE_BY_LIKENESS * _mean_cosine(self.components_) < 1
        if has_parted and self.n_steps_ % _STEPS_BETWEEN_REGROUPINGS == 0:
            batch = data.weighted_batch(_BATCH_SIZE, self.rng_)
            self.components_ = regroup_parts(self.components_, batch)

    def _update(self, batch: Batch) -> None:
        """With R = X ⊘ CB, take C ← √(C ⊙ RBᵀ) to near its fixed point, then B ← B ⊙ CᵀR."""
        features = np.maximum(self.components_, _SMALLEST_ENTRY)
        features /= features.sum(axis=1, keepdims=True)

        def ratios(codes: Array) -> Array:
            return batch.rows / np.maximum(codes @ features, _TINY)

        codes = np.sqrt(batch.rows @ features.T)
        for _ in range(_CODE_ITERATIONS):
            codes = np.sqrt(codes * (ratios(codes) @ features.T))
        updated = unit_rows(features * ((codes.T * batch.weights) @ ratios(codes)))
        # Once the features have parted, whole updates toss pixels about with each batch.
        share = max(_LEAST_SHARE, min(1, _SHARE_BY_LIKENESS * _mean_cosine(self.components_)))
        self.components_ = unit_rows(self.components_ + share * (updated - self.components_))
