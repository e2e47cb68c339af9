"""Inpainting: features fitted to the known pixels of each patch predict the missing ones."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.pictures import relax
from bipviewer.core.progress import Progress, ignore_progress, part_of
from bipviewer.core.restoration.canvas import Canvas, spread_of
from bipviewer.core.restoration.coder import Features, PatchCoder
from bipviewer.core.restoration.depth import as_dtype
from bipviewer.core.restoration.learning import (
    PATCH_SIZE,
    OnLearned,
    learn_features,
    learning_share,
)
from bipviewer.core.restoration.sliding import SlidingCoder, are_filters
from bipviewer.core.restoration.tiling import averaged_tiles, bell, overlapping_stride, patches_at

# Each pass: the weight of the guess so far beside a known pixel's, the most features a patch,
# and two shares of the picture's spread: the error at which a patch is done, and the finest detail
# to learn. Early passes carry strong edges into the gaps, and later ones add detail.
_PASSES = ((0.02, 6, 0.2, 0.25), (0.05, 12, 0.1, 0.25), (0.1, 20, 0.04, 0.16))
_LEARNING_STEPS = 35  # before each pass, on the guess so far
_RELAXATIONS = 12
_SMOOTHING_SHARE = 0.04


def inpaint(
    picture: ArrayLike,
    mask: ArrayLike,
    features: Features = None,
    *,
    fill_alpha: bool = False,
    random_state: int = 0,
    progress: Progress = ignore_progress,
    on_learned: OnLearned = None,
) -> Array:
    """Return `picture` with new values where `mask`, H×W, is true or not zero.

    Known pixels are kept exactly. Masked ones are never read, and may hold anything.
    Their alpha stays as it is, unless `fill_alpha` asks for that of their surroundings.
    The other parameters are as for `denoise`.
    """
    canvas = Canvas(picture, mask)
    missing, channels = canvas.missing, canvas.pixels.shape[2]
    sliding = SlidingCoder(features, canvas.pixels.shape) if are_filters(features) else None
    coder = None if features is None or sliding else PatchCoder(features, channels)
    if not sliding:
        canvas.check_fits(coder.size if coder else PATCH_SIZE)
    if not missing.any():
        return canvas.result
    if canvas.result.shape[2:] in ((2,), (4,)):
        _mend_alpha(canvas.result[..., -1], missing, fill_alpha)
    guess = np.empty(canvas.pixels.shape, np.float32)
    for channel in range(channels):
        progress(_SMOOTHING_SHARE * channel / channels, "Filling smoothly")
        guess[..., channel] = _smooth_fill(canvas.pixels[..., channel], missing)
    spread = spread_of(guess)
    if sliding:
        stage = part_of(progress, _SMOOTHING_SHARE, 1)
        for region, tile in sliding.inpainted(guess, missing, spread, stage):
            canvas.paint(region, tile, missing[region][..., None])
        return canvas.result
    bounds = np.linspace(_SMOOTHING_SHARE, 1, len(_PASSES) + 1)
    share = learning_share(guess, features)
    for index, (trust, n_active, error, detail) in enumerate(_PASSES):
        stage = part_of(progress, *bounds[index : index + 2])
        if coder is None or features is None:
            # Features that learned the smooth fill would put it back, blur and all.
            avoided = missing if index == 0 else None
            noise, learning = detail * spread, part_of(stage, 0, share)
            learned = learn_features(guess, noise, random_state, learning, _LEARNING_STEPS, avoided)
            coder = PatchCoder(learned, channels)
            if on_learned:
                on_learned(learned)
        stage = part_of(stage, share, 1)
        guess = _refined(guess, missing, coder, trust, n_active, (error * spread) ** 2, stage)
    for top in range(0, len(guess), 256):
        region = np.s_[top : top + 256, :]
        canvas.paint(region, guess[region], missing[region][..., None])
    return canvas.result


def _mend_alpha(alpha: Array, missing: Array, fill: bool) -> None:
    holes = missing if fill else missing & ~np.isfinite(alpha)
    if holes.any():
        alpha[holes] = as_dtype(_smooth_fill(alpha, holes)[holes], alpha.dtype)
    if np.mean(alpha[missing] == 0) > 0.5:
        warnings.warn(
            "The masked pixels are transparent, and stay so. To fill such holes, give "
            "--missing transparent with the picture as its own mask, or fill_alpha=True.",
            stacklevel=3,
        )


def _refined(
    guess: Array,
    missing: Array,
    coder: PatchCoder,
    trust: float,
    n_active: int,
    error: float,
    progress: Progress,
) -> Array:
    """Return a better guess. A little `trust` in the old one holds wide holes steady."""

    def predicted_patches(corners: Array) -> Array:
        weights = 1 - (1 - trust) * patches_at(missing[..., None], corners, coder.size)[..., 0]
        return coder.approximate(patches_at(guess, corners, coder.size), n_active, error, weights)

    better = guess.copy()
    stride = overlapping_stride(guess.shape, coder.size, 1 / 4)
    # A patch predicts its middle best, since it sees all round it.
    window = bell(coder.size)
    for region, tile in averaged_tiles(
        guess.shape, coder.size, stride, predicted_patches, progress, "Inpainting", missing, window
    ):
        np.copyto(better[region], tile, where=missing[region][..., None])
    return better


def _smooth_fill(plane: Array, missing: Array) -> Array:
    """Stretch a membrane over the missing pixels, from coarse to fine, so any hole is spanned."""
    filled = np.where(missing, 0, plane).astype(np.float32, order="C", copy=False)
    if missing.any():
        counts = _block_sums(~missing)
        coarse = _smooth_fill(_block_sums(filled) / np.maximum(counts, 1), counts == 0)
        height, width = missing.shape
        np.copyto(filled, coarse.repeat(2, 0).repeat(2, 1)[:height, :width], where=missing)
        for _ in range(_RELAXATIONS):
            relax(filled, missing)
    return filled


def _block_sums(plane: Array) -> Array:
    """Return the sums of blocks of 2×2."""
    for axis in (0, 1):
        plane = np.add.reduceat(plane, range(0, plane.shape[axis], 2), axis, dtype=np.float32)
    return plane
