"""What every matplotlib figure here shares: plain text, and the way into a file or an array."""

import functools
import io
import threading
from typing import IO, Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from PIL import Image

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.data.formats.own_figures import MARK
from bipviewer.export.writers.files import PICTURE_SUFFIXES, FilePath, checked_suffix
from bipviewer.runs.atomic import atomic_write

MAX_PIXELS = 80_000_000
PRINT_DOTS_PER_INCH = 300
INK = "#1A1A1A"
FAINT_INK = "#595959"

# matplotlib's own font comes first. The others have the scripts that it lacks.
_FAMILIES = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Droid Sans Fallback",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
)
# Journals refuse Type 3 fonts. With a fixed salt and no date, one figure gives one file.
_SETTINGS: Any = {"pdf.fonttype": 42, "svg.hashsalt": "bipviewer", "savefig.bbox": "standard"}
_METADATA: Any = {"png": {"Software": MARK}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
# matplotlib's settings are global, so one thread borrows them at a time.
_LOCK = threading.Lock()


@functools.cache
def plain_text() -> dict[str, Any]:
    """Return the properties with which matplotlib shows any text as it was typed."""
    installed = set(fontManager.get_font_names())
    families = [family for family in _FAMILIES if family in installed]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def check_size(n_pixels: int) -> None:
    """Refuse a picture that most programs would not open."""
    if n_pixels > MAX_PIXELS:
        raise InputError(
            f"That picture would have {n_pixels / 1e6:,.0f} million pixels, and the limit is "
            f"{MAX_PIXELS / 1e6:.0f} million. Lower the scale."
        )


def blank_figure(width: int, height: int) -> Figure:
    """Return a figure of exactly this many pixels, to be laid out by hand."""
    check_size(width * height)
    # A hair more, as matplotlib rounds down on its way back from inches to pixels.
    wide, high = ((side + 1e-6) / PRINT_DOTS_PER_INCH for side in (width, height))
    figure = Figure((wide, high), PRINT_DOTS_PER_INCH)
    figure.set_layout_engine("none")  # whatever the user's matplotlibrc says
    return figure


def write_text(figure: Figure, text: str, x: int, y: int, **look: Any) -> None:
    """Put plain text on a figure, at pixels counted from the top left corner."""
    figure.text(x / figure.bbox.width, 1 - y / figure.bbox.height, text, **look | plain_text())


def save_figure(figure: Figure, path: FilePath) -> None:
    """Write a figure atomically, as PNG, SVG or PDF by the suffix of `path`."""
    kind = checked_suffix(path, PICTURE_SUFFIXES).removeprefix(".")
    with atomic_write(path) as file:
        _render(figure, file, kind)


def figure_picture(figure: Figure) -> Array:
    """Return a figure as 8-bit RGB, H×W×3."""
    buffer = io.BytesIO()
    _render(figure, buffer, "png")
    return np.asarray(Image.open(buffer).convert("RGB"))


def _render(figure: Figure, file: IO[bytes], kind: str) -> None:
    with _LOCK, matplotlib.rc_context(_SETTINGS):
        figure.savefig(file, format=kind, dpi="figure", facecolor="white", metadata=_METADATA[kind])
