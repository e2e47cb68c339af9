"""An experiment's verdicts, each with the rules and the numbers that decided it."""

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFrame, QTextBrowser

if TYPE_CHECKING:
    from bipviewer.experiments.report import Verdict


class VerdictList(QTextBrowser):
    """Text that can be selected and copied. What it is given stays plain text."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Verdicts")
        self.setPlaceholderText("The verdicts appear here.")
        self.setFrameShape(QFrame.Shape.NoFrame)

    def show_verdicts(self, verdicts: "Sequence[Verdict]", remarks: Sequence[str]) -> None:
        """Show `remarks`, and then a row for each verdict."""
        paragraphs = "".join(f"<p><i>{html.escape(remark)}</i></p>" for remark in remarks)
        self.setHtml(f"{paragraphs}<table cellpadding=4>{''.join(map(_rows, verdicts))}</table>")


def _rows(verdict: "Verdict") -> str:
    outcome, claim = verdict.outcome.capitalize(), html.escape(verdict.claim)
    checks = "".join(
        f"<tr><td align=right>{'✓' if check.passed else '✗'}</td>"
        f"<td>{html.escape(check.rule)}: <i>{html.escape(check.evidence)}</i></td></tr>"
        for check in verdict.checks
    )
    return f"<tr><td><nobr><b>{outcome}</b></nobr></td><td><b>{claim}</b></td></tr>{checks}"
