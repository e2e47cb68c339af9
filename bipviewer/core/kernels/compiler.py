"""The one way in which kernels are compiled."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache

from bipviewer.core.arrays import Array

_Function = TypeVar("_Function", bound=Callable[..., object])

# Reordered sums and plain min and max let loops vectorize. Infinities keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "nnan", "arcp"}


class _OptionalCache(FunctionCache):
    """A cache only saves time, so one that is full, read-only or damaged must stop nothing."""

    def load_overload(self, *what: Any) -> Any:
        try:
            return super().load_overload(*what)
        except Exception:  # a damaged pickle raises every kind
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *what: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(*what)


def kernel(function: _Function) -> _Function:
    """Compile `function` on first use, free of the GIL, and cache it on disk where possible."""
    # A kernel that another one calls would exist twice: alone, and optimized again in its caller.
    # The two round differently, and which one runs depends on the cache. Inlined, there is one.
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "forceinline": True}
    compiled = numba.njit(**options)(function)
    with contextlib.suppress(RuntimeError):  # numba found no folder that it may write to
        compiled._cache = _OptionalCache(function)  # as `cache=True` does, with its own class
    return compiled


def plain(array: Array) -> Array:
    """Return `array` as contiguous float32. Writable too, or a kernel would be compiled again."""
    return np.require(array, np.float32, ["C", "W"])
