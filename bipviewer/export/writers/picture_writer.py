"""Writing a whole picture at its own bit depth."""

from typing import BinaryIO

from PIL import Image

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.export.writers.files import FilePath, checked_suffix
from bipviewer.runs.atomic import atomic_write, check_writable

WHOLE_PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".webp", ".bmp")

_JPEG = {"format": "JPEG", "quality": 95, "subsampling": 0}
_PILLOW_OPTIONS = {
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": {"format": "WEBP", "lossless": True, "exact": True},
    ".bmp": {"format": "BMP"},
}
_LONGEST_SIDE = {".jpg": 65_500, ".jpeg": 65_500, ".webp": 16_383}


def check_picture_target(picture: Array, path: FilePath) -> str:
    """Refuse a file that cannot be written or cannot hold H×W×C `picture`. Return its suffix."""
    suffix = checked_suffix(path, WHOLE_PICTURE_SUFFIXES)
    depth, lost = picture.dtype.name, ""
    if suffix in _PILLOW_OPTIONS and picture.shape[2] in (2, 4) and suffix != ".webp":
        lost = "transparency"
    elif depth not in ("uint8", "uint16") and not suffix.startswith(".tif"):
        lost = f"{depth} values"
    elif depth == "uint16" and suffix in _PILLOW_OPTIONS:
        lost = "16 bits"
    elif suffix in _LONGEST_SIDE and max(picture.shape) > _LONGEST_SIDE[suffix]:
        lost = f"{max(picture.shape):,} pixels a side"
    if lost:
        advice = ".png or .tif" if depth in ("uint8", "uint16") else ".tif"
        raise InputError(
            f"Could not write {path}: {suffix} cannot hold this picture's {lost}. Use {advice}."
        )
    check_writable(path)
    return suffix


def write_picture(picture: Array, path: FilePath) -> None:
    """Write H×W×C `picture` atomically, with its type of number, and alpha if C is 2 or 4."""
    suffix = check_picture_target(picture, path)
    pixels = picture[..., 0] if picture.shape[2] == 1 else picture
    with atomic_write(path) as file:
        if suffix in _PILLOW_OPTIONS:
            Image.fromarray(pixels).save(file, **_PILLOW_OPTIONS[suffix])  # type: ignore[arg-type]
        elif suffix == ".png":
            import imagecodecs  # Pillow cannot write 16-bit colour

            file.write(imagecodecs.png_encode(pixels.copy(order="C")))
        else:
            _write_tiff(pixels, picture.shape[2], file)


def _write_tiff(pixels: Array, channels: int, file: BinaryIO) -> None:
    import tifffile

    tifffile.imwrite(
        file,
        pixels,
        photometric="rgb" if channels >= 3 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["unassalpha"] if channels in (2, 4) else None,
        metadata=None,
    )
