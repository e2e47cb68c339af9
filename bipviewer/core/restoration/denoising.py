"""Denoising: the noise is measured, and each patch takes features until only that is left."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress, ignore_progress, part_of
from bipviewer.core.restoration.canvas import Canvas
from bipviewer.core.restoration.coder import Features
from bipviewer.core.restoration.depth import likely_white, white_of
from bipviewer.core.restoration.learning import OnLearned, coder_for, learning_share
from bipviewer.core.restoration.settings import SIGMA, WHITE
from bipviewer.core.restoration.tiling import (
    Region,
    averaged_tiles,
    bell,
    overlapping_stride,
    patches_at,
    sample_corners,
)
from bipviewer.core.strays import stray_in

# σ is given as for an 8-bit picture, at any depth.
SIGMA_SCALE = 255

_PATCH_SIZE = 6, 6
_N_PATCHES = 40_000
_FEWEST_PATCHES = 1000
_MOST_CLIPPED = 0.03
_FEWEST_UNDRAWN, _LEAST_UNDRAWN_SHARE = 100, 0.01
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
    # Bars, borders and labels were drawn after the noise, and have none.
    undrawn = ~_have_even_parts(rows.reshape(-1, *_PATCH_SIZE))
    if undrawn.sum() >= max(_FEWEST_UNDRAWN, _LEAST_UNDRAWN_SHARE * len(rows)):
        rows = rows[undrawn]
    energies = rows.var(axis=1, ddof=1)
    variance = _noise_variance(rows)
    for _ in range(_ROUNDS):
        limit = max(_FLAT_ENERGY * variance, np.sort(energies)[:_FEWEST_PATCHES][-1])
        variance = _noise_variance(rows[energies <= limit])
    return math.sqrt(variance) * SIGMA_SCALE / (white or white_of(pixels.dtype))


def _have_even_parts(patches: Array) -> Array:
    """Return which patches have a row, a column or a 3×3 block of one value."""
    across, down = np.diff(patches, axis=2) == 0, np.diff(patches, axis=1) == 0
    threes = across[:, :, 1:] & across[:, :, :-1]
    blocks = threes[:, 2:] & threes[:, 1:-1] & threes[:, :-2]
    blocks &= (down[:, 1:] & down[:, :-1])[:, :, :-2]
    return across.all(axis=2).any(axis=1) | down.all(axis=1).any(axis=1) | blocks.any(axis=(1, 2))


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


_MOST_ACTIVE = 48
# A residual counts as noise up to this many standard deviations above the noise's mean energy.
_MARGIN = 1.1
# A patch's middle is cleaned a little better than its rim, so it counts a little more.
_BELL_POWER = 0.3
_EVEN_SIDE = 6


def denoise(
    picture: ArrayLike,
    sigma: float | None = None,
    features: Features = None,
    *,
    white: float | None = None,
    random_state: int = 0,
    progress: Progress = ignore_progress,
    on_learned: OnLearned = None,
) -> Array:
    """Return `picture` without its Gaussian noise, in the same shape and dtype.

    Parameters
    ----------
    picture : array of shape (H, W) or (H, W, C)
        Grey or RGB. A second or fourth channel is alpha, and is kept.
    sigma : float, optional
        The noise's standard deviation, in 0–255 units at any bit depth. By default, estimated.
    features : array of shape (M, h, w[, 3]) or (M, D), or a fitted learner, optional
        By default, they are learned from `picture`.
    white : float, optional
        The value that counts as 255: by default 255 for uint8, 65,535 for uint16, 1 for floats.
    progress : callable, optional
        Is given the fraction done and a few words. It may raise to stop the work.
    on_learned : callable, optional
        Is given the features that were learned from `picture`, to look at or to use again.
    """
    canvas = Canvas(picture)
    pixels = canvas.pixels
    if white is None:
        white = white_of(pixels.dtype)
        if sigma is not None and likely_white(pixels) != white:
            raise InputError(
                f"The picture's values reach {pixels.max():g}, so σ has no clear scale. "
                "Say which value is white, with `white` or --white."
            )
        if sigma:
            _warn_of_unused_range(pixels, white)
    if stray := stray_in(pixels):
        warnings.warn(f"Check the picture: {stray}", stacklevel=2)
    white = float(WHITE.check(white))
    if sigma is None:
        sigma = estimate_sigma(pixels, white=white)
        if not sigma and np.ptp(pixels):
            warnings.warn("No noise was found, so the picture is unchanged. Give σ.", stacklevel=2)
    else:
        SIGMA.check(sigma)
    noise = float(sigma) * white / SIGMA_SCALE
    share = learning_share(pixels, features)
    # So many patches overlap that one tipped choice does not show, and float32 will do.
    coder = coder_for(
        canvas, features, noise, random_state, part_of(progress, 0, share), on_learned, np.float32
    )
    if noise == 0:
        return canvas.result
    # The noise's energy in a patch is χ², and the mean takes up about one degree of freedom.
    freedom = coder.n_dimensions - 1
    error = noise**2 * (freedom + _MARGIN * math.sqrt(2 * freedom)) / coder.n_dimensions

    def clean_patches(corners: Array) -> Array:
        patches = patches_at(pixels, corners, coder.size)
        fitted = coder.approximate(patches, _MOST_ACTIVE, error)
        # Where the features run out, the residual above the noise is detail: keep that share.
        residuals = patches - fitted
        left = np.einsum("nyxc,nyxc->n", residuals, residuals) / patches[0].size
        short = np.flatnonzero(left > error)
        fitted[short] += (1 - error / left[short, None, None, None]) * residuals[short]
        return fitted

    low, high = pixels.min(), pixels.max()
    clipped = low >= 0 and high <= white and (low == 0 or high == white)
    stride = overlapping_stride(pixels.shape, coder.size, 1 / 8)
    window = bell(coder.size) ** _BELL_POWER
    stage = part_of(progress, share, 1)
    for region, tile in averaged_tiles(
        pixels.shape, coder.size, stride, clean_patches, stage, "Denoising", window=window
    ):
        tile = undo_clipping(tile, noise, white) if clipped else tile
        canvas.paint(region, tile, ~_even_areas(pixels, region))
    return canvas.result


def _even_areas(pixels: Array, region: Region) -> Array:
    """Return which pixels of a tile lie in a square of one colour, and so have no noise."""
    sides = [range(side)[part] for side, part in zip(pixels.shape, region, strict=False)]
    top, left = (max(0, each.start - _EVEN_SIDE) for each in sides)
    around = pixels[top : sides[0].stop + _EVEN_SIDE, left : sides[1].stop + _EVEN_SIDE]
    same = np.zeros(around.shape[:2], bool)
    corner = around[1:, 1:]
    same[1:, 1:] = ((corner == around[:-1, 1:]) & (corner == around[1:, :-1])).all(axis=2)
    if np.count_nonzero(same) < (_EVEN_SIDE - 1) ** 2:
        return np.zeros((1, 1, 1), bool)
    from scipy import ndimage  # seldom needed

    even = ndimage.binary_opening(same, np.ones((_EVEN_SIDE - 1,) * 2))
    even[:-1] |= even[1:]
    even[:, :-1] |= even[:, 1:]
    return even[sides[0].start - top :, sides[1].start - left :][
        : len(sides[0]), : len(sides[1]), None
    ]


def _warn_of_unused_range(pixels: Array, white: float) -> None:
    """Warn where σ, as a share of the type's `white`, is many times what was probably meant."""
    top = max(float(pixels.max()), -float(pixels.min()))
    if pixels.itemsize == 1 or not 0 < top < white / (16 if pixels.dtype.kind == "f" else 4):
        return
    if pixels.dtype.kind == "f":
        use, meant = f"reaches only {top:.3g}", f"{top:.3g}"
    else:
        bits = max(8, int(top).bit_length() + int(top).bit_length() % 2)
        use, meant = f"uses {bits} bits or fewer of {8 * pixels.itemsize}", f"{2**bits - 1}"
    warnings.warn(
        f"The picture {use}, but σ is taken with {white:g} as white. If it is meant for "
        f"{meant}, add --white {meant}, or white={meant} in Python.",
        stacklevel=3,
    )
