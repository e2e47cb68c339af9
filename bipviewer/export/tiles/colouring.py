"""Features as tiles of pixels, and their places in a grid, for the window and every export."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import HasKnobs, Knob, check_knobs
from bipviewer.core.spaces import Atoms

_LINE_GREY = 32


@dataclass(frozen=True, kw_only=True)
class GridStyle(HasKnobs):
    """How feature values become colours. Zero is always the middle of the scale."""

    colours: str = Knob(
        "Colours",
        "Grey, or blue through white to red. Colour features keep their own colours.",
        choices=("grey", "diverging"),
    ).field("grey")
    contrast: str = Knob(
        "Contrast",
        "Stretch each feature to the full scale, or use one scale for all.",
        choices=("each", "shared"),
    ).field("each")

    def __post_init__(self) -> None:
        check_knobs(type(self), self.knob_values())


def feature_tiles(
    components: Array, shape: tuple[int, int, int], style: GridStyle | None = None
) -> Array:
    """Return the features as 8-bit RGB tiles, M×H×W×3."""
    style = style or GridStyle()
    peaks = np.abs(components).max(axis=1 if style.contrast == "each" else None, keepdims=True)
    levels = (components / np.where(peaks > 0, peaks, 1) * 127 + 128.5).astype(np.uint8)
    tiles = levels.reshape(len(components), *shape)
    return tiles if shape[2] == 3 else _colour_table(style.colours).take(tiles[..., 0], axis=0)


def atom_tiles(atoms: Atoms, style: GridStyle) -> Array | None:
    """Return `feature_tiles`, or None where the space has no way to draw its rows."""
    space = atoms.space
    return feature_tiles(atoms.rows, space.shape, style) if space.allows("tiles") else None


@functools.cache
def _colour_table(colours: str) -> Array:
    stops = {
        "grey": [(0, 0, 0), (255, 255, 255)],
        "diverging": [
            (20, 70, 140),
            (105, 170, 210),
            (247, 247, 247),
            (235, 135, 100),
            (150, 15, 35),
        ],
    }[colours]
    positions = np.linspace(0, 255, len(stops))
    channels = [np.interp(np.arange(256), positions, ramp) for ramp in np.transpose(stops)]
    return np.rint(np.stack(channels, axis=1)).astype(np.uint8)


Shape = tuple[int, int, int] | None


@dataclass(frozen=True)
class GridLayout:
    """Rows and columns of cells, in pixels. A cell has a line above it and to its left."""

    rows: int
    columns: int
    cell_height: int
    cell_width: int
    line: int

    @property
    def height(self) -> int:
        """Of the whole picture."""
        return self.rows * self.cell_height + self.line

    @property
    def width(self) -> int:
        """Of the whole picture."""
        return self.columns * self.cell_width + self.line

    def place(self, position: int) -> tuple[slice, slice]:
        """Return the pixels of the feature at `position` in reading order."""
        row, column = divmod(position, self.columns)
        return (
            slice(row * self.cell_height + self.line, (row + 1) * self.cell_height),
            slice(column * self.cell_width + self.line, (column + 1) * self.cell_width),
        )


def grid_layout(count: int, shape: Shape, scale: int, columns: int | None = None) -> GridLayout:
    """Lay out `count` features, each pixel `scale` wide, with lines half as wide between them."""
    shape = picture_shape(shape)
    columns = min(count, columns or best_columns(count, shape))
    line = max(1, scale // 2)
    rows = math.ceil(count / columns)
    return GridLayout(rows, columns, shape[0] * scale + line, shape[1] * scale + line, line)


def mosaic(
    components: Array,
    shape: tuple[int, int, int],
    style: GridStyle | None,
    scale: int,
    columns: int | None,
) -> Array:
    """Return the features' tiles in their `grid_layout`, as one picture."""
    layout = grid_layout(len(components), shape, scale, columns)
    picture = np.full((layout.height, layout.width, 3), _LINE_GREY, np.uint8)
    for index, tile in enumerate(feature_tiles(components, shape, style)):
        picture[layout.place(index)] = enlarged(tile, scale)
    return picture


def enlarged(pixels: Array, scale: int) -> Array:
    """Return …×H×W×3 pixels with each one repeated as a square of side `scale`."""
    return pixels.repeat(scale, axis=-2).repeat(scale, axis=-3)


def picture_shape(shape: Shape) -> tuple[int, int, int]:
    """Return `shape`, or refuse features that have none."""
    if shape is None:
        raise InputError(
            "These features are weights of words, not pictures. Export their top words instead."
        )
    return shape


def best_columns(count: int, shape: tuple[int, int, int]) -> int:
    """Return the columns of a square or somewhat wide grid with the fewest empty places."""
    square = math.sqrt(count * shape[0] / shape[1])
    candidates = range(math.ceil(square), math.ceil(1.3 * square) + 1)
    return min(count, min(candidates, key=lambda columns: -count % columns))
