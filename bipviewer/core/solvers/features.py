"""The best unit features for given statistics of their codes, one feature after another."""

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
# Codes with less than this share of the strongest one's energy are rounding, and point anywhere.
_ROUNDING_ENERGY = 1e-9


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

        10·[tr(BᵀAB) − 2·tr(BᵀE)] + α·C_BIP(B) + Σⱼᵢ γⱼᵢ|Bⱼᵢ|,   ‖Bⱼ‖ = 1,

    with A = `code_moments`, E = `cross_moments`, α = `overlap` and γ = `entry_penalty`, which is
    broadcast to M×D. Only `movable` features change; by default, those in use.
    """
    if movable is None:
        movable = code_moments.diagonal() > 0
    load = np.abs(components).sum(axis=0)
    threshold = np.minimum(entry_penalty / (2 * DATA_WEIGHT), _HIGHEST_PRICE, dtype=np.float64)
    thresholds = np.full(components.shape, threshold, np.float32)
    rate = np.float32(min(overlap / DATA_WEIGHT, _HIGHEST_PRICE))
    for start in range(0, len(components), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        pulls = cross_moments[block] - code_moments[block] @ components
        update_block(components, start, pulls, code_moments, load, rate, thresholds[block], movable)


def update_non_negative_features(
    components: Array,
    code_moments: Array,
    cross_moments: Array,
    overlap: float,
    *,
    entry_penalty: float | Array = 0.0,
) -> None:
    """Like `update_features`, under B ≥ 0. A feature that nothing pulls on stays as it is."""
    thresholds = np.broadcast_to(entry_penalty / (2 * DATA_WEIGHT), components.shape)
    energies = code_moments.diagonal()
    for j in np.flatnonzero(energies > _ROUNDING_ENERGY * energies.max()):
        moments = code_moments[j]
        pull = cross_moments[j] - moments @ components + moments[j] * components[j]
        others = components.sum(axis=0) - components[j] if overlap else 0
        pull = np.maximum(pull - thresholds[j] - overlap / DATA_WEIGHT * others, 0)
        if (length := np.sqrt(pull @ pull)) > 0:
            components[j] = pull / length
