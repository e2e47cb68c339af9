"""The slider that scrubs through the selected run's earlier features."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QWidget

from bipviewer.gui.model.run_entry import RunEntry
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import LiveText, label, row, tooltip
from bipviewer.gui.widgets.knob_controls import Slider

_POSITIONS = 400


class TimelineBar(QWidget):
    """Its right-hand end shows the run live. Early steps, where most happens, get most room."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.slider = Slider(accessibleName="Rewind", maximum=_POSITIONS, singleStep=8, pageStep=40)
        self.slider.setToolTip(
            tooltip(
                "Look at the selected run's earlier features. Duplicate it to train on from there."
            )
        )
        self.slider.valueChanged.connect(self._rewind)
        self._step = LiveText("muted")
        self._step.setFixedWidth(self.fontMetrics().horizontalAdvance("step 00,000 of 00,000"))
        self.setLayout(row(label("Rewind", "muted"), self.slider, self._step, spacing=10))
        workspace.run_updated.connect(self._follow)
        workspace.selection_changed.connect(self._show_selected)
        workspace.runs_changed.connect(self._show_selected)
        self._show_selected()

    def _rewind(self, position: int) -> None:
        if (entry := self._workspace.selected) and entry.snapshot:
            first, last = entry.timeline.frames[0].step, entry.snapshot.step
            step = first + round((last - first) * (position / _POSITIONS) ** 2)
            self._workspace.steering.rewind(entry, step if position < _POSITIONS else None)

    def _follow(self, entry: RunEntry) -> None:
        if entry is self._workspace.selected:
            self._show_selected()

    def _show_selected(self) -> None:
        entry = self._workspace.selected
        newest, rewound = (entry.snapshot, entry.rewound) if entry else (None, None)
        text, position = f"step {newest.step:,}" if newest else "", _POSITIONS
        if entry and newest and rewound:
            first = entry.timeline.frames[0].step
            text = f"step {rewound.step:,} of {newest.step:,}"
            position = round(
                _POSITIONS * ((rewound.step - first) / max(newest.step - first, 1)) ** 0.5
            )
        self._step.set_text(text)
        self.slider.setEnabled(entry is not None)
        if not (self.slider.isSliderDown() or (rewound and self.slider.hasFocus())):
            with QSignalBlocker(self.slider):
                self.slider.setValue(position)
