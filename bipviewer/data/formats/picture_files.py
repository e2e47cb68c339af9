"""Any picture file, told by its first bytes and read as a picture viewer shows it."""

import os
from pathlib import Path

from bipviewer.data.faults import FileError, reading
from bipviewer.data.formats.pixels import Picture, check_finite, to_picture
from bipviewer.data.formats.raster import is_van_hateren, stored_pixels

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_picture(path: str | os.PathLike[str], grey: bool = False, flatten: bool = True) -> Picture:
    """Read a picture file, or its first page, or raise `InputError`.

    Clear parts are laid over white. Without `flatten` they keep their stored colours, which is
    what to write back beside `Picture.alpha`.
    """
    path = Path(path)
    with reading(path):
        if is_tiff(path):
            from bipviewer.data.formats.tiff import read_pages  # slow to import, and seldom needed

            (picture,) = read_pages(path, [0], grey, flatten)
        else:
            picture = to_picture(stored_pixels(path), grey, flatten)
        check_finite(picture.pixels)
        return picture


def first_bytes(path: Path) -> bytes:
    """Return the start of a file that is neither empty nor a pickle."""
    if path.exists() and not path.is_file():
        raise FileError("it is not a file")
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise FileError("it is empty")
    is_pickle = start[:2] in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
    if is_pickle and not is_van_hateren(path):
        raise FileError("it is a pickle, which is never loaded. Save the array with numpy.save")
    return start


def is_tiff(path: Path) -> bool:
    """Return whether the file is a TIFF, whatever its name."""
    return first_bytes(path) in _TIFF_STARTS and not is_van_hateren(path)
