"""A figure for a paper: its panels, size, font and axes beside a preview."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QDialog, QLineEdit, QWidget

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import knobs_of
from bipviewer.core.progress import Progress
from bipviewer.export.kinds import ExportOptions
from bipviewer.gui.model.tasks import Tasks
from bipviewer.gui.widgets.basics import (
    STRETCH,
    card,
    column,
    dialog_button,
    holder,
    label,
    row,
    say,
    scrolling,
)
from bipviewer.gui.widgets.feature_grid import rgb_image
from bipviewer.gui.widgets.knob_controls import KnobForm
from bipviewer.gui.widgets.theme import fix_width

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Gives the drawing to do on another thread, from the runs as they are now.
Drawer = Callable[[ExportOptions], Callable[[Progress], "Figure"]]

_PREVIEW_PIXELS = 1500  # along the longer side
_MM_AN_INCH = 25.4
_EXAMPLES = {"x_limits": "low:high", "y_limits": "low:high", "overlay": "none"}


class Preview(QWidget):
    """A picture, as large as fits."""

    def __init__(self) -> None:
        super().__init__(accessibleName="Preview")
        self.image = QImage()
        self.setMinimumSize(300, 240)

    def paintEvent(self, event: QPaintEvent) -> None:
        size = self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        area = QRectF(0, 0, size.width(), size.height())
        area.moveCenter(QRectF(self.rect()).center())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(area, self.image)


class FigureDialog(QDialog):
    """Has a box for each of `panels`, and a control for each knob of `names`."""

    chosen = Signal(object)  # the `ExportOptions`

    def __init__(
        self,
        tasks: Tasks,
        drawer: Drawer,
        options: ExportOptions,
        panels: Mapping[str, str],
        names: Sequence[str],
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Export a figure")
        self._drawer, self._base, self.options = drawer, options, options
        self._tasks = tasks
        self.panels = {name: QCheckBox(title) for name, title in panels.items()}
        for name, box in self.panels.items():
            box.setChecked(name in options.panels)
            box.toggled.connect(self.refresh)
        self.form = KnobForm([knobs_of(ExportOptions)[n] for n in names], options.knob_values())
        self.form.changed.connect(self.refresh)
        for name, control in self.form.controls.items():
            if isinstance(control.editor, QLineEdit):
                control.editor.setPlaceholderText(_EXAMPLES.get(name, "automatic"))
        self.preview = Preview()
        self.status, self.remark = label(role="muted"), label(role="muted", wrap=True)
        self.problem = label(role="error", wrap=True)
        # No default button: Enter in a field should only show its effect.
        self.export_button = dialog_button("Export…", self.accept)
        self.accepted.connect(lambda: self.chosen.emit(self.options))
        self.finished.connect(self._stop_drawing)
        self._lay_out()
        self.refresh()

    def refresh(self) -> None:
        """Draw the preview again."""
        changes: dict[str, Any] = self.form.values()
        if self.panels:
            changes["plot"] = ",".join(name for name, box in self.panels.items() if box.isChecked())
        try:
            if changes.get("plot") == "":
                raise InputError("Choose at least one panel.")
            self.options = dataclasses.replace(self._base, **changes)
            draw = self._drawer(self.options)
        except InputError as error:
            self._stop_drawing()
            self._refuse(str(error))
            return
        self.status.setText("Drawing…")
        self._tasks.start(
            lambda progress: _pixels(draw(progress)),
            self._show,
            owner=self,
            failed=self._refuse,
            only_latest=True,
        )

    def change(self, **changes: Any) -> None:
        """Set options that have no control here."""
        self._base = dataclasses.replace(self._base, **changes)
        self.refresh()

    def add_control(self, control: QWidget) -> None:
        """Put a control of the caller's above the form."""
        self._side.insertWidget(self._side.indexOf(self.form), control)

    def accept(self) -> None:
        """Stay open while a control shows that it has refused a typed value."""
        if not self.form.has_refused():
            super().accept()

    def _lay_out(self) -> None:
        heading = [label("Panels", "title")] if self.panels else []
        boxes = column(*heading, *self.panels.values(), spacing=3)
        self._side = column(boxes, self.form, STRETCH, margin=10, spacing=12)
        side = card(column(scrolling(holder(self._side)), margin=1))
        fix_width(side, 290)
        cancel = dialog_button("Cancel", self.reject)
        buttons = row(self.status, STRETCH, cancel, self.export_button)
        shown = column(self.preview, self.problem, self.remark, buttons)
        shown.setStretch(0, 1)
        self.setLayout(row(side, shown, margin=10, spacing=10))
        self.problem.hide()
        self.remark.hide()
        self.resize(QSize(1000, 660).boundedTo(self.screen().availableSize()))

    def _show(self, drawn: tuple[Array, Array]) -> None:
        pixels, (width, height) = drawn
        self.preview.image = rgb_image(pixels)
        self.preview.update()
        self.status.setText(f"{width * _MM_AN_INCH:.0f} × {height * _MM_AN_INCH:.0f} mm")
        self.problem.hide()
        self.export_button.setEnabled(True)

    def _stop_drawing(self) -> None:
        self._tasks.cancel(self)

    def _refuse(self, message: str) -> None:
        say(self.problem, message)
        self.status.clear()
        self.export_button.setEnabled(False)


def _pixels(figure: "Figure") -> tuple[Array, Array]:
    from bipviewer.export.writers.rendering import figure_picture

    inches = figure.get_size_inches()
    return figure_picture(figure, _PREVIEW_PIXELS / inches.max()), inches
