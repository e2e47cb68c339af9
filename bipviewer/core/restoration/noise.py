"""Gaussian noise: how strong it is, and what clipping does to it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bipviewer.core.arrays import Array
from bipviewer.core.restoration.canvas import Canvas
from bipviewer.core.restoration.depth import white_of
from bipviewer.core.restoration.tiling import patches_at, sample_corners

# σ is given as for an 8-bit picture, at any depth.
SIGMA_SCALE = 255

_PATCH_SIZE = 6, 6
_N_PATCHES = 40_000
_FEWEST_PATCHES = 1000
_MOST_CLIPPED = 0.03
# Noise alone gives about one patch in a thousand more than this multiple of its variance.
_FLAT_ENERGY = 1.9
_ROUNDS = 4


def estimate_sigma(picture: ArrayLike, *, white: float | None = None) -> float:
    """Return the standard deviation of the picture's noise, where `white` counts as 255.

    The patches of a clean picture fill few directions, so their covariance's smallest
    eigenvalues are the noise's. Fine texture fills them all, so each round leaves out the
    patches that hold more than the noise found so far.
    """
    canvas = Canvas(picture)
    canvas.check_fits(_PATCH_SIZE)
    pixels = canvas.pixels
    corners = sample_corners(pixels, _PATCH_SIZE, _N_PATCHES, np.random.default_rng(0))
    rows = np.moveaxis(patches_at(pixels, corners, _PATCH_SIZE), 3, 1)
    rows = rows.reshape(-1, math.prod(_PATCH_SIZE))
    # Where a picture is clipped to black or white, so is its noise.
    unclipped = ((rows == rows.min()) | (rows == rows.max())).mean(axis=1) <= _MOST_CLIPPED
    if unclipped.sum() >= _FEWEST_PATCHES:
        rows = rows[unclipped]
    energies = rows.var(axis=1, ddof=1)
    variance = _noise_variance(rows)
    for _ in range(_ROUNDS):
        limit = max(_FLAT_ENERGY * variance, np.sort(energies)[:_FEWEST_PATCHES][-1])
        variance = _noise_variance(rows[energies <= limit])
    return math.sqrt(variance) * SIGMA_SCALE / (white or white_of(pixels.dtype))


def _noise_variance(rows: Array) -> float:
    """Return the mean of the smallest principal variances that lie evenly about their mean."""
    variances = np.linalg.eigvalsh(np.cov(rows, rowvar=False, bias=True))
    while len(variances) > 2 and variances.mean() > np.median(variances):
        variances = variances[:-1]
    return max(float(variances.mean()), 0)


def undo_clipping(means: Array, noise: float, white: float) -> Array:
    """Return the levels that average to `means` once noise is added and clipped to 0–`white`.

    Clipping lifts the mean of shadows and lowers that of highlights, by up to 0.4σ.
    """
    levels = np.linspace(0, white, 256)
    erf = np.vectorize(math.erf)

    def mean_excess(over: float) -> Array:
        z = (levels - over) / noise
        return noise * (z * (1 + erf(z / math.sqrt(2))) / 2 + np.exp(-z * z / 2) / math.tau**0.5)

    return np.interp(means, mean_excess(0) - mean_excess(white), levels)
