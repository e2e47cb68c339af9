"""Signals as small line plots, one to a tile."""

import numpy as np

from bipviewer.core.arrays import Array

CURVE_TILE = 16, 32, 3  # at a scale of 1

_PAPER, _ZERO_LINE, _INK = np.array([(241, 244, 249), (200, 205, 214), (24, 60, 120)])
_SHADES = np.rint(np.linspace([_PAPER, _ZERO_LINE], _INK, 256, axis=1)).astype(np.uint8)


def curve_tiles(levels: Array, positions: Array, scale: int) -> Array:
    """Return M×H×W×3 bytes for rows from −1 to 1, along an axis that rises to the right.

    Rows that are never negative stand on the tile's floor.
    """
    height, width = CURVE_TILE[0] * scale, CURVE_TILE[1] * scale
    floor, margin = -1 if levels.min(initial=0) < 0 else 0, 1 + scale / 2

    def row_of(values: Array | float) -> Array:
        return np.asarray(margin + (1 - values) / (1 - floor) * (height - 1 - 2 * margin), "f4")

    lows, highs = _spans(levels, positions, width)
    rows, reach = np.arange(height, dtype=np.float32)[:, None], np.float32(0.6 + scale / 6)
    cover = np.minimum(rows - row_of(highs)[:, None], row_of(lows)[:, None] - rows) + reach
    is_zero_line = np.arange(height)[:, None] == round(float(row_of(0)))
    tiles = _SHADES.reshape(-1, 3).take(
        (255 * cover.clip(0, 1)).astype(np.int16) + 256 * is_zero_line, axis=0
    )
    tiles[:, [0, -1]] = tiles[:, :, [0, -1]] = _ZERO_LINE  # a frame, or neighbours would join up
    return tiles


def _spans(levels: Array, positions: Array, width: int) -> tuple[Array, Array]:
    """Return the least and greatest of each curve within each column, so that no peak is lost."""
    order = np.argsort(positions, kind="stable")
    places, edges = positions[order], np.linspace(positions.min(), positions.max(), width + 1)
    at_edges = np.array([np.interp(edges, places, row) for row in levels[:, order]])
    at_edges = at_edges.reshape(-1, width + 1)  # there may be no rows
    lows = np.minimum(at_edges[:, :-1], at_edges[:, 1:])
    highs = np.maximum(at_edges[:, :-1], at_edges[:, 1:])
    columns = (np.searchsorted(edges, places, "right") - 1).clip(0, width - 1)
    filled, starts = np.unique(columns, return_index=True)
    for span, extreme in ((lows, np.minimum), (highs, np.maximum)):
        span[:, filled] = extreme(
            span[:, filled], extreme.reduceat(levels[:, order], starts, axis=1)
        )
    return lows, highs
