"""How near a picture is to the clean one."""

import math
from typing import NamedTuple

import numpy as np
from skimage.metrics import structural_similarity

from bipviewer.core.arrays import Array
from bipviewer.core.progress import Progress, ignore_progress
from bipviewer.core.restoration.depth import colours_of

_BAND_ROWS = 128
_WINDOW = 7


class Scores(NamedTuple):
    """PSNR in decibels, and SSIM, which is NaN for a picture smaller than its 7×7 window."""

    psnr: float
    ssim: float


def score(
    clean: Array, picture: Array, white: float, progress: Progress = ignore_progress
) -> Scores:
    """Compare the colours of two pictures of one shape, a band of rows at a time."""
    clean, picture = colours_of(clean), colours_of(picture)
    error, similarities, heights = 0.0, [], []
    for top in range(0, len(clean), _BAND_ROWS):
        progress(top / len(clean), "Measuring")
        rows = slice(top, top + _BAND_ROWS + _WINDOW - 1)
        first, second = (each[rows] / np.float64(white) for each in (clean, picture))
        error += float(np.square(first - second)[:_BAND_ROWS].sum())
        if min(first.shape[:2]) >= _WINDOW:
            similarities.append(structural_similarity(first, second, data_range=1, channel_axis=2))
            heights.append(len(first) - _WINDOW + 1)
    return Scores(
        10 * math.log10(clean.size / error) if error else math.inf,
        float(np.average(similarities, weights=heights)) if heights else math.nan,
    )
