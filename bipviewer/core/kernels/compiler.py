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

_compile = functools.partial(
    numba.njit,
    nogil=True,
    # Reordered sums and plain min and max let loops vectorize. Infinities keep their meaning.
    fastmath={"reassoc", "contract", "nsz", "nnan", "arcp"},
    error_model="numpy",
    # A subroutine would exist twice: alone, and optimized again in its caller. The two round
    # differently, and which one runs depends on the cache. Inlined, there is one.
    forceinline=True,
)


def kernel(twin: Callable[..., object]) -> Callable[[_Function], _Function]:
    """Compile a function that Python calls. Its `twin` says in plain NumPy what it computes."""

    def decorate(function: Any) -> Any:
        return Kernel(function, twin)

    return decorate


def subroutine(function: _Function) -> _Function:
    """Compile a function that only kernels call. It becomes part of their machine code."""
    return _compile(function)


class Kernel:
    """A function that is compiled on first use, runs free of the GIL, and is cached on disk.

    A cache only saves time, so one that is full, read-only or damaged must stop nothing.
    """

    def __init__(self, function: Any, twin: Callable[..., object]) -> None:
        functools.update_wrapper(self, function)
        function.__qualname__ = function.__name__ + _KEY  # numba names the files after this
        self.twin = twin
        self._function = function
        self._folder: Path | None = None
        try:
            self.dispatcher = _compile(function, cache=True)
        except RuntimeError:  # numba found no folder that it may write to
            self.dispatcher = _compile(function)
            return
        if not numba.config.DISABLE_JIT:
            self._folder = Path(self.dispatcher.stats.cache_path)
            _delete_outdated(self._folder)

    def __call__(self, *arguments: Any) -> Any:
        if self._folder is None:
            return self.dispatcher(*arguments)
        # The cache is read and written before the kernel starts, so it is safe to try again.
        for _ in range(2):  # the second try replaces a damaged file
            try:
                return self.dispatcher(*arguments)
            except (numba.NumbaError, MemoryError):  # the kernel is at fault, and not the cache
                raise
            except Exception:  # a damaged pickle raises every kind
                _delete_files(self._folder, self._function)
        self.dispatcher, self._folder = _compile(self._function), None
        return self.dispatcher(*arguments)


def _delete_files(folder: Path | None, function: Any) -> None:
    """Delete the cache of `function`, as far as that is allowed."""
    if folder is None:  # another thread has already given the cache up
        return
    module = Path(function.__code__.co_filename).stem
    with contextlib.suppress(OSError):
        # The index sorts last. Without it, numba would reuse the other files' names.
        for path in sorted(folder.glob(f"{module}.{function.__qualname__}-*")):
            path.unlink(missing_ok=True)


@functools.cache
def _delete_outdated(folder: Path) -> None:
    """Delete what other source left. Numba keeps one such folder for each folder of source."""
    with contextlib.suppress(OSError):
        for path in list(folder.glob("*.nb[ic]*")):
            if f"{_KEY}-" not in path.name:
                path.unlink(missing_ok=True)


def as_float32(array: Array) -> Array:
    """Return `array` as contiguous float32. Writable too, or a kernel would be compiled again."""
    return np.require(array, np.float32, ["C", "W"])
