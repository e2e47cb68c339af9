"""Animations: the moments of a run's training or of α rising, as a looping GIF or WebP."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle
from PIL import Image

from bipviewer.core.arrays import Array
from bipviewer.core.atoms import Atoms
from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress, ignore_progress, part_of
from bipviewer.core.quantities import main_figures
from bipviewer.data.dataset import Dataset
from bipviewer.data.formats.own_figures import MARK
from bipviewer.export.kinds import ExportOptions, rising_overlap_method
from bipviewer.export.plotting.chart import COLOURS
from bipviewer.export.tables.summaries import joined, title_of
from bipviewer.export.tiles.colouring import GridLayout, GridStyle, grid_layout
from bipviewer.export.tiles.grids import draw_grid
from bipviewer.export.writers.files import ANIMATION_SUFFIXES, FilePath, checked_suffix
from bipviewer.export.writers.rendering import (
    FAINT_INK,
    INK,
    blank_figure,
    figure_picture,
    own_settings,
    write_text,
)
from bipviewer.runs.atomic import atomic_write
from bipviewer.runs.recipe import Recipe
from bipviewer.runs.run import Run, replay
from bipviewer.runs.sessions.replaying import agreement
from bipviewer.runs.snapshot import Snapshot

# α rises by this factor, in this many steps of training, whatever the number of frames.
_OVERLAP_RANGE = 300
_RISING_STEPS = 720
_STEPS_AT_ZERO = 300


@dataclass(frozen=True, eq=False)
class Frame:
    """Features at one moment, with a title, a remark and how full the bar below them is."""

    atoms: Atoms
    title: str
    remark: str
    fraction: float
    source: str = ""  # the data that the remark's figures come from


def training_frames(
    snapshot: Snapshot,
    dataset: Dataset,
    count: int,
    progress: Progress = ignore_progress,
    options: ExportOptions | None = None,
) -> list[Frame]:
    """Train the run again, edits included, and keep up to `count` moments from first to last."""
    if snapshot.step == 0:
        raise InputError(f"{snapshot.name} has not taken a step, so there is nothing to animate.")
    wanted, frames = _steps_to_show(snapshot.recipe, snapshot.step, count), []
    for run in replay(snapshot, dataset):
        progress(run.step / snapshot.step, f"Training {run.name} again")
        # Filters of an earlier size would not fit the grid.
        if run.step in wanted and run.learner.components_.shape[1] == snapshot.components.shape[1]:
            title, remark = title_of(run.snapshot(measured=False)), f"step {run.step}"
            frames.append(_frame(run, title, remark, run.step / snapshot.step, options))
    verdict = agreement(snapshot, run.snapshot(measured=False))
    if verdict == "mismatch":
        raise InputError(
            f"The features of {snapshot.name} did not come from its seed, knobs and edits, "
            "so their training cannot be shown."
        )
    if verdict == "other-algorithm":
        return [replace(f, source=joined("By the revised method", f.source)) for f in frames]
    return frames


def overlap_frames(
    snapshot: Snapshot,
    dataset: Dataset,
    count: int,
    highest: float,
    progress: Progress = ignore_progress,
    options: ExportOptions | None = None,
) -> list[Frame]:
    """Relax a copy of the run's features at α = 0, then raise α to `highest` while it trains."""
    method = rising_overlap_method(snapshot)
    knobs = {**snapshot.knobs, "overlap": 0.0}
    if "schedule" in knobs:  # another would lower α again, which the captions would not say
        knobs["schedule"] = "constant"
    dataset = snapshot.input_from(dataset)
    run = Run(
        method, dataset, knobs, seed=snapshot.recipe.seed, initial_components=snapshot.components
    )
    run.train(_STEPS_AT_ZERO, part_of(progress, 0, 0.25), warn=False)
    frames = [_frame(run, "α = 0", "", 0, options)]
    for index, exact in enumerate(np.geomspace(highest, highest / _OVERLAP_RANGE, count - 1)[::-1]):
        overlap = float(f"{exact:.2g}")
        run.edit({"overlap": overlap})
        for _ in range(math.ceil(_RISING_STEPS / (count - 1))):
            progress(0.25 + 0.75 * index / count, "Raising α")
            run.advance()
        frames.append(_frame(run, f"α = {overlap:g}", "", (index + 1) / (count - 1), options))
    return frames


