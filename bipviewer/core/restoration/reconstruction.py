"""Reconstruction: what is left of a picture when each patch may use only a few features."""

from numpy.typing import ArrayLike

from bipviewer.core.arrays import Array
from bipviewer.core.progress import Progress, ignore_progress, part_of
from bipviewer.core.restoration.canvas import Canvas, spread_of
from bipviewer.core.restoration.coder import Features
from bipviewer.core.restoration.learning import OnLearned, coder_for
from bipviewer.core.restoration.settings import N_ACTIVE
from bipviewer.core.restoration.sliding import SlidingCoder, are_filters
from bipviewer.core.restoration.tiling import averaged_tiles, patches_at

# A few features cannot hold detail below this share of the picture's spread, so it is not learned.
_FINEST_DETAIL = 0.25


def reconstruct(
    picture: ArrayLike,
    n_active: int = int(N_ACTIVE.default),
    features: Features = None,
    *,
    random_state: int = 0,
    progress: Progress = ignore_progress,
    on_learned: OnLearned = None,
) -> Array:
    """Return `picture` cut into patches and rebuilt from `n_active` features a patch.

    Patches lie side by side; the last row and column move in to fit. Each also keeps its mean
    colour. Convolutional filters share out as many codes. Other parameters are as for `denoise`.
    """
    N_ACTIVE.check(n_active)
    canvas = Canvas(picture)
    if are_filters(features):
        sliding = SlidingCoder(features, canvas.pixels.shape)
        for region, tile in sliding.reconstructed(canvas.pixels, n_active, progress):
            canvas.paint(region, tile)
        return canvas.result
    noise = _FINEST_DETAIL * spread_of(canvas.pixels)
    coder = coder_for(canvas, features, noise, random_state, part_of(progress, 0, 0.5), on_learned)

    def rebuilt_patches(corners: Array) -> Array:
        return coder.approximate(patches_at(canvas.pixels, corners, coder.size), n_active)

    stage = part_of(progress, 0.5 if features is None else 0, 1)
    for region, tile in averaged_tiles(
        canvas.pixels.shape, coder.size, coder.size, rebuilt_patches, stage, "Reconstructing"
    ):
        canvas.paint(region, tile)
    return canvas.result
