"""Patches of a picture, approximated with features of any origin, or with cosines."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bipviewer.core.arrays import Array, unit_rows
from bipviewer.core.errors import InputError
from bipviewer.core.restoration.tiling import PatchSize
from bipviewer.core.solvers.pursuit import Pursuit


def cosines(size: PatchSize, count: int, spacing: float = 1.0) -> Array:
    """Return the count² − 1 slowest plane cosines that are not flat, as M×h×w×1.

    At a `spacing` of 1 they are those of the cosine transform; below 1 they are overcomplete.
    """
    rows, columns = (_waves(side, min(count, round(side / spacing)), spacing) for side in size)
    return unit_rows(np.kron(rows, columns))[1:].reshape(-1, *size, 1)


def _waves(side: int, count: int, spacing: float) -> Array:
    waves = np.cos(np.pi * spacing / side * np.outer(np.arange(count), np.arange(side) + 0.5))
    waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
    return waves


# Brightness and two colour differences: a rotation of RGB, so noise keeps its strength.
OPPONENT_COLOURS = unit_rows(np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]], np.float64))


def opponent_colours(gains: Array | float) -> Array:
    """Return `OPPONENT_COLOURS` for channels that were multiplied by `gains`: still a rotation."""
    axes, triangle = np.linalg.qr((OPPONENT_COLOURS * gains).T)
    return (axes * np.sign(np.diag(triangle))).T


# An array, M×h×w×C, M×h×w or M×D for square patches, or a fitted learner.
Features = Any


class PatchCoder:
    """Describes a patch by its mean colour and a few features.

    Whitening hides a patch's mean and its slow shading from a learner. So the mean is fitted apart,
    and eight slow cosines join the features. Grey features serve a colour picture one opponent
    colour at a time; colour features serve a grey one by their brightness.
    `dtype` is as for `Pursuit`. The patches to code are the picture's times each channel's `gains`.
    """

    def __init__(
        self,
        features: Features,
        channels: int,
        dtype: DTypeLike = np.float64,
        gains: Array | float = 1.0,
    ) -> None:
        self._dtype, self._colours = dtype, opponent_colours(gains)
        patches = _as_patches(features)
        if patches.shape[3] > channels:
            patches = patches.mean(axis=3, keepdims=True)
        if patches.shape[3] == channels:
            patches = patches * gains
        count, height, width, self._channels = patches.shape
        self.size = height, width
        self.n_dimensions = height * width * self._channels
        shapes = (patches - patches.mean(axis=(1, 2), keepdims=True)).reshape(count, -1)
        lengths = np.linalg.norm(shapes, axis=1)
        shapes = shapes[lengths > 1e-4 * np.abs(patches).max()]
        if not len(shapes):
            raise InputError("These features are all flat, so they cannot describe a picture.")
        means = np.tile(np.eye(self._channels), height * width)
        colours = self._colours if self._channels == 3 else np.ones((1, 1))
        shading = np.kron(cosines(self.size, 3).reshape(-1, height * width), colours)
        components = unit_rows(np.vstack([means, shapes, shading]))
        self._pursuit = Pursuit(components, self._channels, dtype)

    def approximate(
        self, patches: Array, n_active: int, error: float = 0.0, weights: Array | None = None
    ) -> Array:
        """Return N×h×w×C `patches` from up to `n_active` features each.

        A patch takes no more once its mean squared error, under N×h×w `weights`, is `error`.
        """
        patches = patches.astype(self._dtype, copy=False)
        if weights is None:
            weights = np.ones(patches.shape[:3], self._dtype)
        if patches.shape[3] > self._channels:
            planes = [
                self.approximate(_mixed(patches, colour), n_active, error, weights) * colour
                for colour in self._colours.astype(self._dtype)
            ]
            return np.sum(planes, axis=0)
        means = np.einsum("nyxc->nc", patches)[:, None, None] / math.prod(self.size)
        rows = (patches - means).reshape(len(patches), -1)
        weights = weights.reshape(len(patches), -1).repeat(self._channels, axis=1)
        *_, fitted = self._pursuit.fit(rows, n_active, error * weights.sum(axis=1), weights)
        return fitted.reshape(patches.shape) + means


def _mixed(patches: Array, colour: Array) -> Array:
    """Return one plane of colour patches. A matrix product would round differently by batch."""
    return np.sum([patches[..., [index]] * share for index, share in enumerate(colour)], axis=0)


def _as_patches(features: Features) -> Array:
    """Return `features` as M×h×w×C."""
    try:
        array = np.asarray(getattr(features, "components_", features), np.float32)
    except (TypeError, ValueError):
        raise InputError("Features must be an array or a fitted learner.") from None
    given = array.shape
    if array.ndim == 2:
        # Three times a square is never a square, so the length tells grey from colour.
        for channels in (1, 3):
            side = math.isqrt(given[1] // channels)
            if side * side * channels == given[1]:
                array = array.reshape(len(array), side, side, channels)
    elif array.ndim == 3:
        array = array[..., None]
    if (
        array.ndim != 4
        or not array.size
        or min(array.shape[1:3]) < 2
        or array.shape[3] not in (1, 3)
    ):
        raise InputError(
            f"Features of shape {given} are not grey or colour patches. Give them as "
            "M × height × width, or M × height × width × 3."
        )
    if not np.isfinite(array).all():
        raise InputError("The features hold NaN or infinity.")
    return array.astype(np.float64)
