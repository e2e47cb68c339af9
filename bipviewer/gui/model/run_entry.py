"""What the window knows of each run, and the driver that fetches it from the trainer's threads."""

import contextlib
import dataclasses
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Qt, QTimer, Signal

from bipviewer import core, runs
from bipviewer.core.analysis.matching import Recovery
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import KnobValue, check_knobs
from bipviewer.core.progress import Progress, ignore_progress
from bipviewer.data.below import Below, LayerSettings
from bipviewer.data.dataset import Dataset
from bipviewer.runs.snapshot import Reading, Snapshot
from bipviewer.runs.timeline import Timeline
from bipviewer.runs.trainer import Failure, Job, Refusal, Trainer

if TYPE_CHECKING:
    from bipviewer.runs.run import Run

SLOW_PACES = (1, 2, 5, 10, 20)  # steps a second
_MOST_READINGS = 2000


@dataclass(eq=False, kw_only=True)
class RunEntry:
    """Views read this. Once it is set up, only the `Workspace` and its driver change it."""

    name: str
    colour: str
    method: str
    knobs: dict[str, KnobValue]  # as the user has set them, which the run follows shortly
    seed: int = 0
    initial_components: Array | None = None
    below: Below | None = None  # in an upper layer: the frozen run that it learns from
    lower: "RunEntry | None" = None  # which that was, while it is on the board
    layer_settings: LayerSettings = field(default_factory=LayerSettings)
    paused: bool = False
    job: Job | None = None  # None while the data is missing
    snapshot: Snapshot | None = None  # the newest
    failure: str = ""
    refusal: str = ""  # why the last edit was not made
    timeline: Timeline = field(default_factory=Timeline)
    rewound: Snapshot | None = None
    order: Array | None = None  # feature indices in grid order; None for their own order
    recovery: Recovery | None = None  # of the data's true features, where those are known
    # Taken after single steps, for the learning curve alone.
    readings: deque[Reading] = field(default_factory=lambda: deque(maxlen=_MOST_READINGS))
    stepped_in: int = 0  # the driver's frame of its last step in slow motion
    numbered_by: Snapshot | None = None  # whose numbers `order` and the picked feature go by

    @property
    def shown(self) -> Snapshot | None:
        """The snapshot that views and exports should use: the newest, unless rewound."""
        return self.rewound or self.snapshot

    @property
    def shown_order(self) -> Array | None:
        """`order`, if it fits the features that are shown."""
        fits = (
            self.order is not None and self.shown and len(self.order) == len(self.shown.components)
        )
        return self.order if fits else None

    @property
    def state(self) -> str:
        """A word or two for the run's card."""
        if self.rewound:
            return "Rewound"
        if self.failure:
            return "Stopped"
        if self.is_waiting:
            return "Waiting"
        if self.job is None:
            return "No data"
        if self.snapshot is None:
            return "Starting"
        if self.paused:
            return "Paused"
        return "Settled" if self.snapshot.status == "settled" else "Training"

    @property
    def is_waiting(self) -> bool:
        """Whether it is an upper layer that starts once its lower run has come to rest."""
        return self.lower is not None and self.below is None

    @property
    def is_behind(self) -> bool:
        """Whether its lower run has moved on from the snapshot that it learns from."""
        if not (self.below and self.lower and (now := self.lower.snapshot)):
            return False
        then = self.below.run
        return then.knobs != now.knobs or not np.array_equal(then.components, now.components)

    def with_every_reading(self, snapshot: Snapshot) -> Snapshot:
        """Return `snapshot`, for a plot, with the readings of single steps in its history."""
        if not self.readings:
            return snapshot
        every = {each.step: each for each in (*self.readings, *snapshot.history)}
        history = tuple(every[step] for step in sorted(every) if step <= snapshot.step)
        return dataclasses.replace(snapshot, history=history)

    def acceptable(self, changes: Mapping[str, KnobValue]) -> dict[str, KnobValue]:
        """Return those of `changes` that the run's method has, and whose value it takes."""
        accepted: dict[str, KnobValue] = {}
        for name, value in changes.items():
            with contextlib.suppress(InputError):
                accepted |= check_knobs(core.LEARNERS[self.method], {name: value})
        return accepted

    def receive(self, news: Snapshot | Failure) -> None:
        """Take in what the run's job has reported."""
        if isinstance(news, Refusal):
            self.refusal = news.message
            return
        if isinstance(news, Failure):
            self.failure = news.message
            return
        if self.snapshot and len(news.recipe.edits) > len(self.snapshot.recipe.edits):
            self.refusal = ""
        self.snapshot = (
            news if news.name == self.name else dataclasses.replace(news, name=self.name)
        )
        self.failure = news.failure
        self.timeline.add(self.snapshot)

    def forget(self) -> None:
        """Drop the job and all that it has reported."""
        if self.job:
            self.job.cancel()
        self.job = self.snapshot = self.rewound = self.order = self.recovery = None
        self.failure, self.refusal, self.timeline = "", "", Timeline()
        self.readings.clear()


_FRAME_MILLISECONDS = 25


class RunDriver(QObject):
    """Starts the entries' jobs, and empties their slots on a timer that stops when they rest."""

    updated = Signal(object)  # the `RunEntry` has had news
    edit_refused = Signal()  # an entry's knobs have gone back to those of its run

    def __init__(self, entries: Sequence[RunEntry], parent: QObject) -> None:
        super().__init__(parent)
        self.slow_motion = False
        self.slow_pace = 10
        self.favourite: RunEntry | None = None  # it gets the cores that are idle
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
        if dataset is not None and not entry.is_waiting:
            paused = entry.paused or self.slow_motion
            prepare = partial(_samples_on, entry.below, dataset)
            entry.job = self._trainer.start(_run_maker(entry, dataset), paused, prepare)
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
        job = self.favourite.job if self.favourite else None
        self._trainer.favourite = job if job and job.busy else None
        if not any(
            entry.job and (entry.job.busy or self._crawls(entry)) for entry in self._entries
        ):
            self._timer.stop()

    def _collect_from(self, entry: RunEntry) -> None:
        if (job := entry.job) is None:
            return
        while job.readings:
            entry.readings.append(job.readings.popleft())
        if news := job.collect():
            entry.receive(news)
            self.updated.emit(entry)
        if isinstance(news, Refusal):  # the run trains on, so there may be no rest to wait for
            self._take_back(entry, news.knobs)
        if job.is_moving:
            return
        if entry.snapshot and entry.knobs != entry.snapshot.knobs:
            self._take_back(entry, entry.snapshot.knobs)
        waited = (self._frame - entry.stepped_in) * _FRAME_MILLISECONDS
        if self._crawls(entry) and waited * self.slow_pace >= 1000:
            entry.stepped_in = self._frame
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
        _samples_on(now.below, dataset),
        now.knobs,
        seed=now.seed,
        name=now.name,
        initial_components=now.initial_components,
    )


def _samples_on(
    below: Below | None, dataset: Dataset, progress: Progress = ignore_progress
) -> Dataset:
    if below is None:
        return dataset
    return below.run.layer_data(dataset, progress, **below.settings.knob_values())
