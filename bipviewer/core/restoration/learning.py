"""Features learned on the spot, from the very picture that they will restore."""

from collections.abc import Callable

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths
from bipviewer.core.kernels.features import blend_statistics
from bipviewer.core.lasso import TRAINING_TOLERANCE, lasso_codes
from bipviewer.core.overlap import update_features
from bipviewer.core.progress import Progress
from bipviewer.core.restoration.canvas import Canvas, spread_of
from bipviewer.core.restoration.coder import OPPONENT_COLOURS, Features, PatchCoder
from bipviewer.core.restoration.cosines import cosines
from bipviewer.core.restoration.tiling import patches_at, sample_corners

OnLearned = Callable[[Array], object] | None

PATCH_SIZE = 8, 8

_N_PATCHES = 40_000
_BATCH_SIZE = 512
# λ, in units of the noise. Codes under half of it are zero, so noise alone rarely has any.
_SPARSITY = 4.0
# Patches with less than this multiple of the noise's energy teach nothing.
_FLAT_ENERGY = 1.15
# Detail below this share of the picture's spread is treated as noise even in a clean picture.
_FINEST_DETAIL = 0.16
# A feature keeps its first form until about this many patches of a batch use it.
_FEWEST_USERS = 3


def coder_for(
    canvas: Canvas,
    features: Features,
    noise: float,
    seed: int,
    progress: Progress,
    on_learned: OnLearned,
) -> PatchCoder:
    """Return a coder of `features` or, without any, of features learned from the picture."""
    if features is None:
        canvas.check_fits(PATCH_SIZE)
        features = learn_features(canvas.pixels, noise, seed, progress)
        if on_learned:
            on_learned(features)
    coder = PatchCoder(features, canvas.pixels.shape[2])
    canvas.check_fits(coder.size)
    return coder


def learning_share(pixels: Array, features: Features) -> float:
    """Return roughly the share of a pass over the picture that goes into learning."""
    return 1 / (1 + pixels[..., 0].size / 150_000) if features is None else 0


def learn_features(
    pixels: Array, noise: float, seed: int, progress: Progress, steps: int = 150
) -> Array:
    """Return M×8×8×C features by sparse coding of `pixels`, whose noise has deviation `noise`.

    This is `SparseCoding`'s step, started from cosines and without re-seeding, which would
    copy noise into the features. The most used come first.
    """
    rng = np.random.default_rng(seed)
    features = _first_features(pixels.shape[2])
    components = features.reshape(len(features), -1)
    rows = _training_rows(pixels, max(noise, _FINEST_DETAIL * spread_of(pixels)) or 1, rng)
    code_moments = np.zeros((len(components), len(components)), np.float32)
    cross_moments, usage = np.zeros_like(components), np.zeros(len(components), np.float32)
    shares = np.full(_BATCH_SIZE, 1 / _BATCH_SIZE, np.float32)
    # A small picture would be learned by heart, noise and all.
    for step in range(min(steps, len(rows) // 64)):
        progress(step / steps, "Learning features")
        batch = rows[rng.integers(len(rows), size=_BATCH_SIZE)]
        codes = lasso_codes(batch, components, _SPARSITY, tolerance=TRAINING_TOLERANCE)
        weight = np.float32(min(0.5, 4 / (step + 1)))
        blend_statistics(batch, codes, shares, weight, code_moments, cross_moments, usage)
        movable = usage > _FEWEST_USERS / _BATCH_SIZE
        update_features(components, code_moments, cross_moments, 0, movable=movable)
    return components[np.argsort(-usage, kind="stable")].reshape(features.shape)


def _training_rows(pixels: Array, noise: float, rng: np.random.Generator) -> Array:
    """Return patches that hold more than noise, without their means, in units of the noise."""
    patches = patches_at(pixels, sample_corners(pixels, PATCH_SIZE, _N_PATCHES, rng), PATCH_SIZE)
    patches -= patches.mean(axis=(1, 2), keepdims=True)
    rows = patches.reshape(len(patches), -1) / np.float32(noise)
    return rows[squared_lengths(rows) > _FLAT_ENERGY * rows.shape[1]]


def _first_features(channels: int) -> Array:
    """Return overcomplete cosines. In colour, those of hue are coarse ones only."""
    if channels == 1:
        return cosines(PATCH_SIZE, 16, 8 / 16)
    brightness, *hues = OPPONENT_COLOURS
    coarse = [cosines(PATCH_SIZE, 6) * hue for hue in hues]
    return np.concatenate([cosines(PATCH_SIZE, 14, 8 / 14) * brightness, *coarse])
