"""The update of the features: block coordinate descent on the sufficient statistics of the codes.

`block_coordinate_descent` in `kernels/features.py` is the algorithm in a dozen lines of NumPy.
This module scales the priors, and shares the work among threads.

References
----------
Mairal, Bach, Ponce and Sapiro (2009). Online dictionary learning for sparse coding.
Chen, Swersky, Marlin and de Freitas (2010). Sparsity priors and boosting for learning localized
distributed feature representations.
"""

import math
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.cores import parts, share_out
from bipviewer.core.kernels.compiler import as_float32
from bipviewer.core.kernels.features import sparse_product, update_block
from bipviewer.core.priors import DATA_WEIGHT

# Between blocks the update is a matrix product; inside one it is sequential.
_BLOCK_SIZE = 128
_LEAST_COLUMNS = 96  # in a thread's part of that product
_PROBED_ROWS = 32  # enough to tell whether codes are sparse
# Any higher threshold gives the same single pixels, and could overflow float32.
_HIGHEST_THRESHOLD = 1e30
# Codes with less than this share of the strongest one's energy are only rounding errors.
_ROUNDING_ENERGY = 1e-9


class Turn(NamedTuple):
    """Which blocks of features sweep `number` updates: each block once in `period` sweeps."""

    number: int
    period: int


EVERY_TURN = Turn(0, 1)


def reconstruct(codes: Array, features: Array) -> Array:
    """Return `codes` @ `features`, sooner if few codes are active."""
    # The kernel checks no bounds, so NumPy gets all that does not fit.
    fits = codes.dtype == features.dtype == np.float32 and codes.shape[1:] == (len(features),)
    if not fits or np.count_nonzero(codes[:_PROBED_ROWS]) > codes[:_PROBED_ROWS].size / 4:
        return codes @ features
    products = np.empty((len(codes), features.shape[1]), np.float32)
    sparse_product(as_float32(codes), as_float32(features), products)
    return products


def update_features(
    components: Array,
    code_moments: Array,
    cross_moments: Array,
    overlap: float,
    *,
    entry_penalty: float | Array = 0.0,
    movable: Array | None = None,
    turn: Turn = EVERY_TURN,
) -> None:
    """Sweep once over the float32 `components`, in place, giving each its exact minimizer of

        10·[tr(BᵀAB) − 2·tr(BᵀE)] + α·C_BIP(B) + Σⱼᵢ γⱼᵢ|Bⱼᵢ|,   ‖Bⱼ‖ = 1,

    with A = `code_moments`, E = `cross_moments`, α = `overlap` and γ = `entry_penalty`, which is
    broadcast to M×D. Only `movable` features change; by default, those in use. Of many features,
    only some may have their `turn`.
    """
    if movable is None:
        movable = code_moments.diagonal() > 0
    column_sums = np.abs(components).sum(axis=0)
    threshold = np.minimum(entry_penalty / (2 * DATA_WEIGHT), _HIGHEST_THRESHOLD, dtype=np.float64)
    shape = components.shape if np.ndim(threshold) == 2 else (1, components.shape[1])
    thresholds = np.full(shape, threshold, np.float32)
    scaled_overlap = np.float32(min(overlap / DATA_WEIGHT, _HIGHEST_THRESHOLD))
    targets = np.empty(components.shape, np.float32)  # the kernel needs its rows contiguous

    def compute_targets(block: slice, columns: slice) -> None:
        described = code_moments[block] @ components[:, columns]
        np.subtract(cross_moments[block, columns], described, out=targets[block, columns])

    count, strips = len(components), parts(components.shape[1], _LEAST_COLUMNS)
    n_blocks = max(1, math.ceil(count / _BLOCK_SIZE))
    ends = list(pairwise(count * index // n_blocks for index in range(n_blocks + 1)))
    period = min(turn.period, n_blocks)
    for start, stop in ends[turn.number % period :: period]:
        block = slice(start, stop)
        tasks = [partial(compute_targets, block, each) for each in strips]
        share_out(tasks, (stop - start) * components.size)
        update_block(
            components,
            start,
            targets[block],
            code_moments,
            column_sums,
            scaled_overlap,
            thresholds,
            movable,
        )


def update_non_negative_features(
    components: Array,
    code_moments: Array,
    cross_moments: Array,
    overlap: float,
    *,
    entry_penalty: float | Array = 0.0,
) -> None:
    """Like `update_features`, under B ≥ 0. A feature that would become zero stays as it is."""
    thresholds = np.broadcast_to(entry_penalty / (2 * DATA_WEIGHT), components.shape)
    energies = code_moments.diagonal()
    for j in np.flatnonzero(energies > _ROUNDING_ENERGY * energies.max()):
        moments = code_moments[j]
        target = cross_moments[j] - moments @ components + moments[j] * components[j]
        others = components.sum(axis=0) - components[j] if overlap else 0
        target = np.maximum(target - thresholds[j] - overlap / DATA_WEIGHT * others, 0)
        length = np.sqrt(target @ target)
        if length > 0:
            components[j] = target / length
