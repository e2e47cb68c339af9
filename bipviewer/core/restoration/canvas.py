"""A caller's picture, checked, and the array that goes back in the same form."""

import numpy as np
from numpy.typing import ArrayLike

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.restoration.depth import as_dtype, colours_of, usual_range
from bipviewer.core.restoration.tiling import PatchSize, Region

# The spread of a picture is read from about this many of its pixels a side.
_SPREAD_SIDE = 1024


def spread_of(pixels: Array) -> float:
    """Return the standard deviation of H×W×C `pixels` about each channel's mean."""
    rows, columns = (1 + side // _SPREAD_SIDE for side in pixels.shape[:2])
    return float(np.sqrt(pixels[::rows, ::columns].var(axis=(0, 1), dtype=np.float64).mean()))


class Canvas:
    """Holds `pixels`, H×W×1 or H×W×3, to read, and a copy of the whole picture to paint on."""

    def __init__(self, picture: ArrayLike, missing: ArrayLike | None = None) -> None:
        picture = np.asarray(picture)
        shaped = picture.ndim == 2 or (picture.ndim == 3 and picture.shape[2] <= 4)
        if not (shaped and picture.size and picture.dtype.kind in "uif"):
            raise InputError(
                "A picture must hold numbers as height × width, or height × width × up to 4 "
                f"channels, not {picture.dtype} of shape {picture.shape}."
            )
        self.missing = (
            np.broadcast_to(False, picture.shape[:2])
            if missing is None
            else checked_mask(missing, picture.shape[:2])
        )
        pixels = colours_of(picture)
        if not (np.isfinite(pixels).all(axis=2) | self.missing).all():
            raise InputError("The picture holds NaN or infinity. Mask and inpaint those pixels.")
        # Grey that was saved as colour has one noise in all channels, and must stay grey.
        grey = (pixels == pixels[..., :1]).all(axis=2) | self.missing
        self.pixels = pixels[..., :1] if grey.all() else pixels
        self.result = picture.copy()
        known = pixels[~self.missing] if missing is not None else pixels
        # Features overshoot at edges, and a result must be as fit for use as the picture was.
        self._range = usual_range(known.min(), known.max())

    def check_fits(self, size: PatchSize) -> None:
        """Refuse a picture that is smaller than a patch."""
        height, width = self.pixels.shape[:2]
        if height < size[0] or width < size[1]:
            raise InputError(
                f"The picture, {width}×{height} pixels, is smaller than a patch, "
                f"{size[1]}×{size[0]}."
            )

    def paint(self, region: Region, tile: Array, where: Array | bool = True) -> None:
        """Write a tile into the result, leaving alpha as it is."""
        values = as_dtype(tile.clip(*self._range), self.result.dtype)
        np.copyto(colours_of(self.result)[region], values, where=where)


def checked_mask(missing: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Return the mask as booleans, or say why it does not suit a picture of `shape`."""
    marks = np.asarray(missing)
    if marks.ndim != 2:
        raise InputError(f"The mask must be height × width, not of shape {marks.shape}.")
    if marks.shape != shape:
        raise InputError(
            f"The mask is {marks.shape[1]}×{marks.shape[0]} pixels, but the picture is "
            f"{shape[1]}×{shape[0]}. They must be the same size."
        )
    mask = np.ascontiguousarray(marks != 0)
    if (mask & (marks != marks.max())).any():
        raise InputError(
            "The mask is ambiguous: it must be 0 where a pixel is known, and have one other "
            "value where it is missing."
        )
    if mask.all():
        raise InputError("The mask marks every pixel as missing, so nothing is left to go by.")
    return mask
