"""The frames of the files that Pillow reads, with what a restored file should keep of them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import TiffImageFile

from bipviewer.core.arrays import Array
from bipviewer.data.formats.pages import Page
from bipviewer.data.formats.pixels import white_level
from bipviewer.data.formats.raster import (
    at_frame,
    has_clear_colour,
    has_unread_pictures,
    is_van_hateren,
    opened_image,
    quietly,
    stated_white,
    stored_frames,
    stored_values,
)

# Texts that would turn the upright result again.
_TURNING = re.compile(rb"^Raw profile type|tiff:Orientation\W+[2-8]")
_KEPT_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"tEXt", b"zTXt", b"iTXt")


def raster_pages(path: Path, numbers: Iterable[int]) -> Iterator[Page]:
    """Yield the frames with these numbers, to be restored."""
    if is_van_hateren(path):
        yield from (Page(values.astype(np.uint16)) for values in stored_frames(path, numbers))
        return
    with opened_image(path) as image:
        for number in numbers:
            with quietly():
                page = _page(at_frame(image, number), path)
            yield page


def _page(image: ImageFile, path: Path) -> Page:
    white, bits = stated_white(image), _stated_bits(image, path)  # decoding forgets these
    values = np.atleast_3d(stored_values(image, path))
    top, kept_bits, losses = white_level(values.dtype), 8 * values.itemsize, []
    if white and white < top:
        values = np.rint(values * (white / top)).astype(values.dtype)
    if has_unread_pictures(path):
        losses.append("It has only the first of the file's pictures.")
    if bits not in (0, kept_bits) or (white or 0) > top:
        losses.append(f"Its {bits or 16} bits a channel became {kept_bits}.")
    if image.mode in ("P", "PA"):
        losses.append("Its palette became RGB, which has room for new colours.")
    elif Image.getmodebase(image.mode) == "RGB" and not image.mode.startswith("RGB"):
        losses.append(f"Its {image.mode} colours became RGB.")
    if image.info.get("duration") and getattr(image, "is_animated", False):
        losses.append("The timing of its frames is not kept.")
    profile, dpi = image.info.get("icc_profile"), image.info.get("dpi")
    return Page(
        values,
        white=white if white and white < top else None,
        profile=profile if profile and profile[16:20] in (b"RGB ", b"GRAY") else None,
        dots_per_inch=(float(dpi[0]), float(dpi[1])) if dpi and min(dpi) > 0 else None,
        clear_colour=_clear_colour(image, values) if has_clear_colour(image) else None,
        png_chunks=_kept_chunks(path) if image.format == "PNG" else (),
        losses=tuple(losses),
    )


def _stated_bits(image: ImageFile, path: Path) -> int:
    """Return the bits a channel, where decoding may give another number of them. Or else 0."""
    if image.format == "PNG" and image.tile and image.tile[0].args in ("L;2", "L;4"):
        return int(str(image.tile[0].args)[2])
    if image.format == "AVIF":
        # Pillow does not tell. In the codec's own record, two flags stand for 10 and 12 bits.
        flags = path.read_bytes().partition(b"av1C")[2][2:3] or b"\0"
        return 8 + 2 * (flags[0] & 0x60).bit_count()
    if isinstance(image, TiffImageFile) and image.mode != "P":
        return int(np.max(image.tag_v2.get(ExifTags.Base.BitsPerSample, 0)))
    return int(image.info.get("bit_depth", 0))


def _clear_colour(image: ImageFile, values: Array) -> tuple[int, ...]:
    clear = values[values[..., -1] == 0]  # as decoded, which may be at more bits than stored
    return tuple(np.ravel(clear[0, :-1] if len(clear) else image.info["transparency"]).tolist())


def _kept_chunks(path: Path) -> tuple[tuple[bytes, bytes], ...]:
    found = []
    with path.open("rb") as file:
        file.seek(8)
        chunks = PngImagePlugin.ChunkStream(file)
        while (chunk := chunks.read())[0] != b"IDAT":
            name, start, length = chunk
            if name in _KEPT_CHUNKS and not _TURNING.search(content := file.read(length)):
                found.append((name, content))
            file.seek(start + length + 4)
    return tuple(found)
