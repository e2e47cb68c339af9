"""The window's model: one data set and up to eight runs. Views talk to this, not to each other."""

import dataclasses
import math
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Signal

from bipviewer import core
from bipviewer.core.analysis.matching import Recovery
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import KnobValue, check_knobs, knobs_of
from bipviewer.core.method_info import DEFAULT_METHOD
from bipviewer.core.progress import Progress
from bipviewer.data.below import Below, LayerSettings
from bipviewer.data.dataset import DataInfo, Dataset
from bipviewer.export.plotting.chart import COLOURS, free_colour
from bipviewer.gui.model.feature_identity import GONE, follow_features, follow_order
from bipviewer.gui.model.preferences import ViewOptions
from bipviewer.gui.model.run_entry import RunDriver, RunEntry
from bipviewer.gui.model.tasks import Task, Tasks
from bipviewer.gui.model.tracer import Tracer
from bipviewer.runs.presets import layer_knobs
from bipviewer.runs.replacing import Input
from bipviewer.runs.snapshot import Snapshot, differing_knobs
from bipviewer.runs.sweeps.curves import TradeOff, plan_curves
from bipviewer.runs.timeline import Timeline

MAX_RUNS = len(COLOURS)


class Workspace(QObject):
    """Holds what is open and selected, and tells the views of changes. `steering` trains it."""

    dataset_changed = Signal()
    runs_changed = Signal()  # added, removed, renamed or started afresh
    run_updated = Signal(object)  # the `RunEntry` has a new snapshot or state; up to 40 a second
    knobs_changed = Signal()
    methods_changed = Signal()  # a plugin was loaded
    selection_changed = Signal()
    feature_picked = Signal()  # see `picked_feature`
    view_changed = Signal()  # see `view`
    order_changed = Signal(object)  # of the `RunEntry`'s grid
    rename_requested = Signal(object)
    modified = Signal()  # by the user, in a way that a saved session would hold
    discarding = Signal()  # features are about to be dropped
    notified = Signal(str)
    complained = Signal(str)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.dataset: Dataset | None = None
        self.runs: list[RunEntry] = []
        self.selected: RunEntry | None = None
        self.picked_feature: int | None = None  # of the selected run; past its last, it is gone
        self.linked: set[str] = set()
        self.dictionaries: set[Path] = set()  # the files that runs were started from
        self.view = ViewOptions()
        self.tasks = Tasks(self, self._inputs)
        self.tasks.failed.connect(self.complained)
        self._loading: Task | None = None
        self._driver = RunDriver(self.runs, self)
        self._driver.updated.connect(self.run_updated)
        self._driver.edit_refused.connect(self.knobs_changed)
        self.steering = Steering(self, self._driver)
        self.layers = Layers(self)
        self.runs_changed.connect(self.modified)
        # Before any view connects, so that none sees new features under old numbers.
        for signal in (self.run_updated, self.runs_changed, self.knobs_changed):
            signal.connect(self._renumber)
        self.tracer = Tracer(self._curves_and_data, self._is_busy, self)
        for signal in (
            self.run_updated,
            self.runs_changed,
            self.selection_changed,
            self.view_changed,
        ):
            signal.connect(self.tracer.reconsider)

    @property
    def loading(self) -> Task | None:
        """The task from `start_loading`, while it is under way."""
        task = self._loading
        return task if task and task.running and not task.cancelled else None

    def notify(self, message: str) -> None:
        """Confirm something in the status bar."""
        self.notified.emit(message)

    def complain(self, message: str) -> None:
        """Show a problem above the views until it is dismissed."""
        self.complained.emit(message)

    def start_loading(
        self,
        work: Callable[[Progress], Any],
        done: Callable[[Any], object],
        title: str,
        failed: Callable[[str], object] | None = None,
    ) -> None:
        """Start a task that ends in other data or runs. Any later change of data cancels it."""
        self._stop_loading()
        self._loading = self.tasks.start(work, done, title=title, failed=failed)

    def set_dataset(self, dataset: Dataset | None) -> None:
        """Switch to `dataset`. Runs start afresh, unless it is the data that they were missing."""
        shown = self.shown_runs()
        if (
            dataset
            and not self.dataset
            and shown
            and dataset.form_matching(shown[0][1].lowest.data)
        ):
            self.resume_on(dataset)
            return
        self.discarding.emit()
        self._stop_loading()
        self.dataset, self.picked_feature = dataset, None
        while orphan := next((each for each in self.runs if each.below and not each.lower), None):
            self.remove(orphan)  # what it lies on cannot learn the new data
        for entry in self.runs:
            entry.below, given = None, entry.initial_components
            entry.knobs["data_scale"] = 0.0  # any other was that of the old data
            if dataset and given is not None and given.shape[1] != dataset.train.shape[1]:
                entry.initial_components = None
            self.steering.start_afresh(entry)
        self.dataset_changed.emit()
        self.runs_changed.emit()

    def resume_on(self, dataset: Dataset) -> None:
        """Give runs that were opened without their data that data, and keep their features."""
        self._stop_loading()
        self.dataset = dataset
        for entry in self.runs:
            self._driver.launch(entry, dataset)
        self.dataset_changed.emit()
        self.runs_changed.emit()  # saving again would record where the data now is

    def add_run(
        self,
        method: str,
        knobs: Mapping[str, KnobValue] | None = None,
        *,
        name: str = "",
        seed: int | None = None,
        initial_components: Array | None = None,
        paused: bool = False,
        snapshot: Snapshot | None = None,
        colour: str = "",
        below: Below | None = None,
        lower: RunEntry | None = None,
    ) -> RunEntry | None:
        """Add and select a run, new or carried on from `snapshot`. If full, complain instead."""
        if len(self.runs) == MAX_RUNS:
            self.complain(f"There is room for {MAX_RUNS} runs. Remove one to add another.")
            return None
        cls = core.LEARNERS[method]
        entry = RunEntry(
            name=self._free_name(name or cls.title),
            colour=colour or free_colour(method, [entry.colour for entry in self.runs]),
            method=method,
            knobs={name: knob.default for name, knob in knobs_of(cls).items()},
            seed=(self.selected.seed if self.selected else 0) if seed is None else seed,
            initial_components=initial_components,
            paused=paused,
            below=below,
            lower=lower,
        )
        if below:
            entry.layer_settings = below.settings
        for other in self.runs:
            linked = self.linked & other.knobs.keys()
            entry.knobs |= entry.acceptable({name: other.knobs[name] for name in linked})
        entry.knobs |= check_knobs(cls, knobs or {})
        if snapshot:
            entry.receive(snapshot)
        self.runs.append(entry)
        self._driver.launch(entry, self.dataset)
        self.runs_changed.emit()
        self.select(entry)
        return entry

    def add_snapshot(
        self, snapshot: Snapshot, paused: bool = False, colour: str = ""
    ) -> RunEntry | None:
        """Add a run that carries on from `snapshot`, which must be of the present data."""
        return self.add_run(
            snapshot.method,
            snapshot.knobs,
            name=snapshot.name,
            seed=snapshot.recipe.seed,
            initial_components=snapshot.recipe.initial_components,
            paused=paused,
            snapshot=snapshot,
            colour=colour,
            below=(below := snapshot.data.below),
            lower=below and next((each for each in self.runs if each.name == below.run.name), None),
        )

    def take_up_methods(self, methods: Collection[str]) -> bool:
        """Hand the runs of newly loaded methods to their code. Return whether there are any."""
        entries = [entry for entry in self.runs if entry.method in methods]
        for entry in entries:
            declared = knobs_of(core.LEARNERS[entry.method])
            knobs = {name: knob.default for name, knob in declared.items()}
            entry.knobs, entry.failure = knobs | entry.acceptable(entry.knobs), ""
            if entry.snapshot:
                recipe = dataclasses.replace(
                    entry.snapshot.recipe,
                    knobs=knobs | entry.acceptable(entry.snapshot.recipe.knobs),
                )
                entry.timeline, entry.rewound = Timeline(), None
                entry.receive(
                    dataclasses.replace(entry.snapshot, knobs=dict(entry.knobs), recipe=recipe)
                )
            self._driver.launch(entry, self.dataset)
        self.methods_changed.emit()
        return bool(entries)

    def remove(self, entry: RunEntry) -> None:
        """Drop a run."""
        self.discarding.emit()
        index = self.runs.index(entry)
        self.runs.pop(index).forget()
        for upper in [each for each in self.runs if each.lower is entry]:
            upper.lower = None
            if upper.below is None:
                self.remove(upper)
        if self.selected is entry:
            self.select(self.runs[min(index, len(self.runs) - 1)] if self.runs else None)
        self.runs_changed.emit()

    def clear(self) -> None:
        """Drop every run and link."""
        self.discarding.emit()
        self._stop_loading()
        self.linked.clear()
        self.dictionaries.clear()
        while self.runs:
            self.remove(self.runs[-1])

    def rename(self, entry: RunEntry, name: str) -> None:
        """Give a run another name, with a number after it if it is taken."""
        if (name := " ".join(name.split())) and name != entry.name:
            entry.name = self._free_name(name, entry)
            entry.rewound = None
            if entry.snapshot:
                entry.receive(entry.snapshot)
            self.runs_changed.emit()

    def select(self, entry: RunEntry | None) -> None:
        """Make `entry` the run whose knobs and details are shown."""
        if entry is not self.selected:
            self.selected, self.picked_feature = entry, None
            self._driver.favourite = entry
            self.selection_changed.emit()

    def pick_feature(self, entry: RunEntry, index: int, seen_in: Snapshot | None = None) -> None:
        """Select a run, and one of its features. A view that lags says what it was `seen_in`."""
        self.select(entry)
        self.picked_feature = index
        if seen_in:
            self._follow_picked(seen_in, entry.shown)
        self.feature_picked.emit()

    def unpick_feature(self) -> None:
        """Leave no feature marked."""
        self.picked_feature = None
        self.selection_changed.emit()

    def set_view(self, **changes: Any) -> None:
        """Change fields of `view`."""
        self.view = dataclasses.replace(self.view, **changes)
        self.view_changed.emit()

    def set_order(self, entry: RunEntry, order: Array | None) -> None:
        """Lay a run's grid out in `order`."""
        entry.order = order
        self.order_changed.emit(entry)

    def set_recovery(self, entry: RunEntry, recovery: Recovery | None) -> None:
        """Note how many of the data's true features a run has found."""
        if recovery != entry.recovery:
            entry.recovery = recovery
            self.run_updated.emit(entry)

    def shown_runs(self) -> list[tuple[RunEntry, Snapshot]]:
        """Return each run that has something to show, with that snapshot."""
        return [(entry, entry.shown) for entry in self.runs if entry.shown]

    def dataset_of(self, entry: RunEntry) -> Dataset | None:
        """Return the form of the data that a run learns from, if it is there."""
        if not (entry.shown and self.dataset) or entry.shown.lacks_plugin:
            return None
        return self.dataset.form_matching(entry.shown.data)

    def main_input(self) -> DataInfo | None:
        """Return the input of the runs whose errors are ranked together.

        That is the data in its usual form if a run learns from it, or else the first run's.
        """
        inputs = [run.data for _, run in self.shown_runs()]
        usual = [each for each in inputs if self.dataset and each.matches(self.dataset.info)]
        return next(iter(usual or inputs), None)

    def has_other_input(self, entry: RunEntry) -> bool:
        """Return whether a run learns from something else than the `main_input`."""
        main = self.main_input()
        return bool(entry.shown and main and not entry.shown.data.matches(main))

    def curves(self) -> list[TradeOff]:
        """Return the curves of the runs that compare with the selected one, as far as they are."""
        if not (self.view.curves_over and self.selected and (first := self.selected.snapshot)):
            return []
        others = (entry.snapshot for entry in self.runs if entry is not self.selected)
        runs = [first, *(run for run in others if run and run.data.matches(first.data))]
        runs = [run for run in runs if not run.lacks_plugin]
        known = list(self.tracer.known.values())
        if self.dataset:  # stored points that lack the common measure can then be traced again
            known = [curve.with_common_measure_only() for curve in known]
        return plan_curves(runs, self.view.curves_over, self.view.repeats, known=known)

    def differing_knobs(self) -> list[str]:
        """Return the names of the knobs that set some runs apart, with the main ones first."""
        return differing_knobs([(entry.method, entry.knobs) for entry in self.runs])

    def close(self) -> None:
        """Stop all background work, and wait for it."""
        for task in self.tasks.active:
            task.cancel()
        self.tracer.close()
        self.tasks.close()  # before the driver, since a save waits for its runs
        self._driver.close()

    def _inputs(self) -> list[Input]:
        data = [self.dataset.info] if self.dataset else []
        return [*data, *(run.data for _, run in self.shown_runs()), *self.dictionaries]

    def _curves_and_data(self) -> tuple[list[TradeOff], Dataset | None]:
        if self.view.bits_panel == "code-bits":  # that plot has no use for them
            return self.curves(), None
        return self.curves(), self.dataset_of(self.selected) if self.selected else None

    def _is_busy(self) -> bool:
        jobs = (entry.job for entry in tuple(self.runs))
        return bool(self.tasks.active) or any(job and job.busy for job in jobs)

    def _renumber(self) -> None:
        """Keep the picked feature and the grids' orders on the same features as before."""
        for entry in self.runs:
            before, after = entry.numbered_by, entry.shown
            entry.numbered_by = after
            if before is None or before is after:
                continue
            if after and entry.order is not None and len(entry.order) == len(before.components):
                entry.order = follow_order(entry.order, before, after)
            if entry is self.selected:
                self._follow_picked(before, after)

    def _follow_picked(self, before: Snapshot, after: Snapshot | None) -> None:
        if (picked := self.picked_feature) is None:
            return
        found = GONE
        if after and picked < len(before.components):
            found = int(follow_features(np.array([picked]), before, after)[0])
        if found != GONE:
            self.picked_feature = found
        # A number that no feature has can stay, for the inspector to say that it is gone.
        elif after is None or picked < len(after.components):
            self.picked_feature = None

    def _free_name(self, wanted: str, renamed: RunEntry | None = None) -> str:
        taken = {entry.name for entry in self.runs if entry is not renamed}
        numbered = (f"{wanted} {number}" for number in range(2, MAX_RUNS + 2))
        return next(name for name in (wanted, *numbered) if name not in taken)

    def _stop_loading(self) -> None:
        if self._loading:
            self._loading.cancel()
        self._loading = None  # or its callbacks would keep old data alive


