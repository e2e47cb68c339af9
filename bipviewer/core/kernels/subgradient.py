"""The two halves of the optimizer of [1]: codes for a few samples, and one subgradient step.

References
----------
[1] Chen, Swersky, Marlin and de Freitas (2010). Sparsity priors and boosting for learning
    localized distributed feature representations.
[2] Friedman, Hastie, Höfling and Tibshirani (2007). Pathwise coordinate optimization.
"""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel

_MAX_SWEEPS = 40


def cyclic_coordinate_descent(
    B: Array, x: Array, target: Array, ridge: float, lower: float, upper: float
) -> Array:
    """Return the c that minimizes ‖x − cB‖² + λ‖c‖₁ + ridge·‖c − target‖², for unit features [2].

    `upper` is λ/2. `lower` is −λ/2, or −∞ for codes that are never negative.
    """
    c = np.zeros(len(B))
    for _ in range(_MAX_SWEEPS):
        for j in range(len(B)):
            z = B[j] @ (x - c @ B) + c[j] + ridge * target[j]
            c[j] = (z - np.clip(z, lower, upper)) / (1 + ridge)  # soft thresholding
    return c


def projected_subgradient_step(
    B: Array, X: Array, C: Array, rate: float, overlap: float, entry_penalty: float
) -> Array:
    """Return the features after a step down this objective, and back at unit length:

    ‖X − CB‖²  +  overlap · Σⱼ Σ_{l≠j} |Bⱼ|·|Bₗ|  +  entry_penalty · Σ|B|.
    """
    others = np.abs(B).sum(axis=0) - np.abs(B)
    subgradient = -2 * C.T @ (X - C @ B) + (2 * overlap * others + entry_penalty) * np.sign(B)
    B = B - rate * subgradient
    return B / np.linalg.norm(B, axis=1, keepdims=True)


# The compiled kernels. Each computes what its twin above does.


@kernel(twin=cyclic_coordinate_descent)
def cyclic_descent(
    components: Array,
    residuals: Array,
    targets: Array,
    codes: Array,
    ridge: np.float32,
    lower: np.float32,
    upper: np.float32,
    tolerance: np.float32,
) -> None:
    """Minimize ‖x − cB‖² + 2·upper·Σc₊ − 2·lower·Σc₋ + ridge·‖c − target‖² for unit features.

    `residuals` starts as the samples and `codes` as zeros; both receive the result. It needs no
    Gram matrix, which would cost more than the ten samples that it would serve.
    """
    n_samples, n_components = codes.shape
    n_dimensions = components.shape[1]
    shrink = np.float32(1) / (np.float32(1) + ridge)
    for sample in range(n_samples):
        every_feature = True
        for _ in range(_MAX_SWEEPS):
            largest = np.float32(0)
            for j in range(n_components):
                code = codes[sample, j]
                if code == 0 and not every_feature:
                    continue
                z = np.float32(0)
                for i in range(n_dimensions):
                    z += components[j, i] * residuals[sample, i]
                z += code + ridge * targets[sample, j]
                best = (z - min(max(z, lower), upper)) * shrink
                if best != code:
                    codes[sample, j] = best
                    change = best - code
                    largest = max(largest, abs(change))
                    for i in range(n_dimensions):
                        residuals[sample, i] -= change * components[j, i]
            if every_feature and largest <= tolerance:
                break
            # The active codes settle among themselves before all features get another look.
            every_feature = bool(largest <= tolerance)


@kernel(twin=projected_subgradient_step)
def subgradient_step(
    components: Array,
    residuals: Array,
    codes: Array,
    rate: np.float32,
    overlap: np.float32,
    entry_penalty: np.float32,
) -> None:
    """Step down a subgradient of Σ‖x − cB‖² + α·C_BIP(B) + γ·Σ|B|, then restore unit lengths."""
    n_components, n_dimensions = components.shape
    zero, two = np.float32(0), np.float32(2)
    penalized = overlap > 0 or entry_penalty > 0
    column_sums = np.zeros(n_dimensions, np.float32)
    if overlap > 0:
        for j in range(n_components):
            for i in range(n_dimensions):
                column_sums[i] += abs(components[j, i])

    feature = np.empty(n_dimensions, np.float32)
    for j in range(n_components):
        for i in range(n_dimensions):
            entry = components[j, i]
            slope = entry_penalty + two * overlap * (column_sums[i] - abs(entry))
            feature[i] = entry - (rate * np.copysign(slope, entry) if entry != 0 else zero)
        used = False
        for sample in range(len(codes)):
            if codes[sample, j] != 0:
                used = True
                step = two * rate * codes[sample, j]
                for i in range(n_dimensions):
                    feature[i] += step * residuals[sample, i]
        if not (used or penalized):
            continue
        squared_length = zero
        for i in range(n_dimensions):
            squared_length += feature[i] * feature[i]
        if squared_length > 0:
            # A length that overflowed must show as a divergence, not as a feature of zeros.
            scale = np.sqrt(squared_length) / squared_length
            for i in range(n_dimensions):
                components[j, i] = feature[i] * scale
