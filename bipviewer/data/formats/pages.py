"""One picture of a file, with all that it takes to write it back as it came."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.restoration.depth import as_dtype, colours_of
from bipviewer.data.formats.tiff_storage import TiffStorage


@dataclass(frozen=True, eq=False)
class Page:
    """`values` are H×W×C and upright, with 0 for black and any alpha last, and are not rescaled."""

    values: Array
    white: int | None = None  # if the file states one below its type's, as with 12 bits in 16
    profile: bytes | None = None
    dots_per_inch: tuple[float, float] | None = None
    clear_colour: tuple[int, ...] | None = None  # a PNG's, which alpha was made from
    png_chunks: tuple[tuple[bytes, bytes], ...] = ()  # its texts, and how its colours are meant
    no_data: float | None = None  # the value that a map has where nothing was measured
    tiff: TiffStorage | None = None
    losses: tuple[str, ...] = ()  # a sentence for each thing that no result can have again

    def with_values(self, values: Array) -> "Page":
        """Return this page with other colours. Pixels that are the same are stored the same."""
        if self.white:
            values = values.clip(0, self.white)
        if self.clear_colour is not None:
            values = _keeping_clear(values, self.clear_colour)
        tiff = self.tiff and self.tiff.changed(self.values, values)
        return replace(self, values=values, tiff=tiff)

    def with_no_data_kept(self, values: Array) -> Array:
        """Return `values`, but for the pixels at which this page has no data."""
        if self.no_data is None:
            return values
        return np.where(self.values == self.no_data, self.values, values)

    def at_full_range(self) -> Array:
        """Return the values with the top of their type as white."""
        if not self.white:
            return self.values
        top = 2 ** (8 * self.values.itemsize) - 1
        return as_dtype(self.values * (top / self.white), self.values.dtype)


def _keeping_clear(values: Array, clear_colour: tuple[int, ...]) -> Array:
    """Keep the clear pixels at that colour, and move others that came upon it by one level."""
    values = values.copy()
    colours, is_clear = colours_of(values), values[..., -1] <= np.iinfo(values.dtype).max // 2
    colours[(colours == clear_colour).all(axis=2)] ^= 1
    colours[is_clear] = clear_colour
    return values


@contextlib.contextmanager
def naming_page(number: int, count: int) -> Iterator[None]:
    """Make an `InputError` say on which of several pages it arose."""
    try:
        yield
    except InputError as error:
        if count == 1:
            raise
        raise InputError(f"Page {number + 1} of {count}: {error}") from error
