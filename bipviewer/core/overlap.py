"""The Basis Interaction Prior (Chen et al. 2010, §2.1), and the update that minimizes it."""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.features import update_block

# The penalties on the features stand against the data term of this many patches, the report's
# minibatch. So α means the same at any batch size or N.
DATA_WEIGHT = 10

# Between blocks the update is a matrix product; inside one it is sequential.
_BLOCK_SIZE = 32
# Any higher price makes the same dots, and could overflow float32.
_HIGHEST_PRICE = 1e30


def overlap_penalty(components: Array) -> float:
    """Return C_BIP = Σᵢ Σⱼ Σ_{l≠j} |Bⱼᵢ||Bₗᵢ| for features B, M×D, in O(MD)."""
    return float(entry_overlaps(components).sum())


def entry_overlaps(components: Array) -> Array:
    """Return each entry's part of C_BIP: |Bⱼᵢ| · Σ_{l≠j} |Bₗᵢ|."""
    magnitudes = np.abs(components, dtype=np.float64)
    return magnitudes * (magnitudes.sum(axis=0) - magnitudes)


def overlap_gradient(components: Array) -> Array:
    """Return the gradient of C_BIP on the features, taken as zero at entries that are zero."""
    magnitudes = np.abs(components)
    return 2 * np.sign(components) * (magnitudes.sum(axis=0) - magnitudes)


def overlap_prices(components: Array) -> Array:
    """Return, for each pixel, what a further feature adds to C_BIP by a unit entry there."""
    return 2 * np.abs(components).sum(axis=0)


def update_features(
    components: Array,
    code_moments: Array,
    cross_moments: Array,
    overlap: float,
    *,
    entry_penalty: float | Array = 0.0,
    movable: Array | None = None,
) -> None:
    """Sweep once over the float32 `components`, in place, giving each its exact minimizer of

        10·[tr(BᵀAB) − 2·tr(BᵀE)] + α·C_BIP(B) + Σⱼᵢ γᵢ|Bⱼᵢ|,   ‖Bⱼ‖ = 1,

    with A = `code_moments`, E = `cross_moments`, α = `overlap` and γ = `entry_penalty`, one
    number or one for each pixel. Only `movable` features change; by default, those in use.
    """
    if movable is None:
        movable = code_moments.diagonal() > 0
    load = np.abs(components).sum(axis=0)
    threshold = np.minimum(entry_penalty / (2 * DATA_WEIGHT), _HIGHEST_PRICE, dtype=np.float64)
    base_threshold = np.full(len(load), threshold, dtype=np.float32)
    rate = np.float32(min(overlap / DATA_WEIGHT, _HIGHEST_PRICE))
    for start in range(0, len(components), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        pulls = cross_moments[block] - code_moments[block] @ components
        update_block(components, start, pulls, code_moments, load, rate, base_threshold, movable)
