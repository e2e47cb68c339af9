"""TIFF files of any bit depth, with one page or many."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from bipviewer.data.faults import FileError
from bipviewer.data.formats.pixels import (
    Picture,
    Shape,
    checked_shape,
    to_picture,
    upright,
    white_level,
)
from bipviewer.data.formats.raster import stored_pixels

# Damage is reported once, by our own message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def page_shapes(path: Path) -> dict[int, Shape]:
    """Return the upright shape of each page by its number, without thumbnails and masks."""
    with tifffile.TiffFile(path) as tiff:
        shapes = {
            number: _shape(page)
            for number, page in enumerate(tiff.pages)
            if not (page.is_reduced or page.is_mask)
        }
        # tifffile stops quietly where the chain of pages breaks. A whole chain ends in zero.
        tiff.filehandle.seek(tiff.pages.next_page_offset)
        if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
            raise EOFError
        # ImageJ gives the first page alone a header, where a stack passes 4 GB.
        describes_stack = tiff.is_imagej or tiff.is_shaped
        if describes_stack and len(tiff.pages) == 1 and tiff.series[0].is_truncated:
            raise FileError("only its first page has a header. Save the stack as BigTIFF")
    if not shapes:
        raise FileError("it holds no full-size picture")
    return shapes


def read_pages(
    path: Path, numbers: Iterable[int], grey: bool, flatten: bool = True
) -> Iterator[Picture]:
    """Yield the pages with these numbers."""
    with tifffile.TiffFile(path) as tiff:
        for number in numbers:
            page = tiff.pages[number]
            _shape(page)
            if page.photometric in (*_GREY, PHOTOMETRIC.RGB):
                yield _read_page(page, grey, flatten)
            else:  # palettes, inks and the like, which Pillow turns into RGB
                yield to_picture(stored_pixels(path, number), grey, flatten)


def _shape(page: tifffile.TiffPage) -> Shape:
    if page.photometric in (*_GREY, PHOTOMETRIC.RGB):
        most = 4 if page.photometric == PHOTOMETRIC.RGB else 1 + _has_alpha(page)
        if page.samplesperpixel > most or page.imagedepth > 1:
            planes = page.samplesperpixel * page.imagedepth
            raise FileError(f"a page has {planes} planes. Save each as a page of its own")
    if page.dtype is None or page.dtype.kind not in "biuf":
        raise FileError("its pixels are not real numbers")
    colour = page.photometric not in _GREY
    return checked_shape(page.imagelength, page.imagewidth, colour, _orientation(page))


def _read_page(page: tifffile.TiffPage, grey: bool, flatten: bool) -> Picture:
    stored = page.asarray(maxworkers=1)
    stored = np.moveaxis(stored, page.axes.index("S"), -1) if stored.ndim > 2 else stored[..., None]
    white = 2**page.bitspersample - 1 if stored.dtype.kind == "u" else white_level(stored.dtype)
    colours = stored[..., : 1 if page.photometric in _GREY else 3]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colours[...] = white - colours
    if not _has_alpha(page):
        stored = colours
    elif page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA:  # colours come multiplied by alpha
        alpha = stored[..., -1:] / np.float32(white)
        straight = colours / np.where(alpha > 0, alpha, 1)
        colours[...] = straight if stored.dtype.kind == "f" else straight.round().clip(0, white)
    return to_picture(upright(stored, _orientation(page)), grey, flatten, white)


def _has_alpha(page: tifffile.TiffPage) -> bool:
    return bool(page.extrasamples) and page.extrasamples[0] in _ALPHA


def _orientation(page: tifffile.TiffPage) -> int:
    return int(page.tags.valueof("Orientation", 1))
