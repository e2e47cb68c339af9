"""The few choices that an export has, asked before the file's name."""

import dataclasses
from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QWidget

from bipviewer.core.knobs import knobs_of
from bipviewer.export.exported_runs import ExportedRuns
from bipviewer.export.kinds import ExportOptions, Kind
from bipviewer.export.tiles.colouring import grid_layout
from bipviewer.gui.widgets.basics import STRETCH, ElidedLabel, column, label
from bipviewer.gui.widgets.knob_controls import KnobForm


class OptionsDialog(QDialog):
    """Has a control for each of `names`, and tells how large a picture they give."""

    chosen = Signal(object)  # the `ExportOptions`

    def __init__(
        self,
        kind: Kind,
        exported: ExportedRuns,
        options: ExportOptions,
        names: Sequence[str],
        parent: QWidget | None = None,
    ) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(f"Export: {kind.title}")
        self._kind, self._run, self._options = kind, exported.run, options
        self.form = KnobForm([knobs_of(ExportOptions)[n] for n in names], options.knob_values())
        self.form.changed.connect(self._take_change)
        self.outcome = label(role="muted")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Export…", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(self._announce)
        what = f"{self._run.name}, step {self._run.step:,}"
        heading = column(
            ElidedLabel(kind.title if kind.many_runs else what, "title"),
            label(f"{kind.summary}.", "muted", wrap=True),
            spacing=2,
        )
        self.setLayout(
            column(heading, self.form, self.outcome, STRETCH, buttons, margin=16, spacing=12)
        )
        self.setMinimumWidth(400)
        self.outcome.setVisible("scale" in names)
        self._show_outcome()

    def accept(self) -> None:
        """Stay open while a control shows that it has refused a typed value."""
        if not self.form.has_refused():
            super().accept()

    def _take_change(self) -> None:
        self._options = dataclasses.replace(self._options, **self.form.values())
        self._show_outcome()

    def _announce(self) -> None:
        self.chosen.emit(self._options)

    def _show_outcome(self) -> None:
        atoms, scale = self._run.atoms, self._options.scale
        if not atoms.space.allows("tiles"):
            return
        if self._kind.name == "features":
            height, width = atoms.space.tile_sides
            text = f"{len(atoms)} pictures of {width * scale} × {height * scale} pixels"
        else:
            grid = grid_layout(atoms, scale, self._options.columns)
            text = f"A grid of {grid.columns} × {grid.rows}, in {grid.width} × {grid.height} pixels"
        self.outcome.setText(text)
