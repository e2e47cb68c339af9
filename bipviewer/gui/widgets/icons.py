"""The window's icons: strokes in one grey that shows on both themes."""

from importlib.resources import files

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

_GREY = "#77818f"
_PATHS = {
    "play": "M8 5 19 12 8 19Z",
    "pause": "M8.5 5V19M15.5 5V19",
    "step": "M6 5 15 12 6 19ZM19 5V19",
    "reset": "M5 9.5A7.5 7.5 0 1 1 5.2 15M4.5 4.5V9.5H9.5",
    "close": "M7 7 17 17M17 7 7 17",
    "more": "M5 12h.5M12 12h.5M19 12h.5",
    "link": "M10 7.5H7.5a4.5 4.5 0 0 0 0 9H10M14 7.5h2.5a4.5 4.5 0 0 1 0 9H14M8.5 12h7",
    "inspector": "M4 5H20V19H4ZM14.5 5V19",
}


def icon(name: str) -> QIcon:
    """Return one of the stroke icons."""
    return _rendered(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">'
        f'<path d="{_PATHS[name]}" fill="none" stroke="{_GREY}" stroke-width="2.4" '
        'stroke-linecap="round" stroke-linejoin="round"/></svg>'
    )


def dot_icon(colour: str) -> QIcon:
    """Return a disc in a run's colour."""
    return _rendered(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">'
        f'<circle cx="12" cy="12" r="8" fill="{colour}"/></svg>'
    )


def application_icon() -> QIcon:
    """Return bipviewer's own icon."""
    return _rendered(files(__package__).joinpath("icon.svg").read_text("utf-8"), 256)


def _rendered(svg: str, size: int = 64) -> QIcon:
    pixmap = QPixmap(size, size)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(svg.encode()).render(painter)
    drawn = QIcon(pixmap)
    drawn.addPixmap(pixmap, QIcon.Mode.Selected)  # or a selected row would tint its run's colour
    return drawn
