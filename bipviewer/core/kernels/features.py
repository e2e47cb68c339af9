"""The closed-form update of the features, and the statistics that it reads."""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel
from bipviewer.core.kernels.lanes import LANES, load, spread, store


@kernel
def sum_rows(rows: Array, chosen: Array, weights: Array, count: np.uint64, sums: Array) -> None:
    """Set `sums` to Σₖ weights[k]·rows[chosen[k]], over the first `count`. All are contiguous."""
    width = rows.shape[1]
    if width < LANES:
        for i in range(width):
            sums[i] = 0
            for k in range(count):
                sums[i] += weights[k] * rows[chosen[k], i]
        return
    # Four sums at once hide each other's waits. The last ones overlap, to end with the row.
    last = width - LANES
    for start in range(0, width, 4 * LANES):
        a, b = min(start, last), min(start + LANES, last)
        c, d = min(start + 2 * LANES, last), min(start + 3 * LANES, last)
        sum_a = sum_b = sum_c = sum_d = spread(np.float32(0))
        for k in range(count):
            weight, row = spread(weights[k]), chosen[k] * width
            sum_a += weight * load(rows, row + a)
            sum_b += weight * load(rows, row + b)
            sum_c += weight * load(rows, row + c)
            sum_d += weight * load(rows, row + d)
        store(sums, a, sum_a)
        store(sums, b, sum_b)
        store(sums, c, sum_c)
        store(sums, d, sum_d)


@kernel
def update_statistics(
    X: Array,
    codes: Array,
    sample_weights: Array,
    weight: np.float32,
    start: int,
    stop: int,
    code_moments: Array,
    cross_moments: Array,
    usage: Array,
) -> None:
    """Move A, E and `usage` towards CᵀC/n, CᵀX/n and the share of active codes, by `weight`.

    It does so for the features from `start` to `stop`. The batch's means are taken with
    `sample_weights`, which add up to about one. About one code in ten is active, so visiting the
    samples that use a feature beats the dense products.
    """
    n_samples, n_components = codes.shape
    users = np.empty(n_samples, np.uint32)
    weights = np.empty(n_samples, np.float32)
    sums = np.empty(max(n_components, X.shape[1]), np.float32)
    for j in range(start, stop):
        count = np.uint64(0)
        for sample in range(n_samples):
            users[count] = sample
            count += np.uint64(codes[sample, j] != 0)
        # Flushing what has faded keeps slow subnormal numbers out of the loops.
        fade = np.float32(1) - weight if usage[j] > 1e-12 else np.float32(0)
        used = usage[j] * fade
        for k in range(count):
            share = weight * sample_weights[users[k]]
            weights[k], used = share * codes[users[k], j], used + share
        usage[j] = used
        sum_rows(X, users, weights, count, sums)
        for i in range(X.shape[1]):
            cross_moments[j, i] = cross_moments[j, i] * fade + sums[i]
        sum_rows(codes, users, weights, count, sums)
        for k in range(n_components):
            moment = code_moments[j, k] * fade + sums[k]
            code_moments[j, k] = moment if abs(moment) > np.float32(1e-30) else np.float32(0)


@kernel
def update_block(
    components: Array,
    start: int,
    pulls: Array,
    code_moments: Array,
    loads: Array,
    overlap: np.float32,
    thresholds: Array,
    movable: Array,
) -> None:
    """Give the features from `start` on their exact minimizers, one after another.

    `pulls` holds Eⱼ − AⱼB for the block as it stands, and each row that is used becomes its
    feature's change. `loads` holds Σⱼ|Bⱼ| and is kept up to date. Entry i of feature j is
    thresholded at `thresholds[j, i]` + `overlap` · Σ_{l≠j}|Bₗᵢ|. One row there serves all.
    """
    block_size, n_dimensions = pulls.shape
    zero = np.float32(0)
    feature = np.empty(n_dimensions, np.float32)
    margin = np.empty(n_dimensions, np.float32)
    moved, moments = np.empty(block_size, np.uint32), np.empty(block_size, np.float32)
    count = np.uint64(0)
    for row in range(block_size):
        j = start + row
        if not movable[j]:
            continue
        for k in range(count):
            moments[k] = code_moments[j, start + moved[k]]
        sum_rows(pulls, moved, moments, count, feature)
        own_moment, own = code_moments[j, j], min(j, len(thresholds) - 1)
        for i in range(n_dimensions):
            pulls[row, i] += own_moment * components[j, i] - feature[i]
        squared_length = 0.0
        for i in range(n_dimensions):
            others = max(loads[i] - abs(components[j, i]), zero)
            margin[i] = abs(pulls[row, i]) - thresholds[own, i] - overlap * others
            feature[i] = np.copysign(max(margin[i], zero), pulls[row, i])
            squared_length += np.float64(feature[i]) * np.float64(feature[i])
        if squared_length < 1e-70:  # or its inverse root would overflow float32
            # All of it was thresholded away: the best unit vector is the cheapest single pixel.
            best = 0
            for i in range(n_dimensions):
                feature[i] = zero
                if margin[i] > margin[best]:
                    best = i
            feature[best] = -1 if pulls[row, best] < 0 else 1
            squared_length = 1.0

        scale = np.float32(1 / np.sqrt(squared_length))
        for i in range(n_dimensions):
            new = feature[i] * scale
            loads[i] += abs(new) - abs(components[j, i])
            pulls[row, i] = new - components[j, i]
            components[j, i] = new
        moved[count] = row
        count += np.uint64(1)


@kernel
def sparse_product(codes: Array, features: Array, products: Array) -> None:
    """Set `products` to `codes` @ `features`, visiting the active codes alone."""
    active = np.empty(len(features), np.uint32)
    weights = np.empty(len(features), np.float32)
    sums = np.empty(features.shape[1], np.float32)
    for sample in range(len(codes)):
        count = np.uint64(0)
        for j in range(len(features)):
            active[count], weights[count] = j, codes[sample, j]
            count += np.uint64(codes[sample, j] != 0)
        sum_rows(features, active, weights, count, sums)
        for i in range(len(sums)):
            products[sample, i] = sums[i]
