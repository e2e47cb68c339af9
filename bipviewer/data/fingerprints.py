"""Digests of a data set's parts, by which its fingerprint follows any change to them."""

import hashlib
import json
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bipviewer.core.arrays import Array

_SPREAD_ROWS = 64


@dataclass(frozen=True)
class Mark:
    """A digest that stands for an array, and a quick checksum that shows whether it still does."""

    checksum: int
    digest: str


def mark(given: ArrayLike | None, earlier: Mark | None = None, digest: str = "") -> Mark:
    """Return the mark of `given`. It is hashed only if it has changed and has no `digest`."""
    if given is None:
        return Mark(0, "")
    values = np.asarray(given)
    checksum = _checksum(values)
    if earlier and earlier.checksum == checksum:
        return earlier
    return Mark(checksum, digest or _array_digest(values))


def fingerprint(*arrays: Array) -> str:
    """Return a short digest of the arrays' contents."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def record_digest(record: object) -> str:
    """Return a short digest of lists, text and numbers."""
    return hashlib.sha256(json.dumps(record, default=str).encode()).hexdigest()[:16]


def _array_digest(values: Array) -> str:
    if values.ndim < 2:  # labels count by their values, whatever type holds them
        return record_digest(values.tolist())
    return record_digest([values.shape, values.dtype.name, fingerprint(values)])


def _checksum(values: Array) -> int:
    """Sum the bits of each row, and take a few rows whole. A hash would slow every run's start."""
    if values.ndim != 2 or values.dtype != np.float32:
        return zlib.crc32(_array_digest(values).encode())
    sums = values.view(np.uint32).sum(axis=1, dtype=np.uint32)
    spread = values[:: 1 + len(values) // _SPREAD_ROWS]
    return zlib.crc32(sums.tobytes() + spread.tobytes())
