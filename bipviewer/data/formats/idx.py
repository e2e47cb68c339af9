"""IDX, the format of MNIST: a type, the sides, then big-endian numbers. It may be gzipped."""

import gzip
import math
import struct
from pathlib import Path
from typing import IO, Any

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.data.faults import FileError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def idx_header(path: Path) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return the shape and type of the file's array."""
    with _opened(path) as file:
        return _read_header(file)


def read_idx(path: Path) -> Array:
    """Return the file's array."""
    with _opened(path) as file:
        shape, dtype = _read_header(file)
        values = np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype)
        if file.read(1):  # reaching the end also makes gzip check its sum
            raise FileError("it is longer than its header says")
        return values.reshape(shape)


def labels_beside(path: Path) -> Path | None:
    """Return the file of labels that goes with a file of images, if there is one."""
    name = path.name.removesuffix(".gz").replace("images", "labels").replace("idx3", "idx1")
    candidates = (path.with_name(name), path.with_name(name + ".gz"))
    return next((c for c in candidates if "images" in path.name and c.is_file()), None)


def _opened(path: Path) -> IO[bytes] | gzip.GzipFile:
    # Browsers unpack downloads and keep the name, so the name does not tell.
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if zipped else path.open("rb")


def _read_header(file: IO[bytes] | gzip.GzipFile) -> tuple[tuple[int, ...], np.dtype[Any]]:
    zeros, code, n_axes = struct.unpack(">HBB", file.read(4))
    if zeros or code not in _TYPES:
        raise FileError("it does not start like an IDX file")
    return struct.unpack(f">{n_axes}I", file.read(4 * n_axes)), np.dtype(_TYPES[code])
