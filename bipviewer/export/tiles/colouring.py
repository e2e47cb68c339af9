"""Features as tiles of pixels, and their places in a grid, for the window and every export."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import HasKnobs, Knob, check_knobs
from bipviewer.core.spaces import Atoms, CodeSpace, SignalSpace, Space
from bipviewer.export.tiles.curves import CURVE_TILE, curve_tiles
from bipviewer.export.tiles.tints import TINT_KEYS, tinted_tiles

# A row's height, width and channels, the axis of a curve, or a lower layer. Words have none.
Shape = tuple[int, int, int] | SignalSpace | CodeSpace | None

_LINE_GREY = 32
_CURVE_SCALE = 3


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
    tint: str = Knob(
        "Tint",
        "Colour each feature by its orientation, its frequency or its position in the patch.",
        choices=tuple(TINT_KEYS),
    ).field("none")

    def __post_init__(self) -> None:
        check_knobs(type(self), self.knob_values())

    def key_for(self, space: Space) -> str:
        """Return what the tint's colours mean, where it applies."""
        return TINT_KEYS[self.tint] if space.allows("form") else ""


def feature_tiles(
    components: Array, shape: Shape, style: GridStyle | None = None, scale: int | None = None
) -> Array:
    """Return the features as 8-bit RGB tiles, M×H×W×3, `scale` times their `tile_shape`.

    Without a scale, they are fit for the window to enlarge.
    """
    style = style or GridStyle()
    if isinstance(shape, CodeSpace):
        components = shape.in_pixels(components).reshape(len(components), -1)
        style = replace(style, tint="none")
    peaks = np.abs(components).max(axis=1 if style.contrast == "each" else None, keepdims=True)
    levels = components / np.where(peaks > 0, peaks, 1)
    if isinstance(shape, SignalSpace):
        return curve_tiles(levels, np.array(shape.positions), scale or _CURVE_SCALE)
    tiles = (levels * 127 + 128.5).astype(np.uint8).reshape(len(components), *tile_shape(shape))
    if style.tint != "none":
        tiles = tinted_tiles(levels, tile_shape(shape), style.tint)
    elif tiles.shape[3] == 1:
        tiles = _colour_table(style.colours).take(tiles[..., 0], axis=0)
    return enlarged(tiles, scale) if scale else tiles


def atom_tiles(atoms: Atoms, style: GridStyle) -> Array | None:
    """Return `feature_tiles`, or None where the space has no way to draw its rows."""
    space = atoms.space
    return feature_tiles(atoms.rows, space.drawn_as, style) if space.allows("tiles") else None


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
    shape = tile_shape(shape)
    columns = min(count, columns or best_columns(count, shape))
    line = max(1, scale // 2)
    rows = math.ceil(count / columns)
    return GridLayout(rows, columns, shape[0] * scale + line, shape[1] * scale + line, line)


def mosaic(
    components: Array,
    shape: Shape,
    style: GridStyle | None,
    scale: int,
    columns: int | None,
) -> Array:
    """Return the features' tiles in their `grid_layout`, as one picture."""
    layout = grid_layout(len(components), shape, scale, columns)
    picture = np.full((layout.height, layout.width, 3), _LINE_GREY, np.uint8)
    for index, tile in enumerate(feature_tiles(components, shape, style, scale)):
        picture[layout.place(index)] = tile
    return picture


def enlarged(pixels: Array, scale: int) -> Array:
    """Return …×H×W×3 pixels with each one repeated as a square of side `scale`."""
    return pixels.repeat(scale, axis=-2).repeat(scale, axis=-3)


def tile_shape(shape: Shape) -> tuple[int, int, int]:
    """Return the sides of a tile at a scale of 1, or refuse features that cannot be drawn."""
    if isinstance(shape, SignalSpace):
        return CURVE_TILE
    if isinstance(shape, CodeSpace):
        return shape.pixel_shape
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
