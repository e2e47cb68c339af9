"""The comparison with its headings, and the line below that tells how the work is going."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from bipviewer.gui.views.restoration.comparison import ZOOM_STEP, Comparison
from bipviewer.gui.views.restoration.work import Side
from bipviewer.gui.widgets.basics import ElidedLabel, ProgressBar, card, column, label, row
from bipviewer.gui.widgets.feature_grid import rgb_image


class Heading(QWidget):
    """What one side is and, large enough for the back row, how good it is."""

    def __init__(self, alignment: Qt.AlignmentFlag) -> None:
        super().__init__()
        self.title, self.figures = ElidedLabel(" ", "muted"), ElidedLabel(" ")
        self.title.setStyleSheet("font-size: 15px")
        self.figures.setStyleSheet("font-size: 19px; font-weight: 600")
        for each in (self.title, self.figures):
            each.setAlignment(alignment)
        self.setLayout(column(self.title, self.figures, spacing=0))

    def describe(self, side: Side | None) -> None:
        """Show a side's words, or none."""
        self.title.setText(side.title if side else " ")
        self.figures.setText((side and side.figures) or " ")


class Stage(QFrame):
    """Shows the two sides, progress and problems."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setProperty("role", "card")
        self.comparison = Comparison()
        self.left = Heading(Qt.AlignmentFlag.AlignLeft)
        self.right = Heading(Qt.AlignmentFlag.AlignRight)
        self.problem = label(wrap=True)
        self._problem_card = card(row(self.problem, margin=10), "problem")
        self.status = ElidedLabel(role="muted")
        self._bar = ProgressBar(140)
        self.cancel_button, self.again_button = QPushButton("Cancel"), QPushButton("Run again")
        footer = row(self.status, self._bar, self.cancel_button, self.again_button)
        footer.setStretch(0, 1)
        footer.addSpacing(10)
        zooms = ("−", "Zoom out", 1 / ZOOM_STEP), ("+", "Zoom in", ZOOM_STEP), ("Fit", "Fit", 0)
        for text, name, factor in zooms:
            button = QPushButton(text)
            button.setAccessibleName(name)
            button.setToolTip(name)
            button.clicked.connect(lambda _=False, by=factor: self.comparison.zoom_by(by))
            footer.addWidget(button)
        headings = row(self.left, self.right)
        layout = column(headings, self.comparison, self._problem_card, footer, margin=12, spacing=8)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.show_idle()

    def show_before(self, side: Side) -> None:
        """Show the starting picture over the whole frame."""
        self.comparison.show_before(rgb_image(side.rgb))
        self.left.describe(side)
        self.right.describe(None)

    def show_after(self, side: Side) -> None:
        """Show the result right of the divider."""
        self.comparison.show_after(rgb_image(side.rgb))
        self.right.describe(side)

    def show_progress(self, fraction: float, activity: str) -> None:
        """Show that work is under way, and offer to cancel it."""
        self._bar.set_fraction(fraction)
        self._show_state(True, f"{activity}…" if activity else "Starting…", "")

    def show_idle(self, status: str = "", problem: str = "") -> None:
        """Show how the work ended."""
        self._show_state(False, status, problem)

    def _show_state(self, busy: bool, status: str, problem: str) -> None:
        self.status.setText(status)
        self.problem.setText(problem)
        self._problem_card.setVisible(bool(problem))
        self._bar.setVisible(busy)
        self.cancel_button.setVisible(busy)
        self.again_button.setVisible(not busy)
