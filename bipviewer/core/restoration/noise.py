"""How much noise a picture has, and where it has none."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.restoration.canvas import Canvas
from bipviewer.core.restoration.depth import likely_white, white_of
from bipviewer.core.restoration.tiling import (
    Region,
    patches_at,
    sample_corners,
)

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
# Texture and clipping part the estimates of channels with equal noise, but seldom by this factor.
_UNEVEN_RATIO = 1.7
_AGREEING_RATIO = 1.5  # usual whites lie a factor of 4 or more apart


def estimate_sigma(picture: ArrayLike, *, white: float | None = None) -> float:
    """Return the standard deviation of the picture's noise, where `white` counts as 255.

    The patches of a clean picture fill few directions, so their covariance's smallest
    eigenvalues are the noise's. Fine texture fills them all, so each round leaves out the
    patches that hold more than the noise found so far. Of channels whose noise differs, this is
    the root mean square.
    """
    canvas = Canvas(picture)
    noise = math.sqrt(np.mean(channel_noise(canvas) ** 2))
    return noise * SIGMA_SCALE / (white or white_of(canvas.pixels.dtype))


def channel_noise(canvas: Canvas) -> Array:
    """Return each channel's standard deviation of noise, in the picture's own units.

    Channels share one estimate, which is the more exact, unless they clearly differ.
    """
    canvas.check_fits(_PATCH_SIZE)
    pixels = canvas.pixels
    corners = sample_corners(pixels, _PATCH_SIZE, _N_PATCHES, np.random.default_rng(0))
    patches = np.moveaxis(patches_at(pixels, corners, _PATCH_SIZE), 3, 1)
    channels = pixels.shape[2]
    if channels > 1 and len(patches) >= _FEWEST_PATCHES:
        own = np.array([_noise_in(patches[:, channel]) for channel in range(channels)])
        # An unused channel, all of one value, says nothing about the others.
        own[np.ptp(patches, axis=(0, 2, 3)) == 0] = own.max()
        if own.max() > _UNEVEN_RATIO * own.min():
            return own
    return np.full(channels, _noise_in(patches))


def white_for_sigma(pictures: Sequence[Array], sigma: float) -> float:
    """Return the white of the pictures' type, or refuse where σ may be meant for another one."""
    white, likely = white_of(pictures[0].dtype), likely_white(*pictures)
    if likely == white or sigma == 0:
        return white
    # A picture that is only dark has about the noise that σ says.
    if min(pictures[0].shape[:2]) >= min(_PATCH_SIZE):
        found = estimate_sigma(pictures[0], white=white)
        if 1 / _AGREEING_RATIO < found / sigma < _AGREEING_RATIO:
            return white
    raise InputError(
        f"σ counts white as 255, and this picture's white is unclear: its type suggests {white:g}, "
        f"and its values {likely:g}. Say which it is, as with --white {likely:g}, or "
        f"white={likely:g} in Python. Without σ, the noise is measured."
    )


def _noise_in(patches: Array) -> float:
    """Return the standard deviation of the noise in patches of one channel each."""
    rows = patches.reshape(-1, math.prod(_PATCH_SIZE))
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
    return math.sqrt(variance)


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


_EVEN_SIDE = 6


def even_areas(pixels: Array, region: Region) -> Array:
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
