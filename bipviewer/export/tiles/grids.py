"""Features side by side with square pixels: one grid, or a labelled sheet of grids."""

import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from bipviewer.core.arrays import Array, checked_rows, checked_sides
from bipviewer.core.atoms import Atoms
from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress, ignore_progress
from bipviewer.core.spaces import PictureSpace, Shape, WordSpace
from bipviewer.export.tiles.colouring import (
    GridStyle,
    best_columns,
    feature_tiles,
    grid_layout,
    mosaic,
)
from bipviewer.export.writers.files import (
    PICTURE_SUFFIXES,
    PIXEL_SUFFIXES,
    FilePath,
    checked_suffix,
    feature_file,
)
from bipviewer.export.writers.page import PrintStyle, inches
from bipviewer.export.writers.rendering import (
    FAINT_INK,
    INK,
    PRINT_DOTS_PER_INCH,
    blank_figure,
    check_size,
    lettering,
    letters_across,
    own_settings,
    save_figure,
    save_pixels,
    wrapped,
    write_text,
)
from bipviewer.runs.atomic import claim, remove_result, working_on

# A sheet's measures, in its own pixels.
_PANEL_WIDTH = 900
_MARGIN = 36
_LINE = 5.55  # for each point of the font's size
_NARROWEST_PANEL = 55  # likewise


@dataclass(frozen=True, eq=False)
class Panel:
    """One grid of a sheet, with a title above it and a caption below. Both are plain text."""

    title: str
    atoms: Atoms
    caption: str = ""
    columns: int | None = None


def grid_picture(
    components: Array,
    shape: Shape | None,
    style: GridStyle | None = None,
    scale: int = 4,
    columns: int | None = None,
) -> Array:
    """Return the rows of `components` as a grid in reading order: 8-bit RGB, H×W×3."""
    width = np.shape(components)[-1]
    components = checked_rows(components, width)
    if shape is None:  # the `info.shape` of word counts
        raise InputError(WordSpace.obstacles["tiles"])
    space = PictureSpace.of(checked_sides(shape, width))
    return draw_grid(Atoms(components, space), style, scale, columns)


def draw_grid(
    atoms: Atoms, style: GridStyle | None, scale: int, columns: int | None = None
) -> Array:
    """Return the grid of rows in any space, or refuse one that is too large."""
    atoms = replace(atoms, rows=checked_rows(atoms.rows, math.prod(atoms.space.sizes)))
    if scale < 1 or (columns or 0) < 0:
        raise InputError("A grid needs a scale of 1 or more, and no negative count of columns.")
    layout = grid_layout(atoms, scale, columns)
    check_size(layout.height * layout.width)
    return mosaic(atoms, style, scale, columns)


def save_picture(picture: Array, path: FilePath, width: float | None = None) -> None:
    """Write 8-bit RGB without loss, in the format of the suffix, to print `width` inches wide."""
    dots_per_inch = picture.shape[1] / width if width else PRINT_DOTS_PER_INCH
    if checked_suffix(path, PICTURE_SUFFIXES) in PIXEL_SUFFIXES:
        save_pixels(picture, path, dots_per_inch)
    else:
        with own_settings():
            figure = blank_figure(picture.shape[1], picture.shape[0], dots_per_inch)
            _place(figure, picture, 0, 0, picture.shape[1])
        save_figure(figure, path)


def save_grid(
    components: Array,
    shape: Shape | None,
    path: FilePath,
    style: GridStyle | None = None,
    scale: int = 4,
    columns: int | None = None,
) -> None:
    """Write `grid_picture` in the format that the suffix names."""
    save_picture(grid_picture(components, shape, style, scale, columns), path)


def save_features(
    atoms: Atoms,
    folder: FilePath,
    style: GridStyle | None = None,
    scale: int = 4,
    progress: Progress = ignore_progress,
) -> list[Path]:
    """Write each feature as feature-0000.png and so on, into a folder that is made if need be."""
    check_size(math.prod(atoms.space.tile_sides) * scale**2)
    drawn_with: list[int] = []
    if style is not None and style.contrast == "shared":  # the largest feature sets the scale
        peaks = np.abs(atoms.space.drawn(atoms.rows)).reshape(len(atoms), -1).max(axis=1)
        drawn_with = [int(peaks.argmax())]
    try:
        Path(folder).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Could not make the folder {folder}: {error.strerror}.") from error
    files = [feature_file(folder, index) for index in range(len(atoms))]
    with working_on():
        claim(*files)
        for index, file in enumerate(files):
            progress(index / len(files), f"Writing {Path(file).name}")
            save_picture(feature_tiles(atoms[[index, *drawn_with]], style, scale)[0], file)
        # An earlier export of more features must not seem to be part of this one.
        later = (feature_file(folder, index) for index in itertools.count(len(files)))
        for file in itertools.takewhile(os.path.exists, later):
            remove_result(file)
    return [Path(file) for file in files]