class Steering:
    """Reached as `workspace.steering`. Views hear of its changes through the workspace."""

    def __init__(self, workspace: Workspace, driver: RunDriver) -> None:
        self._workspace, self._driver = workspace, driver

    def set_knob(self, entry: RunEntry, name: str, value: KnobValue) -> None:
        """Move a knob of `entry` and, if it is linked, of every run that has it."""
        workspace = self._workspace
        if not self.has_data():
            workspace.knobs_changed.emit()
            return
        for each in workspace.runs if name in workspace.linked else [entry]:
            changes = each.acceptable({name: value})
            if each.is_waiting:
                each.knobs |= changes
            elif changes and each.job and each.knobs[name] != value:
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
        """Take a few steps a second, so that an audience can follow, or run at full speed."""
        self._driver.slow_motion = slow
        for entry in self._workspace.runs:
            self._driver.apply_pause(entry)

    def set_slow_pace(self, steps_a_second: int) -> None:
        """Choose the speed of slow motion, one of `SLOW_PACES`."""
        self._driver.slow_pace = steps_a_second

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
        if self.has_data():
            self._workspace.discarding.emit()
            entry.seed = entry.seed if seed is None else seed
            self.start_afresh(entry)
            self._workspace.runs_changed.emit()

    def start_afresh(self, entry: RunEntry) -> None:
        """Drop all that a run has learned and start it again, without telling the views."""
        entry.forget()
        self._driver.launch(entry, self._workspace.dataset)

    def has_data(self) -> bool:
        """Return whether the runs can train, and complain if not."""
        workspace = self._workspace
        if workspace.dataset is None:
            workspace.complain(
                "These runs cannot train without their data. See File → Locate data."
            )
        return workspace.dataset is not None


