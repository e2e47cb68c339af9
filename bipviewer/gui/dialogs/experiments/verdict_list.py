"""An experiment's verdicts, with the rules and numbers that decided them, and its figures."""

import html
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QFrame, QTextBrowser

if TYPE_CHECKING:
    from bipviewer.experiments.harness.results import Verdict

_MARGIN = 24  # for the scroll bar that the figures bring


class VerdictList(QTextBrowser):
    """Text that can be selected and copied. What it is given stays plain text."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Verdicts")
        self.setPlaceholderText("The verdicts and figures appear here.")
        self.setFrameShape(QFrame.Shape.NoFrame)

    def show_verdicts(self, verdicts: "Sequence[Verdict]", remarks: Sequence[str]) -> None:
        """Show `remarks`, and then a row for each verdict."""
        paragraphs = "".join(f"<p><i>{html.escape(remark)}</i></p>" for remark in remarks)
        self.setHtml(f"{paragraphs}<table cellpadding=4>{''.join(map(_rows, verdicts))}</table>")

    def add_figures(self, pictures: Sequence[tuple[str, Path]]) -> None:
        """Add the pictures of an experiment's page, with their captions."""
        density, cursor = self.devicePixelRatioF(), QTextCursor(self.document())
        room = int(density * (self.viewport().width() - _MARGIN))
        cursor.movePosition(cursor.MoveOperation.End)
        for caption, path in pictures:
            image = QImage(path)
            if image.width() > room:  # the document's own scaling would drop thin lines
                image = image.scaledToWidth(room, Qt.TransformationMode.SmoothTransformation)
            image.setDevicePixelRatio(density)
            cursor.insertText(f"\n{caption}\n", QTextCharFormat())
            cursor.insertImage(image)
            cursor.insertBlock()
        self.moveCursor(cursor.MoveOperation.Start)


def _rows(verdict: "Verdict") -> str:
    outcome, claim = verdict.outcome.capitalize(), html.escape(verdict.claim)
    checks = "".join(
        f"<tr><td align=right>{'✓' if check.passed else '✗'}</td>"
        f"<td>{html.escape(check.rule)}: <i>{html.escape(check.evidence)}</i></td></tr>"
        for check in verdict.checks
    )
    return f"<tr><td><nobr><b>{outcome}</b></nobr></td><td><b>{claim}</b></td></tr>{checks}"
