"""The one way in which kernels are compiled, and their machine code is kept on disk.

Numba's cache notices an edit of a kernel's own file only, and a full disk can leave its new index
pointing at old machine code. So the names of the cache's files hold a key to all of the source:
code from other source lies in other files, which are never opened.
"""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.source import kernels_digest

_Function = TypeVar("_Function", bound=Callable[..., object])

_KEY = f"_{kernels_digest()}_{numba.__version__.replace('.', '_')}"

_compile = numba.njit(
    nogil=True,
    # Reordered sums and plain min and max let loops vectorize. Infinities keep their meaning.
    fastmath={"reassoc", "contract", "nsz", "nnan", "arcp"},
    error_model="numpy",
    # A kernel that another one calls would exist twice: alone, and optimized again in its caller.
    # The two round differently, and which one runs depends on the cache. Inlined, there is one.
    forceinline=True,
)


def kernel(function: _Function) -> _Function:
    """Compile `function` on first use, free of the GIL, and cache it on disk where possible."""
    module = Path(function.__code__.co_filename).stem
    function.__qualname__ = function.__name__ + _KEY  # numba names the files after this
    compiled = _compile(function)
    if numba.config.DISABLE_JIT:
        return compiled
    try:
        compiled.enable_caching()
    except RuntimeError:  # numba found no folder that it may write to
        return compiled
    folder = Path(compiled.stats.cache_path)
    _delete_outdated(folder)
    _survive_cache_faults(compiled, folder, f"{module}.{function.__qualname__}-*")
    return compiled


@functools.cache
def _delete_outdated(folder: Path) -> None:
    """Delete what other source left. Numba keeps one such folder for each folder of source."""
    with contextlib.suppress(OSError):
        for path in list(folder.glob("*.nb[ic]*")):
            if f"{_KEY}-" not in path.name:
                path.unlink(missing_ok=True)


def _survive_cache_faults(compiled: Any, folder: Path, own_files: str) -> None:
    """A cache only saves time, so one that is full, read-only or damaged must stop nothing."""
    compile_with_cache = compiled.compile
    uncached = _compile(compiled.py_func)

    def compile_anyway(signature: tuple[Any, ...]) -> Any:
        for _ in range(2):  # the second try replaces a damaged file
            try:
                return compile_with_cache(signature)
            except numba.NumbaError:  # the kernel is at fault, and not the cache
                raise
            except Exception:  # a damaged pickle raises every kind
                with contextlib.suppress(OSError):
                    # The index sorts last. Without it, numba would reuse the other files' names.
                    for path in sorted(folder.glob(own_files)):
                        path.unlink(missing_ok=True)
        if signature not in compiled.signatures:
            uncached.compile(signature)
            compiled.add_overload(uncached.overloads[signature])
        return compiled.get_overload(signature)

    compiled.compile = compile_anyway


def as_float32(array: Array) -> Array:
    """Return `array` as contiguous float32. Writable too, or a kernel would be compiled again."""
    return np.require(array, np.float32, ["C", "W"])
