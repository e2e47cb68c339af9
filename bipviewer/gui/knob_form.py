"""The controls for a set of knobs, with the advanced ones folded away."""

from collections.abc import Iterable, Mapping
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from bipviewer.core.knobs import Knob, KnobValue
from bipviewer.gui.knob_control import KnobControl
from bipviewer.gui.widgets import column, holder, named, text_button


class KnobForm(QWidget):
    """For example `KnobForm(knobs_of(DataSettings).values(), settings.knob_values())`."""

    changed = Signal(str, object)

    def __init__(
        self,
        knobs: Iterable[Knob],
        values: Mapping[str, KnobValue] | None = None,
        parent: QWidget | None = None,
    ) -> None:
        super().__init__(parent)
        self.controls = {
            knob.name: KnobControl(knob, (values or {}).get(knob.name, knob.default))
            for knob in knobs
            if knob.shown
        }
        for control in self.controls.values():
            control.changed.connect(self.changed)
        basic = [control for control in self.controls.values() if not control.knob.advanced]
        advanced = [control for control in self.controls.values() if control.knob.advanced]
        self.advanced_toggle = named(text_button("▸ Advanced", checkable=True), "Advanced")
        self.advanced_toggle.toggled.connect(self._unfold)
        self._advanced = holder(column(*advanced, spacing=10))
        layout = column(*basic, self.advanced_toggle, self._advanced, spacing=10)
        layout.setAlignment(self.advanced_toggle, Qt.AlignmentFlag.AlignLeft)
        self.setLayout(layout)
        self._advanced.hide()
        self.advanced_toggle.setVisible(bool(advanced))

    def values(self) -> dict[str, Any]:
        """Return the value of each control."""
        return {name: control.value for name, control in self.controls.items()}

    def set_values(self, values: Mapping[str, KnobValue]) -> None:
        """Show `values` without emitting `changed`."""
        for name in values.keys() & self.controls.keys():
            self.controls[name].set_value(values[name])

    def _unfold(self, unfolded: bool) -> None:
        self.advanced_toggle.setText("▾ Advanced" if unfolded else "▸ Advanced")
        self._advanced.setVisible(unfolded)
