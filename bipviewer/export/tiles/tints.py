"""A colour for each feature by one of its properties, which shows the order in a map."""

import numpy as np

from bipviewer.core.analysis.geometry import measure_geometry
from bipviewer.core.arrays import Array
from bipviewer.core.spaces import Shape

TINT_KEYS = {
    "none": "",
    "orientation": "tint: red 0°, green 60°, blue 120°",
    "frequency": "tint: red 0, green 0.25, blue 0.5 cycles a pixel",
    "position": "tint: red right, green top left, blue bottom left",
}
_DEPTH = 0.36  # of a colour about mid-grey


def tinted_tiles(levels: Array, shape: Shape, tint: str) -> Array:
    """Return rows from −1 to 1 as tiles from black, through each one's colour, to white."""
    found, depth = measure_geometry(levels, shape), np.full(len(levels), _DEPTH)
    if tint == "position":
        right, up = (2 * found.x + 1) / shape[1] - 1, 1 - (2 * found.y + 1) / shape[0]
        hue, depth = np.arctan2(up, right), depth * np.minimum(1.4 * np.hypot(right, up), 1)
    elif tint == "orientation":
        hue = np.radians(2 * found.orientation)
    else:
        hue = np.radians(480 * np.minimum(found.frequency, 0.5))
    # A feature without the property, such as a dot, stays grey.
    swing = np.nan_to_num(depth[:, None] * np.cos(hue[:, None] - np.radians([0, 120, 240])))
    colours = (0.5 + swing[:, None, None]).astype(np.float32)
    grey = levels.reshape(-1, *shape).mean(axis=3, keepdims=True)
    return (255 * (colours * (1 - np.abs(grey)) + grey.clip(0)) + 0.5).astype(np.uint8)