def _frame(
    run: Run, title: str, remark: str, fraction: float, options: ExportOptions | None
) -> Frame:
    options = options or ExportOptions()
    measures, info = run.dataset.measure(run.learner, coded=False, roughly=True), run.dataset.info
    remark = joined(remark, *main_figures(measures, info.space, options.own_codes)[:2])
    return Frame(run.snapshot(measured=False).atoms, title, remark, fraction, info.title)


def _steps_to_show(recipe: Recipe, last: int, count: int) -> set[int]:
    """Choose steps most densely just after the start and after each edit, when most changes."""
    steps = np.arange(last)
    starts = np.array([0, *(edit.step for edit in recipe.edits)])
    since = steps - starts[np.searchsorted(starts, steps, side="right") - 1]
    change = np.cumulative_sum((since + 4.0) ** -0.7, include_initial=True)
    chosen = np.interp(np.linspace(0, change[-1], count), change, np.arange(last + 1))
    return set(np.rint(chosen).astype(int).tolist())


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
    path: FilePath,
    style: GridStyle | None = None,
    scale: int = 4,
    columns: int | None = None,
    rate: int = 15,
    progress: Progress = ignore_progress,
) -> None:
    """Write `rate` frames a second, with a pause at each end. All have the largest one's grid."""
    suffix = checked_suffix(path, ANIMATION_SUFFIXES)
    room = grid_layout(max((frame.atoms for frame in frames), key=len), scale, columns)
    check_animation_size(len(frames), room)
    images = []
    for index, frame in enumerate(frames):
        progress(0.8 * index / len(frames), "Drawing the frames")
        grid = draw_grid(frame.atoms, style, scale, room.columns)
        images.append(_captioned(frame, grid, room))
    # GIF counts time in hundredths of a second.
    durations = [10 * round(100 / rate)] * len(images)
    durations[0], durations[-1] = _FIRST_PAUSE_MS, _LAST_PAUSE_MS
    duration = durations if len(images) > 1 else durations[0]  # Pillow takes no list of one
    xmp = f'<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="{MARK}"/>'.encode()
    options: dict[str, Any] = (
        {"lossless": True, "xmp": xmp} if suffix == ".webp" else {"comment": MARK}
    )
    with atomic_write(path) as file:
        progress(0.8, "Compressing")
        images[0].save(
            file, suffix[1:], append_images=images[1:], duration=duration, loop=0, **options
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


@own_settings()
def _header(frame: Frame, width: int) -> Array:
    figure = blank_figure(width, _HEADER_HEIGHT)
    write_text(figure, _fitted_title(frame.title, width // 9), 8, 23, size=4.1, color=INK)
    write_text(figure, frame.remark, 8, 45, size=3.3, color=INK)
    write_text(figure, _fitted(frame.source, width // 7), 8, 65, size=3, color=FAINT_INK)
    for length, colour in ((1.0, "#E0E0E0"), (frame.fraction, COLOURS[0])):
        figure.add_artist(Rectangle((0, 0.04), length, 0.06, color=colour, linewidth=0))
    return figure_picture(figure)


def _fitted(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"…{text[2 - letters :]}"


def _fitted_title(title: str, letters: int) -> str:
    """Cut the run's name first and then its last knobs, so that α stays."""
    knobs = title.rpartition(" · ")[2]
    return _fitted(title, letters) if len(knobs) < letters - 2 else f"{knobs[: letters - 2]}…"
