"""Between a TIFF page's stored samples and the picture that they show, in both directions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.restoration.depth import as_dtype, colours_of
from bipviewer.data.formats.pixels import upright

_SEPARATE_PLANES = 2


@dataclass(frozen=True, eq=False)
class TiffStorage:
    """A grey or RGB page's samples as the file has them, H×W×S, and how they are to be read."""

    samples: Array
    white: float
    orientation: int
    is_inverted: bool  # zero is white
    has_alpha: bool
    is_premultiplied: bool  # colours come multiplied by alpha
    n_colours: int
    # With these `tifffile` writes such a page, in a file of this byte order.
    options: dict[str, Any]
    byte_order: str

    def shown(self) -> Array:
        """Return the upright values, with 0 for black and any plain alpha last."""
        values = self.samples[..., : self.n_colours + self.has_alpha]
        values = values.view(np.uint8) if values.dtype == bool else values
        if self.is_inverted or self.is_premultiplied:
            values = values.copy()
            colours = colours_of(values) * 1.0
            colours = self.white - colours if self.is_inverted else colours
            if self.is_premultiplied:
                colours /= np.where(values[..., -1:] > 0, values[..., -1:] / self.white, 1)
                colours = colours if values.dtype.kind == "f" else colours.clip(0, self.white)
            colours_of(values)[...] = as_dtype(colours, values.dtype)
        return upright(values, self.orientation)

    def changed(self, before: Array, after: Array) -> "TiffStorage":
        """Return this with the pixels that differ between two of `shown`, and no others."""
        differs = (before != after).any(axis=2)
        colours = colours_of(after)[differs]
        if self.is_premultiplied:
            colours = colours * (after[differs][:, -1:] / self.white)
        colours = self.white - colours if self.is_inverted else colours
        samples = self.samples.copy()
        upright(samples, self.orientation)[differs, : self.n_colours] = as_dtype(
            colours, after.dtype
        )
        if self.has_alpha:
            upright(samples, self.orientation)[differs, self.n_colours] = after[differs][:, -1]
        return replace(self, samples=samples)

    def as_written(self) -> Array:
        """Return the samples in the order of axes that `options` states."""
        if self.samples.shape[2] == 1:
            return self.samples[..., 0]
        is_planar = self.options["planarconfig"] == _SEPARATE_PLANES
        return np.moveaxis(self.samples, 2, 0) if is_planar else self.samples
