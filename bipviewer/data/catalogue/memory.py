"""Pictures that a script holds in arrays."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.data.catalogue.stacks import ArrayStack, Stack, array_stack
from bipviewer.data.faults import FileError, naming
from bipviewer.data.formats.array_files import Variable
from bipviewer.data.settings import Layout


@dataclass(frozen=True, eq=False)
class _Held(Variable):
    values: Array

    def read(self) -> Array:
        return self.values

    def check_readable(self) -> None:
        if self.dtype.kind not in "biuf" or not 2 <= len(self.shape) <= 4 or not self.values.size:
            raise FileError("it must hold real numbers, along two to four axes")


class MemoryStack(ArrayStack):
    """The pictures of one array."""

    def digest(self, keep_going: Callable[[], None]) -> bytes:
        values = np.ascontiguousarray(self.variable.read())
        form = f"{values.shape} {values.dtype} {self.axes} {self.shape} {self.layout.transpose}"
        return hashlib.sha256(values.data).digest() + form.encode()


def is_in_memory(sources: object) -> bool:
    """Return whether `sources` are arrays or Pillow's pictures, and not their names."""
    first = sources[0] if isinstance(sources, list | tuple) and sources else sources
    if isinstance(first, np.ndarray):
        return first.dtype.kind not in "US"
    return not np.isscalar(first) and any(
        hasattr(first, f"__array{s}__") for s in ("", "_interface")
    )


def memory_stacks(pictures: Any, layout: Layout, labels: ArrayLike | None = None) -> list[Stack]:
    """Return the stack of an array, whose axes are found as for a file, or of each in a list."""
    if isinstance(pictures, list | tuple):
        stacks = [
            _stack(each, layout, f"picture {number} of the list", is_one=True)
            for number, each in enumerate(pictures, 1)
        ]
    else:
        stacks = [_stack(pictures, layout, "the array", is_one=hasattr(pictures, "getbands"))]
    return stacks if labels is None else _labelled(stacks, np.asarray(labels))


def _stack(given: Any, layout: Layout, name: str, is_one: bool) -> Stack:
    if getattr(given, "mode", "") in ("P", "PA", "LA", "CMYK", "YCbCr", "LAB", "HSV"):  # Pillow's
        given = given.convert("RGBA" if given.has_transparency_data else "RGB")
    values = np.asarray(given)
    is_picture = values.ndim == 2 or values.shape[2:] in ((1,), (3,), (4,))
    if is_one and is_picture and layout.axes == "auto":
        layout = replace(layout, axes="hwc"[: values.ndim])
    with naming(name):
        stack = array_stack(_Held(Path(name), "", values.shape, values.dtype, values), {}, layout)
    is_signal = stack.shape[0] == stack.shape[2] == 1
    positions = tuple(map(float, range(stack.shape[1]))) if is_signal else ()
    return replace(MemoryStack(**vars(stack)), positions=positions)


def _labelled(stacks: Sequence[Stack], labels: Array) -> list[Stack]:
    ends = np.cumsum([stack.count for stack in stacks])
    if labels.shape != (ends[-1],):
        raise InputError(f"There are {ends[-1]:,} pictures, and labels of shape {labels.shape}.")
    labels = labels.astype(str) if labels.dtype.hasobject else labels
    own = np.split(labels, ends[:-1])
    return [replace(stack, labels=each) for stack, each in zip(stacks, own, strict=True)]
