"""Where in the patch the features overlap."""

from bipviewer.core.analysis.geometry import Shape, as_pictures
from bipviewer.core.arrays import Array
from bipviewer.core.priors.overlap import entry_overlaps


def overlap_map(components: Array, shape: Shape | None) -> Array:
    """Return each pixel's part, H×W, of the overlap that BIP penalizes, for unit features."""
    return entry_overlaps(as_pictures(components, shape)).sum(axis=(0, 3))
