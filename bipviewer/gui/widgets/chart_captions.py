"""The words on a live chart: its legend, its points' labels, and pointers to what is off it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPen

from bipviewer.core.arrays import Array
from bipviewer.export.plotting.chart import Chart, points_of
from bipviewer.export.plotting.labels import ink_of, place_labels, strokes_in
from bipviewer.gui.widgets.theme import current_theme

_ARROWS = "→↗↑↖←↙↓↘"
_LONGEST_NAME = 22  # in letters of average width


@dataclass(frozen=True)
class Caption:
    """A line of text, after a dot if it has a colour."""

    text: str
    area: QRectF
    colour: str = ""


def lay_out_captions(
    chart: Chart,
    to_pixels: Callable[[Array], Array],
    frame: Array,
    metrics: QFontMetrics,
    legend: bool,
) -> list[Caption]:
    """Return the captions, in pixels from the top left of the axes.

    `to_pixels` takes rows of x and y to pixels from the bottom left, within the size `frame`.
    """
    ink = ink_of((to_pixels(points), joined) for points, joined in strokes_in(chart))
    line = metrics.height()

    def caption(text: str, centre: Array, size: Array, colour: str = "") -> Caption:
        left, bottom = centre - size / 2
        return Caption(text, QRectF(left, frame[1] - bottom - size[1], *size), colour)

    entries = _legend_entries(chart, to_pixels, frame, metrics) if legend else {}
    captions = []
    if entries:
        size = np.array([line + max(map(metrics.horizontalAdvance, entries)) + 4, line])
        marks = ink_of((to_pixels(points), False) for points, _ in strokes_in(chart))
        # To hide a point is worse than to hide a stretch of line.
        centres = _legend_places(len(entries), size, frame, np.vstack([ink, marks.repeat(50, 0)]))
        captions = [
            caption(t, at, size, entries[t]) for t, at in zip(entries, centres, strict=True)
        ]
        sides = size * [(-0.5, 0), (0.5, 0)]
        ink = np.vstack([ink, ink_of((centre + sides, True) for centre in centres)])
    labelled = [series for series in chart.series if len(series.point_labels)]
    texts = [text for series in labelled for text in series.point_labels]
    if texts:
        anchors = np.vstack([to_pixels(points_of(each, chart)) for each in labelled])
        sizes = np.array([(metrics.horizontalAdvance(text) + 2, 0.8 * line) for text in texts])
        places = place_labels(anchors, sizes, ink, frame, gap=0.4 * line)
        captions += [
            caption(text, place, size)
            for text, place, size in zip(texts, places, sizes, strict=True)
            if text and place is not None
        ]
    return captions


def paint_captions(painter: QPainter, captions: list[Caption]) -> None:
    """Draw them in the present theme."""
    theme = current_theme()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip
    for each in captions:
        area = QRectF(each.area)
        if each.colour:
            backing = QColor(theme.card)
            backing.setAlpha(200)
            painter.fillRect(area, backing)
            centre = QPointF(area.left() + area.height() / 2, area.center().y())
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(each.colour))
            painter.drawEllipse(centre, area.height() / 3.4, area.height() / 3.4)
            area.setLeft(area.left() + area.height())
        painter.setPen(QColor(theme.text))
        painter.drawText(area, flags, each.text)


def paint_diagonal(painter: QPainter, ends: Array, height: float) -> None:
    """Draw a dashed line between two points, given in pixels from the bottom left."""
    (left, bottom), (right, top) = ends
    painter.setPen(QPen(QColor(current_theme().muted), 1, Qt.PenStyle.DashLine))
    painter.drawLine(QLineF(left, height - bottom, right, height - top))


def _legend_entries(
    chart: Chart, to_pixels: Callable[[Array], Array], frame: Array, metrics: QFontMetrics
) -> dict[str, str]:
    """Return the colour of each line. One that is wholly off the plot says where it lies."""
    entries = {}
    for name, colour in {each.label: each.colour for each in chart.series if each.label}.items():
        own = [each for each in chart.series if each.label == name and each.kind != "trail"]
        points = np.vstack([np.empty((0, 2)), *(points_of(each, chart) for each in own)])
        points = points[np.isfinite(points).all(axis=1)]
        room = _LONGEST_NAME * metrics.averageCharWidth()
        text = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, room)
        beyond = to_pixels(points) - np.clip(to_pixels(points), 0, frame)
        if len(points) and beyond.any(axis=1).all():
            across, up = np.sign(beyond[-1])
            arrow = _ARROWS[round(np.arctan2(up, across) / (np.pi / 4)) % len(_ARROWS)]
            text += f" {arrow} ({points[-1][0]:,.0f}; {points[-1][1]:.1f})"
        while text in entries:  # elided alike
            text += " "
        entries[text] = colour
    return entries


def _legend_places(count: int, size: Array, frame: Array, ink: Array) -> Array:
    """Return the centres of the legend's lines, in the corner where they hide the least."""
    rows = max(1, min(count, int(frame[1] // size[1])))
    across, down = np.divmod(np.arange(count), rows)
    block = size * (across[-1] + 1, rows)
    within = (np.column_stack([across, rows - 1 - down]) + 0.5) * size
    corners = (frame - block - 4) * np.array([(1, 1), (0, 0), (0, 1), (1, 0)]) + 4
    hidden = [((ink >= at - 6) & (ink <= at + block + 6)).all(axis=1).sum() for at in corners]
    return corners[np.argmin(hidden)] + within
