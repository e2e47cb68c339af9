"""Features side by side with square pixels: one grid, or a labelled sheet of grids."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.export.files import PICTURE_SUFFIXES, FilePath, checked_suffix
from bipviewer.export.rendering import FAINT_INK, INK, plain_text, save_figure
from bipviewer.export.tiles import GridStyle, feature_tiles
from bipviewer.runs.atomic import atomic_write

Shape = tuple[int, int, int] | None

MAX_PIXELS = 80_000_000
_LINE_GREY = 32
# A sheet's measures, in its own pixels. A power of two keeps them exact when given in inches.
_DOTS_PER_INCH = 256
_PANEL_WIDTH = 900
_MARGIN = 36
_TITLE_LINE, _TITLE_LETTER = 48, 22
_CAPTION_LINE, _CAPTION_LETTER = 36, 16


@dataclass(frozen=True, eq=False)
class Panel:
    """One grid of a sheet, with a title above it and a caption below. Both are plain text."""

    title: str
    components: Array
    shape: Shape
    caption: str = ""
    columns: int | None = None


def picture_shape(shape: Shape) -> tuple[int, int, int]:
    """Return `shape`, or refuse features that have none."""
    if shape is None:
        raise InputError(
            "These features are weights of words, not pictures. Export their top words as .csv."
        )
    return shape


def check_size(n_pixels: int) -> None:
    """Refuse a picture that most programs would not open."""
    if n_pixels > MAX_PIXELS:
        raise InputError(
            f"That picture would have {n_pixels / 1e6:,.0f} million pixels, and the limit is "
            f"{MAX_PIXELS / 1e6:.0f} million. Lower the scale."
        )


def best_columns(count: int, shape: tuple[int, int, int]) -> int:
    """Return the columns of a square or somewhat wide grid with the fewest empty places."""
    square = math.sqrt(count * shape[0] / shape[1])
    candidates = range(math.ceil(square), math.ceil(1.3 * square) + 1)
    return min(count, min(candidates, key=lambda columns: -count % columns))


def enlarged(pixels: Array, scale: int) -> Array:
    """Return …×H×W×3 pixels with each one repeated as a square of side `scale`."""
    return pixels.repeat(scale, axis=-2).repeat(scale, axis=-3)


def grid_picture(
    components: Array,
    shape: Shape,
    style: GridStyle | None = None,
    scale: int = 4,
    columns: int | None = None,
) -> Array:
    """Return the rows of `components` as a grid in reading order: 8-bit RGB, H×W×3."""
    shape = picture_shape(shape)
    columns = columns or best_columns(len(components), shape)
    line = max(1, scale // 2)
    height, width = shape[0] * scale + line, shape[1] * scale + line
    size = (math.ceil(len(components) / columns) * height + line, columns * width + line)
    check_size(math.prod(size))
    picture = np.full((*size, 3), _LINE_GREY, np.uint8)
    for index, tile in enumerate(feature_tiles(components, shape, style)):
        top, left = index // columns * height, index % columns * width
        picture[top + line : top + height, left + line : left + width] = enlarged(tile, scale)
    return picture


def save_picture(picture: Array, path: FilePath) -> None:
    """Write 8-bit RGB without loss, as PNG, SVG or PDF by the suffix of `path`."""
    if checked_suffix(path, PICTURE_SUFFIXES) == ".png":
        with atomic_write(path) as file:
            Image.fromarray(picture).save(file, "PNG")
    else:
        figure = _blank_figure(picture.shape[1], picture.shape[0])
        _place(figure, picture, 0, 0)
        save_figure(figure, path)


def save_grid(
    components: Array,
    shape: Shape,
    path: FilePath,
    style: GridStyle | None = None,
    scale: int = 4,
    columns: int | None = None,
) -> None:
    """Write `grid_picture` as PNG, SVG or PDF."""
    save_picture(grid_picture(components, shape, style, scale, columns), path)


def sheet_figure(
    panels: Sequence[Panel], style: GridStyle | None = None, columns: int | None = None
) -> Figure:
    """Return the panels' grids, each at a whole scale, by default up to three in a row."""
    columns = min(columns or (2 if len(panels) == 4 else 3), len(panels))
    pictures = [_panel_picture(panel, style) for panel in panels]
    width = max(_PANEL_WIDTH * 2 // 3, *(picture.shape[1] for picture in pictures))
    titles = [textwrap.wrap(panel.title, width // _TITLE_LETTER) for panel in panels]
    captions = [textwrap.wrap(panel.caption, width // _CAPTION_LETTER) for panel in panels]
    tops, bottom = [], 0
    for start in range(0, len(panels), columns):
        row = slice(start, start + columns)
        tops.append(bottom + _MARGIN + _TITLE_LINE * max(map(len, titles[row])))
        bottom = tops[-1] + max(map(len, pictures[row]))
        bottom += _CAPTION_LINE * max(map(len, captions[row])) + _MARGIN // 3
    figure = _blank_figure(columns * (width + _MARGIN) + _MARGIN, bottom + _MARGIN * 2 // 3)
    for index, picture in enumerate(pictures):
        left, top = _MARGIN + index % columns * (width + _MARGIN), tops[index // columns]
        _place(figure, picture, left, top)
        _write(figure, titles[index], left, top - 10, size=10, color=INK, va="bottom")
        below = top + len(picture) + 12
        _write(figure, captions[index], left, below, size=7.5, color=FAINT_INK, va="top")
    return figure


def _panel_picture(panel: Panel, style: GridStyle | None) -> Array:
    shape = picture_shape(panel.shape)
    columns = panel.columns or best_columns(len(panel.components), shape)
    scale = max(1, round(_PANEL_WIDTH / (columns * (shape[1] + 0.5))))
    return grid_picture(panel.components, shape, style, min(scale, 24), columns)


def _blank_figure(width: int, height: int) -> Figure:
    check_size(width * height)
    return Figure((width / _DOTS_PER_INCH, height / _DOTS_PER_INCH), _DOTS_PER_INCH, layout="none")


def _place(figure: Figure, picture: Array, left: int, top: int) -> None:
    """Put a picture on a figure pixel for pixel, counting from the top left corner."""
    (height, width), page = picture.shape[:2], figure.bbox
    bottom = page.height - top - height
    axes = figure.add_axes(
        (left / page.width, bottom / page.height, width / page.width, height / page.height)
    )
    axes.imshow(picture, interpolation="none", aspect="auto", origin="upper")
    axes.set_axis_off()


def _write(figure: Figure, lines: Sequence[str], left: int, top: int, **look: object) -> None:
    page = figure.bbox
    figure.text(left / page.width, 1 - top / page.height, "\n".join(lines), **look | plain_text())