class Layers:
    """Reached as `workspace.layers`: runs that learn from the codes of other runs."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        workspace.run_updated.connect(self._wake_those_above)

    def add_on(
        self,
        lower: RunEntry,
        method: str = DEFAULT_METHOD,
        knobs: Mapping[str, KnobValue] | None = None,
    ) -> RunEntry | None:
        """Add a run on top of the features shown or, if there are none yet, of the settled ones."""
        below = None
        if lower.shown and (below := self._frozen(lower.shown, LayerSettings())) is None:
            return None
        declared = knobs_of(cls := core.LEARNERS[method])
        suited = layer_knobs(math.prod(below.space.shape)) if below else layer_knobs()
        usual = {name: value for name, value in suited.items() if name in declared}
        name = f"{cls.title} on {lower.name}"
        return self._workspace.add_run(
            method, usual | dict(knobs or {}), name=name, below=below, lower=lower
        )

    def follow(self, entry: RunEntry) -> None:
        """Start an upper layer again, on its lower run as that is now."""
        if entry.lower and entry.lower.shown:
            self._restart(entry, self._frozen(entry.lower.shown, entry.layer_settings))

    def set_settings(self, entry: RunEntry, settings: LayerSettings) -> None:
        """Start an upper layer again, on the same frozen run in another way."""
        if entry.below:
            self._restart(entry, self._frozen(entry.below.run, settings))
        else:
            entry.layer_settings, entry.failure = settings, ""
            self._wake_those_above(entry.lower)
        self._workspace.knobs_changed.emit()

    def _restart(self, entry: RunEntry, below: Below | None) -> None:
        workspace = self._workspace
        if below and workspace.steering.has_data():
            workspace.discarding.emit()
            entry.below, entry.layer_settings = below, below.settings
            entry.initial_components = None
            workspace.steering.start_afresh(entry)
            workspace.runs_changed.emit()

    def _frozen(self, lower: Snapshot, settings: LayerSettings) -> Below | None:
        try:
            return Below.of(lower, settings)
        except InputError as error:
            self._workspace.complain(str(error))
            return None

    def _wake_those_above(self, lower: RunEntry | None) -> None:
        if lower is None or lower.state not in ("Settled", "Paused"):
            return
        for entry in self._workspace.runs:
            if entry.lower is lower and entry.is_waiting and not entry.failure:
                try:
                    entry.below = Below.of(lower.shown, entry.layer_settings)
                    self._workspace.steering.start_afresh(entry)
                except InputError as error:
                    entry.failure = str(error)
                self._workspace.run_updated.emit(entry)
