"""Frames as a captioned, looping GIF or WebP."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle
from PIL import Image

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress, ignore_progress
from bipviewer.data.formats.own_figures import MARK
from bipviewer.export.frames import Frame
from bipviewer.export.plotting.chart import COLOURS
from bipviewer.export.tiles.colouring import GridStyle
from bipviewer.export.tiles.grids import grid_picture
from bipviewer.export.tiles.layout import GridLayout, Shape, grid_layout
from bipviewer.export.writers.files import ANIMATION_SUFFIXES, FilePath, checked_suffix
from bipviewer.export.writers.rendering import (
    FAINT_INK,
    INK,
    blank_figure,
    figure_picture,
    write_text,
)
from bipviewer.runs.atomic import atomic_write

MAX_ANIMATION_PIXELS = 300_000_000
_LEAST_WIDTH = 560
_HEADER_HEIGHT = 84
_FIRST_PAUSE_MS, _LAST_PAUSE_MS = 700, 1600
# Grids keep every eighth of their 256 levels: the eye misses little, and files shrink.
_LEVEL_STEP = 8


def check_animation_size(n_frames: int, layout: GridLayout) -> None:
    """Refuse an animation that would not fit in memory."""
    n_pixels = n_frames * layout.height * layout.width
    if n_pixels > MAX_ANIMATION_PIXELS:
        raise InputError(
            f"That animation would have {n_pixels / 1e6:,.0f} million pixels, and the limit is "
            f"{MAX_ANIMATION_PIXELS / 1e6:.0f} million. Lower the scale or the number of frames."
        )


def save_animation(
    frames: Sequence[Frame],
    shape: Shape,
    path: FilePath,
    style: GridStyle | None = None,
    scale: int = 4,
    columns: int | None = None,
    rate: int = 15,
    progress: Progress = ignore_progress,
) -> None:
    """Write `rate` frames a second, with a pause at each end. All have the largest one's grid."""
    suffix = checked_suffix(path, ANIMATION_SUFFIXES)
    room = grid_layout(max(len(frame.components) for frame in frames), shape, scale, columns)
    check_animation_size(len(frames), room)
    images = []
    for index, frame in enumerate(frames):
        progress(0.8 * index / len(frames), "Drawing the frames")
        grid = grid_picture(frame.components, shape, style, scale, room.columns)
        images.append(_captioned(frame, grid, room))
    # GIF counts time in hundredths of a second.
    durations = [10 * round(100 / rate)] * len(images)
    durations[0], durations[-1] = _FIRST_PAUSE_MS, _LAST_PAUSE_MS
    xmp = f'<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="{MARK}"/>'.encode()
    options: dict[str, Any] = (
        {"lossless": True, "xmp": xmp} if suffix == ".webp" else {"comment": MARK}
    )
    with atomic_write(path) as file:
        progress(0.8, "Compressing")
        images[0].save(
            file, suffix[1:], append_images=images[1:], duration=durations, loop=0, **options
        )
        progress(1, "Compressing")  # the last chance to cancel


def _captioned(frame: Frame, grid: Array, room: GridLayout) -> Image.Image:
    """Return the grid under its header, in at most 256 colours and without dithering."""
    width = max(room.width, _LEAST_WIDTH)
    picture = np.full((_HEADER_HEIGHT + room.height, width, 3), 255, np.uint8)
    picture[:_HEADER_HEIGHT] = _header(frame, width)
    left = (width - room.width) // 2
    picture[_HEADER_HEIGHT:][: len(grid), left : left + grid.shape[1]] = grid
    levels = np.minimum(np.rint(np.arange(256) / _LEVEL_STEP) * _LEVEL_STEP, 255).astype(np.uint8)
    return Image.fromarray(levels[picture]).quantize(256, dither=Image.Dither.NONE)


def _header(frame: Frame, width: int) -> Array:
    figure = blank_figure(width, _HEADER_HEIGHT)
    write_text(figure, _fitted_title(frame.title, width // 9), 8, 23, size=4.1, color=INK)
    write_text(figure, frame.remark, 8, 45, size=3.3, color=INK)
    write_text(figure, _fitted(frame.basis, width // 7), 8, 65, size=3, color=FAINT_INK)
    for length, colour in ((1.0, "#E0E0E0"), (frame.fraction, COLOURS[0])):
        figure.add_artist(Rectangle((0, 0.04), length, 0.06, color=colour, linewidth=0))
    return figure_picture(figure)


def _fitted(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"…{text[2 - letters :]}"


def _fitted_title(title: str, letters: int) -> str:
    """Cut the run's name first and then its last knobs, so that α stays."""
    knobs = title.rpartition(" · ")[2]
    return _fitted(title, letters) if len(knobs) < letters - 2 else f"{knobs[: letters - 2]}…"
