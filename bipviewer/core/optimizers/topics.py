"""Features for word counts: positive rows that sum to one."""

from typing import Any

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.optimizers.backpropagation import adam_direction
from bipviewer.core.solvers.kl import TRAINING_TOLERANCE, KLPrior, kl_codes
from bipviewer.core.solvers.losses import CountLoss

_ROUNDS = 30
# This share of each topic is spread over all words, so that an unseen word has a finite loss.
_SMOOTHING = 0.01


def as_topics(weights: Array) -> Array:
    """Return non-negative `weights` as smoothed distributions over the words."""
    totals = weights.sum(axis=1, keepdims=True)
    smoothed = weights / np.where(totals > 0, totals, 1) + _SMOOTHING / weights.shape[1]
    return _summing_to_one(smoothed).astype(np.float32)


def learn_topics(X: Any, count: int, prior: KLPrior, rng: np.random.Generator) -> Array:
    """Alternate between the codes of the counts `X` and a multiplicative update of the topics."""
    frequencies = np.asarray(X.mean(axis=0)).ravel()
    topics, codes = as_topics(frequencies * rng.exponential(size=(count, X.shape[1]))), None
    for _ in range(_ROUNDS):
        loss = CountLoss(X, topics)
        codes = kl_codes(loss, prior, TRAINING_TOLERANCE, start=codes)
        topics = as_topics(topics * (codes.T @ loss.ratios(codes)))
    return topics


def move_topics(topics: Array, gradient: Array, moments: Array, age: int, rate: float) -> Array:
    """Return the topics after one step of Adam on their logarithms."""
    on_logarithms = topics * (gradient - np.vecdot(gradient, topics)[:, None])
    moved = topics * np.exp(rate * adam_direction(on_logarithms, moments, age))
    return _summing_to_one(np.maximum(moved, 1e-12))


def _summing_to_one(rows: Array) -> Array:
    return rows / rows.sum(axis=1, keepdims=True)
