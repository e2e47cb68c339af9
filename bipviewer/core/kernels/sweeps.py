"""Sparse coding by plain sweeps in float64, for features that must not depend on rounding.

The learners' kernels are quicker, but their greedy moves turn the last bit of a sum into other
codes, and then into other features. Nothing here chooses, so a small change stays small.
"""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel


@kernel
def sweep_codes(gram: Array, correlations: Array, thresholds: Array, codes: Array) -> None:
    """Give each code its lasso minimizer in turn, once for each of its sample's `thresholds`, λ/2.

    The features have unit length. `codes` starts at zero, and `correlations`, XBᵀ, is used up.
    """
    n_samples, n_components = codes.shape
    for sample in range(n_samples):
        for threshold in thresholds[sample]:
            for j in range(n_components):
                if codes[sample, j] == 0 and abs(correlations[sample, j]) <= threshold:
                    continue
                z = correlations[sample, j] + codes[sample, j]
                best = z - min(max(z, -threshold), threshold)
                change = best - codes[sample, j]
                codes[sample, j] = best
                for k in range(n_components):
                    correlations[sample, k] -= change * gram[j, k]


@kernel
def sweep_features(
    components: Array, code_moments: Array, cross_moments: Array, movable: Array
) -> None:
    """Give each `movable` feature, in turn, the unit vector that minimizes tr(BᵀAB) − 2·tr(BᵀE)."""
    n_components, n_dimensions = components.shape
    pull = np.empty(n_dimensions)
    for j in range(n_components):
        if not movable[j]:
            continue
        for i in range(n_dimensions):
            pull[i] = cross_moments[j, i]
        for k in range(n_components):
            moment = code_moments[j, k]
            if k != j and moment != 0:
                for i in range(n_dimensions):
                    pull[i] -= moment * components[k, i]
        squared_length = 0.0
        for i in range(n_dimensions):
            squared_length += pull[i] * pull[i]
        if squared_length > 0:
            for i in range(n_dimensions):
                components[j, i] = pull[i] / np.sqrt(squared_length)
