"""Features side by side with square pixels: one grid, or a labelled sheet of grids."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from bipviewer.core.arrays import Array, checked_rows, checked_sides
from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress, ignore_progress
from bipviewer.data.formats.own_figures import MARK
from bipviewer.export.tiles.colouring import (
    GridStyle,
    Shape,
    best_columns,
    feature_tiles,
    grid_layout,
    picture_shape,
)
from bipviewer.export.writers.files import PICTURE_SUFFIXES, FilePath, checked_suffix, feature_file
from bipviewer.export.writers.rendering import (
    FAINT_INK,
    INK,
    PRINT_DOTS_PER_INCH,
    blank_figure,
    check_size,
    save_figure,
    write_text,
)
from bipviewer.runs.atomic import atomic_write

_LINE_GREY = 32
# A sheet's measures, in its own pixels.
_PANEL_WIDTH = 900
_MARGIN = 36
_TITLE_LINE, _TITLE_LETTER = 50, 23
_CAPTION_LINE, _CAPTION_LETTER = 39, 18


@dataclass(frozen=True, eq=False)
class Panel:
    """One grid of a sheet, with a title above it and a caption below. Both are plain text."""

    title: str
    components: Array
    shape: Shape
    caption: str = ""
    columns: int | None = None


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
    width = np.shape(components)[-1]
    components, shape = checked_rows(components, width), checked_sides(picture_shape(shape), width)
    if scale < 1 or (columns or 0) < 0:
        raise InputError("A grid needs a scale of 1 or more, and no negative count of columns.")
    layout = grid_layout(len(components), shape, scale, columns)
    check_size(layout.height * layout.width)
    picture = np.full((layout.height, layout.width, 3), _LINE_GREY, np.uint8)
    for index, tile in enumerate(feature_tiles(components, shape, style)):
        picture[layout.place(index)] = enlarged(tile, scale)
    return picture


def save_picture(picture: Array, path: FilePath) -> None:
    """Write 8-bit RGB without loss, as PNG, SVG or PDF by the suffix of `path`."""
    if checked_suffix(path, PICTURE_SUFFIXES) == ".png":
        notes = PngInfo()
        notes.add_text("Software", MARK)
        with atomic_write(path) as file:
            Image.fromarray(picture).save(
                file, "PNG", pnginfo=notes, dpi=(PRINT_DOTS_PER_INCH,) * 2
            )
    else:
        figure = blank_figure(picture.shape[1], picture.shape[0])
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


def save_features(
    components: Array,
    shape: Shape,
    folder: FilePath,
    style: GridStyle | None = None,
    scale: int = 4,
    progress: Progress = ignore_progress,
) -> list[Path]:
    """Write each feature as feature-0000.png and so on, into a folder that is made if need be."""
    tiles = feature_tiles(components, picture_shape(shape), style)
    check_size(tiles[0, ..., 0].size * scale**2)
    try:
        Path(folder).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Could not make the folder {folder}: {error.strerror}.") from error
    paths = [feature_file(folder, index) for index in range(len(tiles))]
    for index, path in enumerate(paths):
        progress(index / len(paths), f"Writing {path.name}")
        save_picture(enlarged(tiles[index], scale), path)
    return paths


def sheet_figure(
    panels: Sequence[Panel], style: GridStyle | None = None, columns: int | None = None
) -> Figure:
    """Return the panels' grids, each at a whole scale, by default up to three in a row."""
    columns = min(columns or (2 if len(panels) == 4 else 3), len(panels))
    pictures = [_panel_picture(panel, panels, style) for panel in panels]
    width = max(_PANEL_WIDTH * 2 // 3, *(picture.shape[1] for picture in pictures))
    titles = [textwrap.wrap(panel.title, width // _TITLE_LETTER) for panel in panels]
    captions = [textwrap.wrap(panel.caption, width // _CAPTION_LETTER) for panel in panels]
    tops, bottom = [], 0
    for start in range(0, len(panels), columns):
        row = slice(start, start + columns)
        tops.append(bottom + _MARGIN + _TITLE_LINE * max(map(len, titles[row])))
        bottom = tops[-1] + max(map(len, pictures[row]))
        bottom += _CAPTION_LINE * max(map(len, captions[row])) + _MARGIN // 3
    figure = blank_figure(columns * (width + _MARGIN) + _MARGIN, bottom + _MARGIN * 2 // 3)
    for index, picture in enumerate(pictures):
        left, top = _MARGIN + index % columns * (width + _MARGIN), tops[index // columns]
        _place(figure, picture, left, top)
        title, caption = "\n".join(titles[index]), "\n".join(captions[index])
        write_text(figure, title, left, top - 10, size=9, color=INK, va="bottom")
        below = top + len(picture) + 12
        write_text(figure, caption, left, below, size=7, color=FAINT_INK, va="top")
    return figure


def _panel_picture(panel: Panel, sheet: Sequence[Panel], style: GridStyle | None) -> Array:
    shape, count = picture_shape(panel.shape), len(panel.components)
    # Grids of about one size share their columns, so that their features compare at one scale.
    most = max(len(each.components) for each in sheet if len(each.components) <= 2 * count)
    columns = panel.columns or min(count, best_columns(most, shape))
    scale = max(1, round(_PANEL_WIDTH / (columns * (shape[1] + 0.5))))
    return grid_picture(panel.components, shape, style, min(scale, 24), columns)


def _place(figure: Figure, picture: Array, left: int, top: int) -> None:
    """Put a picture on a figure pixel for pixel, counting from the top left corner."""
    height, width = picture.shape[:2]
    bottom = figure.bbox.height - top - height
    # A hair less, as matplotlib 3.10 rounds up, and would repeat a row or column.
    box = Bbox.from_bounds(left, bottom, width, height).padded(-1e-3)
    axes = figure.add_axes(box.transformed(figure.transFigure.inverted()).bounds)
    axes.imshow(picture, interpolation="none", aspect="auto", origin="upper")
    axes.set_axis_off()
