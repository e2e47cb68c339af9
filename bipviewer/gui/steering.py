"""Commands to the runs' training: knobs, pauses, single steps, resets and rewinding."""

import dataclasses
from typing import TYPE_CHECKING

from bipviewer.core.knobs import KnobValue
from bipviewer.gui.run_driver import RunDriver
from bipviewer.gui.run_entry import RunEntry

if TYPE_CHECKING:
    from bipviewer.gui.workspace import Workspace


class Steering:
    """Reached as `workspace.steering`. Views hear of its changes through the workspace."""

    def __init__(self, workspace: "Workspace", driver: RunDriver) -> None:
        self._workspace, self._driver = workspace, driver

    def set_knob(self, entry: RunEntry, name: str, value: KnobValue) -> None:
        """Move a knob of `entry` and, if it is linked, of every run that has it."""
        workspace = self._workspace
        if not self._has_data():
            workspace.knobs_changed.emit()
            return
        for each in workspace.runs if name in workspace.linked else [entry]:
            changes = each.acceptable({name: value})
            if changes and each.job and each.knobs[name] != value:
                each.knobs |= changes
                each.rewound = None
                each.job.edit(changes)
                if each.snapshot is None and each.failure:
                    self.start_afresh(each)
        self._driver.wake()
        workspace.knobs_changed.emit()
        workspace.modified.emit()

    def set_linked(self, name: str, linked: bool) -> None:
        """Link a knob across runs, at the selected run's value, or unlink it."""
        names = self._workspace.linked
        (names.add if linked else names.discard)(name)
        if entry := self._workspace.selected:
            self.set_knob(entry, name, entry.knobs[name])

    def set_paused(self, entry: RunEntry, paused: bool) -> None:
        """Pause a run, or let it go on."""
        stopping, entry.paused = paused and not entry.paused, paused
        if not paused:
            entry.rewound = None
        if stopping and entry.snapshot and entry.job and entry.job.busy:
            # Going back to the snapshot on screen stops it at once, however long a step takes.
            self._driver.launch(entry, self._workspace.dataset)
            entry.job.edit(dict(entry.knobs))
        self._driver.apply_pause(entry)
        self._workspace.run_updated.emit(entry)

    def toggle_pause(self, entry: RunEntry) -> None:
        """Pause a run that is going, or resume one that is paused."""
        self.set_paused(entry, not entry.paused)

    def step(self, entry: RunEntry) -> None:
        """Pause a run, and take one step."""
        entry.rewound = None
        self.set_paused(entry, True)
        if entry.job:
            entry.job.step()

    def set_slow_motion(self, slow: bool) -> None:
        """Take about ten steps a second, so that an audience can follow, or run at full speed."""
        self._driver.slow_motion = slow
        for entry in self._workspace.runs:
            self._driver.apply_pause(entry)

    def rewind(self, entry: RunEntry, step: int | None) -> None:
        """Show a run as it was near `step`, or with None as it is now."""
        frame = entry.timeline.at(step) if step is not None and entry.snapshot else None
        if frame is None or frame is entry.snapshot:
            entry.rewound = None
        else:
            entry.rewound = dataclasses.replace(frame, name=entry.name)
        self._workspace.run_updated.emit(entry)

    def reset(self, entry: RunEntry, seed: int | None = None) -> None:
        """Start a run again with its present knobs, in a way that can be undone."""
        if self._has_data():
            self._workspace.discarding.emit()
            entry.seed = entry.seed if seed is None else seed
            self.start_afresh(entry)
            self._workspace.runs_changed.emit()

    def start_afresh(self, entry: RunEntry) -> None:
        """Drop all that a run has learned and start it again, without telling the views."""
        entry.forget()
        self._driver.launch(entry, self._workspace.dataset)

    def _has_data(self) -> bool:
        workspace = self._workspace
        if workspace.dataset is None:
            workspace.complain(
                "These runs cannot train without their data. See File → Locate data."
            )
        return workspace.dataset is not None
