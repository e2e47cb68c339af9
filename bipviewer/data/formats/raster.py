"""The picture files that Pillow reads, and van Hateren's."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from bipviewer.core.arrays import Array
from bipviewer.data.faults import MAX_PIXELS, FileError
from bipviewer.data.formats.pixels import (
    Shape,
    checked_shape,
    upright,
)
from bipviewer.data.paths import VAN_HATEREN_SUFFIXES

pillow_heif.register_heif_opener()

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "HEIF", "WEBP", "TIFF", "AVIF")
_VAN_HATEREN_SHAPE = (1024, 1536, 1)


def is_van_hateren(path: Path) -> bool:
    """Return whether the file is one of van Hateren's, which have no header to tell them by."""
    return path.suffix.lower() in VAN_HATEREN_SUFFIXES


def picture_shape(path: Path) -> Shape:
    """Return a picture's upright shape from its header alone."""
    if is_van_hateren(path):
        size, expected = path.stat().st_size, 2 * _VAN_HATEREN_SHAPE[0] * _VAN_HATEREN_SHAPE[1]
        if size != expected:
            raise FileError(f"it has {size:,} bytes, where a van Hateren picture has {expected:,}")
        return _VAN_HATEREN_SHAPE
    with _opened(path) as image:
        # PNG's own getexif would decode the whole picture.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        return checked_shape(image.height, image.width, _has_colour(image), orientation)


def stored_pixels(path: Path, page: int = 0) -> Array:
    """Return upright grey or RGB values in the file's own type, with any alpha last."""
    if is_van_hateren(path):
        shape = picture_shape(path)
        return np.fromfile(path, ">u2").reshape(shape)
    with _opened(path) as image:
        if page:
            image.seek(page)
        checked_shape(image.height, image.width, False)
        stored = _deep_colour(image, path)
        if stored is None:
            stored = _decoded(image)
        return upright(stored, image.getexif().get(ExifTags.Base.Orientation, 1))


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[ImageFile]:
    with warnings.catch_warnings():
        # Pillow warns of odd metadata, and of sizes that are within our own limit.
        warnings.filterwarnings("ignore", module="PIL")
        try:
            # Given a name, Pillow maps raw files into memory, and scrambles those that are turned.
            with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
                yield image
        except UnidentifiedImageError:
            raise FileError("its format is unknown, or it is damaged") from None
        except Image.DecompressionBombError:
            raise FileError(f"its pixels are over the limit of {MAX_PIXELS:,}") from None


def _has_colour(image: Image.Image) -> bool:
    return Image.getmodebase(image.mode) != "L"


def _deep_colour(image: ImageFile, path: Path) -> Array | None:
    """Return 16-bit pixels of several channels, which Pillow would cut to 8 bits."""
    if image.format == "PNG" and image.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B"):
        import imagecodecs

        return imagecodecs.png_decode(path.read_bytes())
    if image.format == "PPM" and image.mode == "RGB" and image.tile[0].codec_name == "ppm":
        _, _, offset, arguments = image.tile[0]
        if isinstance(arguments, tuple) and (white := int(arguments[-1])) > 255:
            shape = (image.height, image.width, 3)
            values = np.fromfile(path, ">u2", np.prod(shape), offset=offset).reshape(shape)
            return (values.astype(np.uint32) * 65535 // white).astype(np.uint16)
    return None


def _decoded(image: Image.Image) -> Array:
    if image.mode == "F":
        return np.asarray(image)
    if image.mode.startswith("I"):
        return np.asarray(image).astype(np.uint16, copy=False)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        screen = ImageCms.createProfile("sRGB")
        return np.asarray(
            ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB")
        )
    mode = ("RGB" if _has_colour(image) else "L") + ("A" if image.has_transparency_data else "")
    return np.asarray(image if image.mode == mode else image.convert(mode))
