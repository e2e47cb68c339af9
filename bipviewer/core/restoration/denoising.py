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
from bipviewer.core.restoration.noise import SIGMA_SCALE, estimate_sigma, even_areas
from bipviewer.core.restoration.settings import SIGMA, WHITE
from bipviewer.core.restoration.sliding import SlidingCoder, Tiles, are_filters
from bipviewer.core.restoration.tiling import (
    averaged_tiles,
    bell,
    overlapping_stride,
    patches_at,
)
from bipviewer.core.strays import stray_in

_MOST_ACTIVE = 48
# A residual counts as noise up to this many standard deviations above the noise's mean energy.
_MARGIN = 1.1
# A patch's middle is cleaned a little better than its rim, so it counts a little more.
_BELL_POWER = 0.3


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
        By default, they are learned from `picture`. Convolutional filters come as their learner.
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
    if are_filters(features):
        sliding = SlidingCoder(features, pixels.shape)
        tiles = sliding.denoised(pixels, noise, progress) if noise else iter(())
    else:
        tiles = _by_patches(canvas, features, noise, random_state, progress, on_learned)
    low, high = pixels.min(), pixels.max()
    clipped = low >= 0 and high <= white and (low == 0 or high == white)
    for region, tile in tiles:
        tile = undo_clipping(tile, noise, white) if clipped else tile
        canvas.paint(region, tile, ~even_areas(pixels, region))
    return canvas.result


def _by_patches(
    canvas: Canvas,
    features: Features,
    noise: float,
    random_state: int,
    progress: Progress,
    on_learned: OnLearned,
) -> Tiles:
    pixels = canvas.pixels
    share = learning_share(pixels, features)
    # So many patches overlap that one tipped choice does not show, and float32 will do.
    coder = coder_for(
        canvas, features, noise, random_state, part_of(progress, 0, share), on_learned, np.float32
    )
    if noise == 0:
        return iter(())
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

    stride = overlapping_stride(pixels.shape, coder.size, 1 / 8)
    window = bell(coder.size) ** _BELL_POWER
    stage = part_of(progress, share, 1)
    return averaged_tiles(
        pixels.shape, coder.size, stride, clean_patches, stage, "Denoising", window=window
    )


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
