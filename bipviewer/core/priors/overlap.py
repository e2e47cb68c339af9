"""The overlap of features, C_BIP (Chen et al. 2010, §2.1)."""

import numpy as np

from bipviewer.core.arrays import Array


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


def shift_loads(filters: Array, shares: Array) -> Array:
    """Return Σⱼ wⱼ‖Bⱼ‖₁ in each channel, for filters M×h×w×C and `shares` w that add up to 1.

    As two filters slide past each other, every entry meets every other of its channel once. So
    their overlap, Σⱼₗ wⱼwₗ Σ_shifts Σᵢ |Bⱼ(i)||Bₗ(i + shift)|, is the sum of these loads squared.
    """
    return shares @ np.abs(filters).sum(axis=(1, 2))
