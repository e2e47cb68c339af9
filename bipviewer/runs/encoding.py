"""The codes of every window of a picture."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.cores import encoded_in_parts
from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress
from bipviewer.data.faults import by
from bipviewer.data.plan import Plan, Windows

if TYPE_CHECKING:
    from bipviewer.core.learners.base import Learner

MAX_CODE_BYTES = 2 * 2**30
_BYTES_A_CODE = 4


def least_stride(plan: Plan, shape: tuple[int, ...], most_windows: int) -> int:
    """Return the smallest stride at which a picture of this shape has at most so many windows."""
    strides = range(1, max(shape[:2]) + 1)
    return next(each for each in strides if math.prod(plan.grid(shape, each)) <= most_windows)


def check_code_size(
    plan: Plan, shape: tuple[int, ...], stride: int, n_codes: int, name: str, pitch: int
) -> None:
    """Refuse a picture that has no window, or too many. A stride counts steps of `pitch` pixels."""
    plan.check_room(shape)
    least = -(-least_stride(plan, shape, MAX_CODE_BYTES // (_BYTES_A_CODE * n_codes)) // pitch)
    if stride < least:
        sides = (*plan.grid(shape, stride * pitch), n_codes)
        raise InputError(
            f"The codes of {name} of {by(shape[1::-1])} would take "
            f"{_BYTES_A_CODE * math.prod(sides) / 2**30:,.1f} GiB, over the limit of "
            f"{MAX_CODE_BYTES / 2**30:g} GiB. A stride of {least} would fit."
        )


def encode_windows(
    windows: Windows,
    learner: "Learner",
    stride: int,
    progress: Progress,
    quickly: bool = False,
) -> Array:
    """Return float32 codes, rows × columns × M. Only a few windows exist at a time."""
    encode, (rows, columns) = (
        learner.encode_quickly if quickly else learner.encode,
        windows.grid(stride),
    )

    def encode_part(part: slice) -> Array:
        return learner.outputs(encode(windows.numbered(part.start, part.stop, stride)))

    shape, width = (
        (rows * columns, len(learner.components_)),
        windows.preprocessing.plan.n_dimensions,
    )
    codes = encoded_in_parts(encode_part, shape, np.float32, width, learner.n_jobs, progress)
    return codes.reshape(rows, columns, -1)
