"""Which features stay when M is lowered."""

import numpy as np

from bipviewer.core.arrays import Array


def most_used(usage: Array, count: int) -> Array:
    """Return the indices of the `count` largest entries of `usage`, in their present order."""
    return np.sort(np.argsort(-usage, kind="stable")[:count])
