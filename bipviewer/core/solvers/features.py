"""The best unit features for given statistics of their codes, one feature after another."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.cores import parts, share_out
from bipviewer.core.kernels.compiler import as_float32
from bipviewer.core.kernels.features import sparse_product, update_block

# The penalties on the features stand against the data term of this many patches, the report's
# minibatch. So α means the same at any batch size or N.
DATA_WEIGHT = 10

# Between blocks the update is a matrix product; inside one it is sequential.
_BLOCK_SIZE = 128
_LEAST_COLUMNS = 96  # in a thread's part of that product
_PROBED_ROWS = 32
# Any higher price makes the same dots, and could overflow float32.
_HIGHEST_PRICE = 1e30
# Codes with less than this share of the strongest one's energy are rounding, and point anywhere.
_ROUNDING_ENERGY = 1e-9


class Turn(NamedTuple):
    """Blocks of features may take turns, as long as each has one in `period` sweeps."""

    number: int
    period: int


EVERY_TURN = Turn(0, 1)


def reconstruct(codes: Array, features: Array) -> Array:
    """Return `codes` @ `features`, sooner if few codes are active."""
    # The kernel checks no bounds, so NumPy gets all that does not fit.
    is_single = codes.dtype == features.dtype == np.float32 and codes.shape[1:] == (len(features),)
    if not is_single or np.count_nonzero(codes[:_PROBED_ROWS]) > codes[:_PROBED_ROWS].size / 4:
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
    load = np.abs(components).sum(axis=0)
    threshold = np.minimum(entry_penalty / (2 * DATA_WEIGHT), _HIGHEST_PRICE, dtype=np.float64)
    shape = components.shape if np.ndim(threshold) == 2 else (1, components.shape[1])
    thresholds = np.full(shape, threshold, np.float32)
    rate = np.float32(min(overlap / DATA_WEIGHT, _HIGHEST_PRICE))
    pulls = np.empty(components.shape, np.float32)  # the kernel needs its rows contiguous

    def pull(block: slice, columns: slice) -> None:
        described = code_moments[block] @ components[:, columns]
        np.subtract(cross_moments[block, columns], described, out=pulls[block, columns])

    count, strips = len(components), parts(components.shape[1], _LEAST_COLUMNS)
    n_blocks = max(1, -(-count // _BLOCK_SIZE))
    ends = list(pairwise(count * index // n_blocks for index in range(n_blocks + 1)))
    period = min(turn.period, n_blocks)
    for start, stop in ends[turn.number % period :: period]:
        block = slice(start, stop)
        share_out([partial(pull, block, each) for each in strips], (stop - start) * components.size)
        prices = load, rate, thresholds
        update_block(components, start, pulls[block], code_moments, *prices, movable)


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