@own_settings()
def sheet_figure(
    panels: Sequence[Panel],
    style: GridStyle | None = None,
    columns: int | None = None,
    page: PrintStyle | None = None,
) -> Figure:
    """Return the panels' grids, by default up to three in a row.

    Each has a whole scale, unless they must fit the width of a `page`.
    """
    page = page or PrintStyle()
    pictures = [_panel_picture(panel, panels, style) for panel in panels]
    widest = max(picture.shape[1] for picture in pictures)
    columns = min(columns or (2 if len(panels) == 4 else 3), len(panels))
    if wanted := inches(page.width):
        whole = round(wanted * PRINT_DOTS_PER_INCH)
        columns = max(1, min(columns, int(whole / (_NARROWEST_PANEL * page.font_size))))
        width = (whole - _MARGIN) // columns - _MARGIN
        shrink = width / widest
    else:
        width, shrink = max(_PANEL_WIDTH * 2 // 3, widest), 1
        whole = columns * (width + _MARGIN) + _MARGIN
    heights = [round(shrink * len(picture)) for picture in pictures]

    def lines(text: str, size: float) -> list[str]:
        return wrapped(text, letters_across(width / PRINT_DOTS_PER_INCH, page, size))

    titles = [lines(panel.title, 9) for panel in panels]
    captions = [lines(panel.caption if page.notes else "", 7) for panel in panels]
    title_line, caption_line = (round(_LINE * lettering(page, size)["size"]) for size in (9, 7))
    tops, bottom = [], 0
    for start in range(0, len(panels), columns):
        row = slice(start, start + columns)
        tops.append(bottom + _MARGIN + title_line * max(map(len, titles[row])))
        bottom = tops[-1] + max(heights[row])
        bottom += caption_line * max(map(len, captions[row])) + _MARGIN // 3
    dots_per_inch = whole / wanted if wanted else PRINT_DOTS_PER_INCH
    figure = blank_figure(whole, bottom + _MARGIN * 2 // 3, dots_per_inch)
    for index, picture in enumerate(pictures):
        left, top = _MARGIN + index % columns * (width + _MARGIN), tops[index // columns]
        _place(figure, picture, left, top, round(shrink * picture.shape[1]))
        title, caption = "\n".join(titles[index]), "\n".join(captions[index])
        write_text(figure, title, left, top - 10, color=INK, va="bottom", **lettering(page, 9))
        below = top + heights[index] + 12
        write_text(figure, caption, left, below, color=FAINT_INK, va="top", **lettering(page, 7))
    return figure


def _panel_picture(panel: Panel, sheet: Sequence[Panel], style: GridStyle | None) -> Array:
    atoms, sides = panel.atoms, panel.atoms.space.tile_sides
    # Grids of about one size share their columns, so that their features compare at one scale.
    most = max(len(each.atoms) for each in sheet if len(each.atoms) <= 2 * len(atoms))
    columns = panel.columns or atoms.layout.columns or min(len(atoms), best_columns(most, sides))
    scale = max(1, round(_PANEL_WIDTH / (columns * (sides[1] + 0.5))))
    return draw_grid(atoms, style, min(scale, 24), columns)


def _place(figure: Figure, picture: Array, left: int, top: int, width: int) -> None:
    """Put a picture on a figure, at pixels counted from the top left corner."""
    height = round(len(picture) * width / picture.shape[1])
    bottom = figure.bbox.height - top - height
    # A hair less, as matplotlib 3.10 rounds up, and would repeat a row or column.
    box = Bbox.from_bounds(left, bottom, width, height).padded(-1e-3)
    axes = figure.add_axes(box.transformed(figure.transFigure.inverted()).bounds)
    axes.imshow(picture, interpolation="none", aspect="auto")
    axes.set_axis_off()
