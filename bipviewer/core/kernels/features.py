"""The closed-form update of the features, and the statistics that it reads."""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel


@kernel
def blend_statistics(
    X: Array,
    codes: Array,
    sample_weights: Array,
    weight: np.float32,
    code_moments: Array,
    cross_moments: Array,
    usage: Array,
) -> None:
    """Move A, E and `usage` towards CᵀC/n, CᵀX/n and the share of active codes, by `weight`.

    The batch's means are taken with `sample_weights`, which add up to about one.
    About one code in ten is active, so visiting those alone beats the dense products.
    A is symmetric: its lower triangle is worked out, and then mirrored.
    """
    n_samples, n_components = codes.shape
    n_dimensions = X.shape[1]
    kept = np.float32(1) - weight
    for j in range(n_components):
        # Flushing what has faded keeps slow subnormal numbers out of the loops.
        fade = kept if usage[j] > 1e-12 else np.float32(0)
        usage[j] *= fade
        for k in range(j + 1):
            moment = code_moments[j, k] * fade
            code_moments[j, k] = moment if abs(moment) > 1e-30 else np.float32(0)
        for i in range(n_dimensions):
            cross_moments[j, i] *= fade

    active = np.empty(n_components, np.uint32)
    values = np.empty(n_components, np.float32)
    for sample in range(n_samples):
        share = weight * sample_weights[sample]
        n_active = np.uint32(0)
        for j in range(n_components):
            active[n_active], values[n_active] = j, codes[sample, j]
            n_active += np.uint32(codes[sample, j] != 0)
        for first in range(n_active):
            j = active[first]
            scaled = share * values[first]
            usage[j] += share
            for second in range(first + 1):
                code_moments[j, active[second]] += scaled * values[second]
            for i in range(n_dimensions):
                cross_moments[j, i] += scaled * X[sample, i]

    for j in range(n_components):
        for k in range(j):
            code_moments[k, j] = code_moments[j, k]


@kernel
def update_block(
    components: Array,
    start: int,
    pulls: Array,
    code_moments: Array,
    load: Array,
    overlap: np.float32,
    thresholds: Array,
    movable: Array,
) -> None:
    """Give the features from `start` on their exact minimizers, one after another.

    `pulls` holds Eⱼ − AⱼB for the block as it stands, and is used up. `load` holds Σⱼ|Bⱼ| and
    is kept up to date. Entry i of feature j is thresholded at
    `thresholds[j − start, i]` + `overlap` · Σ_{l≠j}|Bₗᵢ|.
    """
    block_size, n_dimensions = pulls.shape
    zero = np.float32(0)
    feature = np.empty(n_dimensions, np.float32)
    margin = np.empty(n_dimensions, np.float32)
    for row in range(block_size):
        j = start + row
        if not movable[j]:
            continue
        own_moment = code_moments[j, j]
        squared_length = 0.0
        for i in range(n_dimensions):
            pull = pulls[row, i] + own_moment * components[j, i]
            others = max(load[i] - abs(components[j, i]), zero)
            margin[i] = abs(pull) - thresholds[row, i] - overlap * others
            feature[i] = np.copysign(max(margin[i], zero), pull)
            squared_length += np.float64(feature[i]) * np.float64(feature[i])
        if squared_length < 1e-70:  # or its inverse root would overflow float32
            # All of it was thresholded away: the best unit vector is the cheapest single pixel.
            best = 0
            for i in range(n_dimensions):
                if margin[i] > margin[best]:
                    best = i
            feature[:] = zero
            feature[best] = -1 if pulls[row, best] + own_moment * components[j, best] < 0 else 1
            squared_length = 1.0

        scale = np.float32(1 / np.sqrt(squared_length))
        for i in range(n_dimensions):
            new = feature[i] * scale
            load[i] += abs(new) - abs(components[j, i])
            feature[i] = new - components[j, i]
            components[j, i] = new
        for later in range(row + 1, block_size):
            moment = code_moments[start + later, j]
            for i in range(n_dimensions):
                pulls[later, i] -= moment * feature[i]
