"""Between the window's entries and the trainer's threads."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from bipviewer import runs
from bipviewer.core.knobs import KnobValue
from bipviewer.data.dataset import Dataset
from bipviewer.gui.model.run_entry import RunEntry
from bipviewer.runs.trainer import Refusal, Trainer

if TYPE_CHECKING:
    from bipviewer.runs.run import Run

_FRAME_MILLISECONDS = 25
_FRAMES_PER_SLOW_STEP = 4


class RunDriver(QObject):
    """Starts the entries' jobs, and empties their slots on a timer that stops when they rest."""

    updated = Signal(object)  # the `RunEntry` has had news
    edit_refused = Signal()  # an entry's knobs have gone back to those of its run

    def __init__(self, entries: Sequence[RunEntry], parent: QObject) -> None:
        super().__init__(parent)
        self.slow_motion = False
        self._entries = entries
        self._trainer = Trainer()
        self._frame = 0
        self._timer = QTimer(
            self, interval=_FRAME_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer
        )
        self._timer.timeout.connect(self._collect)

    def launch(self, entry: RunEntry, dataset: Dataset | None) -> None:
        """Give `entry` a new job, which carries on from its snapshot if it has one."""
        if entry.job:
            entry.job.cancel()
        if dataset is not None:
            paused = entry.paused or self.slow_motion
            entry.job = self._trainer.start(_run_maker(entry, dataset), paused)
            self.wake()

    def apply_pause(self, entry: RunEntry) -> None:
        """Hold or release the entry's job. In slow motion the timer asks for each step."""
        if entry.job:
            entry.job.set_paused(entry.paused or self.slow_motion)
            self.wake()

    def wake(self) -> None:
        """Look out for news. Call it after any command to a job."""
        if not self._timer.isActive():
            self._timer.start()

    def close(self) -> None:
        """Stop every job, and wait for the threads."""
        self._timer.stop()
        self._trainer.close()

    def _collect(self) -> None:
        self._frame += 1
        for entry in list(self._entries):
            self._collect_from(entry)
        if not any(
            entry.job and (entry.job.busy or self._crawls(entry)) for entry in self._entries
        ):
            self._timer.stop()

    def _collect_from(self, entry: RunEntry) -> None:
        if (job := entry.job) is None:
            return
        if news := job.collect():
            entry.receive(news)
            self.updated.emit(entry)
        if isinstance(news, Refusal):  # the run trains on, so there may be no rest to wait for
            self._take_back(entry, news.knobs)
        if job.busy:
            return
        if entry.snapshot and entry.knobs != entry.snapshot.knobs:
            self._take_back(entry, entry.snapshot.knobs)
        if self._crawls(entry) and self._frame % _FRAMES_PER_SLOW_STEP == 0:
            job.step()

    def _take_back(self, entry: RunEntry, knobs: Mapping[str, KnobValue]) -> None:
        entry.knobs = {**entry.knobs, **knobs}
        self.edit_refused.emit()

    def _crawls(self, entry: RunEntry) -> bool:
        return self.slow_motion and entry.state == "Training"


def _run_maker(entry: RunEntry, dataset: Dataset) -> Callable[[], "Run"]:
    """Return what builds the entry's run on a trainer thread, from the entry as it is now."""
    if snapshot := entry.snapshot:
        return lambda: runs.Run.resume(snapshot, dataset)
    now = dataclasses.replace(entry, knobs=dict(entry.knobs))
    return lambda: runs.Run(
        now.method,
        dataset,
        now.knobs,
        seed=now.seed,
        name=now.name,
        initial_components=now.initial_components,
    )
