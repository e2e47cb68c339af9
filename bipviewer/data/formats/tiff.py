"""TIFF files of any bit depth, with one page or many."""

import contextlib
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
    white_level,
)
from bipviewer.data.formats.raster import stored_frames
from bipviewer.data.formats.tiff_storage import TiffStorage

# Damage is reported once, by our own message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_CONVERTED = (PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED, PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB)


def page_shapes(path: Path) -> dict[int, Shape]:
    """Return the upright shape of each page by its number, without thumbnails and masks."""
    with opened_tiff(path) as tiff:
        shapes = {
            number: _shape(page.keyframe)
            for number, page in enumerate(tiff.pages)
            if not (page.keyframe.is_reduced or page.keyframe.is_mask)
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
    with opened_tiff(path) as tiff:
        for number in numbers:
            if storage := storage_of(tiff.pages[number]):
                yield to_picture(storage.shown(), grey, flatten, storage.white)
            else:
                with by_pillow(tiff.pages[number]):
                    (stored,) = stored_frames(path, [number])
                yield to_picture(stored, grey, flatten)


@contextlib.contextmanager
def by_pillow(page: tifffile.TiffPage) -> Iterator[None]:
    """Where Pillow fails on a page that tifffile decodes, the page is sound."""
    try:
        yield
    except (OSError, ValueError, SyntaxError, KeyError, FileError) as error:
        page.asarray(maxworkers=1)
        kind = f"{page.keyframe.photometric.name} in this layout"
        raise FileError(f"its colours are stored as {kind}, which is not read. Save RGB") from error


def opened_tiff(path: Path) -> tifffile.TiffFile:
    # In ScanImage's mode, tifffile guesses where the pages are, and misses the last.
    return tifffile.TiffFile(path, is_scanimage=False)


def storage_of(frame: tifffile.TiffPage | tifffile.TiffFrame) -> TiffStorage | None:
    """Read a page, unless it has a palette, inks or the like, which Pillow turns into RGB."""
    page = frame.keyframe
    _shape(page)
    if page.photometric in _CONVERTED:
        return None
    stored = frame.asarray(maxworkers=1)
    stored = np.moveaxis(stored, page.axes.index("S"), -1) if stored.ndim > 2 else stored[..., None]
    return TiffStorage(
        samples=stored,
        white=2**page.bitspersample - 1 if stored.dtype.kind == "u" else white_level(stored.dtype),
        orientation=_orientation(page),
        is_inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
        has_alpha=_has_alpha(page),
        is_premultiplied=page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,),
        n_colours=1 if page.photometric in _GREY else 3,
        options={},
        byte_order=page.parent.byteorder,
    )


def _shape(page: tifffile.TiffPage) -> Shape:
    if page.photometric in (*_GREY, PHOTOMETRIC.RGB):
        most = 4 if page.photometric == PHOTOMETRIC.RGB else 1 + _has_alpha(page)
        if page.samplesperpixel > most or page.imagedepth > 1:
            planes = page.samplesperpixel * page.imagedepth
            raise FileError(f"a page has {planes} planes. Save each as a page of its own")
    elif page.photometric not in _CONVERTED or not _suits_pillow(page):
        kind = getattr(page.photometric, "name", page.photometric)
        raise FileError(f"its colours are stored as {kind}, in a way that is not read. Save RGB")
    if isinstance(page.bitspersample, tuple):
        raise FileError("its channels differ in their bits, which is not read. Save 8 bits each")
    if page.dtype is None or page.dtype.kind not in "biuf":
        raise FileError("its pixels are not real numbers")
    colour = page.photometric not in _GREY
    return checked_shape(page.imagelength, page.imagewidth, colour, _orientation(page))


def _suits_pillow(page: tifffile.TiffPage) -> bool:
    deepest = 16 if page.photometric == PHOTOMETRIC.SEPARATED else 8
    return page.samplesperpixel <= 6 and np.max(page.bitspersample) <= deepest


def _has_alpha(page: tifffile.TiffPage) -> bool:
    return bool(page.extrasamples) and page.extrasamples[0] in _ALPHA


def _orientation(page: tifffile.TiffPage) -> int:
    return int(page.tags.valueof("Orientation", 1))
