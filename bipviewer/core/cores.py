"""Rows shared out among threads, in parts that do not depend on how many there are."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import DTypeLike

from bipviewer.core.arrays import Array
from bipviewer.core.progress import Progress, ignore_progress

_VALUES_A_PART = 2**19
# A solver prepares the features' Gram matrix for each part, which must be worth that.
_FEWEST_ROWS = 512


def encoded_in_parts(
    encode: Callable[[slice], Array],
    shape: tuple[int, int],
    dtype: DTypeLike,
    width: int,
    n_jobs: int | None,
    progress: Progress = ignore_progress,
) -> Array:
    """Return codes of this `shape`, for rows of `width` values. `n_jobs` is scikit-learn's."""
    codes, size = np.empty(shape, dtype), max(_FEWEST_ROWS, _VALUES_A_PART // max(width, shape[1]))
    parts = [slice(start, min(start + size, shape[0])) for start in range(0, shape[0], size)]

    def fill(part: slice) -> None:
        codes[part] = encode(part)

    if n_jobs in (None, 1) or len(parts) == 1:
        for part in parts:
            progress(part.start / shape[0], "Encoding")
            fill(part)
        return codes

    from joblib import effective_n_jobs  # slow to import
    from threadpoolctl import threadpool_limits

    pool = ThreadPoolExecutor(effective_n_jobs(n_jobs))
    with threadpool_limits(1):  # the parts are the parallel work
        try:
            for part, _ in zip(parts, pool.map(fill, parts), strict=True):
                progress(part.stop / shape[0], "Encoding")
        finally:
            pool.shutdown(cancel_futures=True)
    return codes
