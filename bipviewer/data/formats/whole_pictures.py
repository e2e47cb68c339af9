"""Pictures and masks for restoration, which must go back into a file as they came."""

import os

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.restoration.depth import as_dtype
from bipviewer.data.formats.picture_files import read_picture
from bipviewer.data.formats.pixels import white_level

MASK_MARKS = ("white", "black", "opaque", "transparent")

# Soft brush edges and JPEG's ripples leave a mask with fewer mid-tones than this.
_MOST_MID_TONES = 0.15
_BLOCK = 8


def read_whole_picture(path: str | os.PathLike[str]) -> Array:
    """Return a picture as H×W×C in its file's own type, with any alpha as the last channel."""
    picture = read_picture(path, flatten=False)
    dtype = np.dtype(np.uint8) if picture.dtype.kind == "b" else picture.dtype
    planes = list(np.moveaxis(picture.pixels, 2, 0))
    if picture.alpha is not None:
        planes.append(picture.alpha)
    whole = np.empty((*planes[0].shape, len(planes)), dtype)
    for channel, plane in enumerate(planes):
        whole[..., channel] = as_dtype(plane * white_level(dtype), dtype)
    return whole


def read_mask(path: str | os.PathLike[str], marks: str | None = None) -> Array:
    """Return which pixels a mask file marks as missing. `marks` is one of `MASK_MARKS`.

    By default white, or any bright colour, marks them, unless the file suggests otherwise.
    """
    picture = read_picture(path, flatten=False)
    brightness = picture.pixels.max(axis=2)
    alpha = np.ones_like(brightness) if picture.alpha is None else picture.alpha
    opaque = alpha > 0.5
    white_strokes = opaque.mean() < 0.5 and (brightness[opaque] > 0.5).all()
    if marks is None and not (opaque.all() or white_strokes):
        raise _ambiguous(path, "it has transparency", "opaque or --missing transparent")
    if marks in ("opaque", "transparent"):
        levels = alpha
    else:
        levels = brightness * alpha + (1 - alpha) * (marks == "black")
    levels = levels / (levels.max() or 1)
    if np.mean(np.abs(levels - 0.5) < 0.25) > _MOST_MID_TONES:
        raise InputError(
            f"The mask {path} is ambiguous: much of it is neither black nor white. "
            "Paint the missing pixels white, on black."
        )
    missing = (levels > 0.5) != (marks in ("black", "transparent"))
    if marks is None and _looks_like_paper(missing):
        raise _ambiguous(path, "it is mostly white", "black or --missing white")
    return missing


def _looks_like_paper(white: Array) -> bool:
    """Tell a white background from a random mask that takes most pixels, by its blank areas."""
    rows, columns = np.floor_divide(white.shape, _BLOCK)
    blocks = white[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK)
    blank = np.count_nonzero(blocks.all(axis=(1, 3)))
    return bool(0.6 < white.mean() < 1 and blank > rows * columns / 10)


def _ambiguous(path: str | os.PathLike[str], cause: str, choices: str) -> InputError:
    return InputError(
        f"The mask {path} is ambiguous: {cause}. Paint the missing pixels white on black, "
        f"or name them on the command line with --missing {choices}."
    )
