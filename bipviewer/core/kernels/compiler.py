"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar

import numba

_Function = TypeVar("_Function", bound=Callable[..., object])

# Reordered sums and plain min and max let loops vectorize. Infinities keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "nnan", "arcp"}


def kernel(function: _Function) -> _Function:
    """Compile `function` on first use, free of the GIL, and cache it on disk where possible."""
    # A kernel that another one calls would exist twice: alone, and optimized again in its caller.
    # The two round differently, and which one runs depends on the cache. Inlined, there is one.
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "forceinline": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # numba found no folder that it may write to
        return numba.njit(**options)(function)
