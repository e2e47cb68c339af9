"""Whitening and patch sampling."""

import numpy as np
import scipy.fft

from bipviewer.core.arrays import Array

# Where the whitening filter rolls off, in cycles per pixel.
_ROLL_OFF = 0.4


def whiten_picture(picture: Array) -> Array:
    """Filter an H×W×C picture by f·exp(−(f/0.4)⁴), and scale it to unit variance."""
    height, width = picture.shape[:2]
    rows = scipy.fft.fftfreq(height).astype(np.float32)
    columns = scipy.fft.rfftfreq(width).astype(np.float32)
    frequency = np.hypot(rows[:, None], columns)[..., None]
    spectrum = scipy.fft.rfft2(picture - picture.mean(), axes=(0, 1))
    spectrum *= frequency * np.exp(-((frequency / _ROLL_OFF) ** 4))
    whitened = scipy.fft.irfft2(spectrum, (height, width), axes=(0, 1), overwrite_x=True)
    whitened /= whitened.std() or 1
    return whitened


def random_corners(
    rows: range, columns: range, size: int, count: int, rng: np.random.Generator
) -> Array:
    """Return the top left corners, count×2, of random patches within `rows` and `columns`."""
    first, last = (rows.start, columns.start), (rows.stop - size, columns.stop - size)
    return rng.integers(first, last, (count, 2), endpoint=True)


def cut_patches(picture: Array, corners: Array, size: int) -> Array:
    """Return the patches of an H×W×C picture at `corners`, as rows in (y, x, channel) order."""
    offsets = np.arange(size)
    rows = corners[:, 0, None, None] + offsets[:, None]
    columns = corners[:, 1, None, None] + offsets
    return picture[rows, columns].reshape(len(corners), size * size * picture.shape[2])
