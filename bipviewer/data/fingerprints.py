"""Digests of a data set's parts, by which its fingerprint follows any change to them."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bipviewer.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Sealed:
    """An array that nobody can write to, or None, and a digest that stands for its contents."""

    values: Array | None
    digest: str


def seal(given: ArrayLike | None, earlier: Sealed | None = None, digest: str = "") -> Sealed:
    """Return `given` sealed. It is hashed only if it differs from `earlier` and has no `digest`."""
    if earlier and given is earlier.values:
        return earlier
    if given is None:
        return Sealed(None, "")
    values = np.asarray(given)
    if earlier and earlier.values is not None and _are_equal(values, earlier.values):
        return earlier
    if values.flags.writeable or not values.flags.owndata:  # the caller could still change it
        values = values.copy()
        values.flags.writeable = False
    return Sealed(values, digest or _array_digest(values))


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


def _are_equal(one: Array, other: Array) -> bool:
    return one.dtype == other.dtype and np.array_equal(one, other)
