"""A caller's pictures, read and checked a batch at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError


class PictureBatches:
    """An array or a list of pictures from 0 to 1. It is never copied whole."""

    def __init__(self, given: Any, channels: int | None = None) -> None:
        if not (hasattr(given, "__len__") and hasattr(given, "__getitem__") and len(given)):
            raise InputError("Give the pictures as an array or a list, with at least one.")
        whole: tuple[int, ...] = getattr(given, "shape", ())
        self._given = getattr(given, "iloc", given)  # a pandas column counts by its labels
        if len(whole) == 3 and whole[2] == 3:
            raise InputError(
                f"An array of {whole} looks like one colour picture. Give it as 1×H×W×3."
            )
        each = (np.shape(self._given[index]) for index in range(len(given)))
        self._shapes = [whole[1:]] * whole[0] if len(whole) > 1 else list(each)
        self.channels = channels or (3 if self._shapes[0][2:] == (3,) else 1)
        for number, shape in enumerate(self._shapes):
            if len(shape) not in (2, 3) or (*shape[2:], 1)[0] != self.channels:
                wanted = "N×H×W×3" if self.channels == 3 else "N×H×W"
                raise InputError(f"Expected pictures as {wanted}, but picture {number} is {shape}.")

    def __len__(self) -> int:
        return len(self._shapes)

    def __getitem__(self, batch: Array) -> Array:
        pixels = np.stack([self._given[index] for index in batch.tolist()])
        if pixels.dtype.kind not in "biuf" or not np.isfinite(pixels).all():
            raise InputError("The pictures must hold real numbers, without NaN or infinity.")
        if np.abs(pixels).max() > 1.5:
            raise InputError(
                f"Pictures have values from 0 to 1, and these reach {np.abs(pixels).max():g}. "
                "Divide them by their white, such as 255."
            )
        return pixels.astype(np.float32).reshape(*pixels.shape[:3], self.channels)

    def check_size(self, least: int) -> None:
        """Refuse a picture whose sides are not both `least` or more."""
        height, width = min(self._shapes, key=lambda shape: min(shape[:2]))[:2]
        if min(height, width) < least:
            raise InputError(
                f"These layers need pictures of at least {least}×{least}, and one is "
                f"{width}×{height}. Enlarge the pictures, or use smaller windows and pools."
            )

    def batches(self, chosen: Array, size: int) -> Iterator[Array]:
        """Yield the `chosen` numbers, in groups of one shape."""
        by_shape: dict[tuple[int, ...], list[int]] = {}
        for index in chosen.tolist():
            by_shape.setdefault(self._shapes[index], []).append(index)
        for numbers in by_shape.values():
            yield from np.split(np.array(numbers), range(size, len(numbers), size))
