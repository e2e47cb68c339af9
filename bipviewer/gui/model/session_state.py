"""Between the workspace and a saved `Session`."""

import dataclasses
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import msgspec

from bipviewer import core, runs
from bipviewer.core.errors import InputError, describe
from bipviewer.core.knobs import check_knobs
from bipviewer.core.measures import CUTOFF_MULTIPLES
from bipviewer.core.progress import Progress
from bipviewer.data.below import LayerSettings
from bipviewer.data.dataset import Dataset
from bipviewer.export.plotting.chart import COLOURS
from bipviewer.export.tiles.colouring import GridStyle
from bipviewer.gui.model.preferences import CURVE_KNOBS, GRID_ORDERS, PLOT_PANELS, ViewOptions
from bipviewer.gui.model.run_entry import Layer, RunEntry, renamed
from bipviewer.gui.model.workspace import MAX_RUNS, Workspace
from bipviewer.runs.recipe import Recipe
from bipviewer.runs.sessions.session import Session, load_session
from bipviewer.runs.snapshot import Snapshot
from bipviewer.runs.sweeps.curves import REPEATS, CurveKey


@dataclass(frozen=True)
class OpenedSession:
    """A session with its data, or with the reason why that could not be had."""

    session: Session
    dataset: Dataset | None
    problem: str = ""


@dataclass(frozen=True)
class _PlannedLayer:
    """How a session's `view` stores an upper layer that has no features yet."""

    method: str
    name: str
    knobs: dict[str, Any]
    seed: int
    settings: dict[str, Any]
    lower: int  # its place among the session's runs, and then these layers


@dataclass(frozen=True)
class _View:
    """A session's `view`. Its lists have an item for each run."""

    paused: list[bool]
    colours: list[str]
    selected: int = 0
    linked: tuple[str, ...] = ()
    options: ViewOptions = dataclasses.field(default_factory=ViewOptions)
    lowers: list[int | None] | None = None  # the place of the run that each one lies on
    planned: tuple[_PlannedLayer, ...] = ()


@dataclass(frozen=True)
class _CapturedRun:
    """What a session needs of a `RunEntry`. Undo keeps it long, so it has no job or timeline."""

    name: str
    colour: str
    paused: bool
    recipe: Recipe
    layer: Layer | None
    newest: Snapshot | None
    requested: Future[Snapshot | None] | None  # it also has the edits that `newest` still lacks

    @classmethod
    def of(cls, entry: RunEntry) -> "_CapturedRun":
        # A layer's samples can take minutes to make. Until then, it is saved as a planned one.
        is_planned = entry.lower is not None and entry.snapshot is None
        job = entry.job
        requested = job.request_snapshot() if job and job.busy and not is_planned else None
        return cls(
            entry.name,
            entry.colour,
            entry.paused,
            entry.recipe,
            entry.layer,
            entry.snapshot,
            requested,
        )

    def snapshot(self) -> Snapshot | None:
        snapshot = (self.requested and self.requested.result()) or self.newest
        return renamed(snapshot, self.name) if snapshot else None


class PendingSession:
    """The workspace as it is now. Its methods wait for edits on their way, on any thread."""

    def __init__(self, workspace: Workspace) -> None:
        self._runs = {entry: _CapturedRun.of(entry) for entry in workspace.runs}
        self._selected = workspace.selected
        self._linked, self._options = tuple(sorted(workspace.linked)), workspace.view
        self._curves = dict(workspace.tracer.known)

    def snapshots(self) -> dict[RunEntry, Snapshot]:
        """Return the snapshot of each run that has one."""
        snapshots = {entry: run.snapshot() for entry, run in self._runs.items()}
        return {entry: snapshot for entry, snapshot in snapshots.items() if snapshot}

    def session(self) -> Session:
        """Return the runs, with how they are shown and their curves."""
        snapshots = self.snapshots()
        saved = [self._runs[entry] for entry in snapshots]
        places: dict[RunEntry | None, int] = {entry: at for at, entry in enumerate(snapshots)}
        view = _View(
            paused=[run.paused for run in saved],
            colours=[run.colour for run in saved],
            selected=places.get(self._selected, 0),
            linked=self._linked,
            options=self._options,
            lowers=[places.get(run.layer.lower) if run.layer else None for run in saved],
            planned=self._planned_layers(list(snapshots)),
        )
        keys = {CurveKey.of(run, knob) for run in snapshots.values() for knob in CURVE_KNOBS}
        curves = tuple(curve for key, curve in self._curves.items() if key in keys)
        return Session(tuple(snapshots.values()), dataclasses.asdict(view), curves)

    def _planned_layers(self, saved: Sequence[RunEntry]) -> tuple[_PlannedLayer, ...]:
        placed, planned = list(saved), []
        for entry, run in self._runs.items():
            if entry not in placed and run.layer and run.layer.lower in placed:
                placed.append(entry)
                planned.append(
                    _PlannedLayer(
                        method=run.recipe.method,
                        name=run.name,
                        knobs=dict(run.recipe.knobs),
                        seed=run.recipe.seed,
                        settings=run.layer.settings.knob_values(),
                        lower=placed.index(run.layer.lower),
                    )
                )
        return tuple(planned)


def read(path: str, progress: Progress) -> OpenedSession:
    """Read a session and look for its data. This is the part that runs in the background."""
    session = load_session(path)
    if len(session.snapshots) > MAX_RUNS:
        raise InputError(f"{path} holds over {MAX_RUNS} runs, more than the window can show.")
    try:
        return OpenedSession(session, runs.dataset_for(session.snapshots[0], (), progress))
    except (InputError, OSError) as error:
        return OpenedSession(session, None, describe(error))


def restore(workspace: Workspace, opened: OpenedSession) -> None:
    """Replace all that the workspace holds."""
    snapshots = opened.session.snapshots
    try:
        view = _read_view(opened.session.view, len(snapshots))
    except (LookupError, TypeError, ValueError, msgspec.ValidationError):
        # The command line saves no view, and a script may have added or dropped runs.
        view = _View([False] * len(snapshots), [""] * len(snapshots))
    workspace.clear()
    workspace.tracer.remember(opened.session.curves)
    workspace.set_dataset(opened.dataset)
    for snapshot, paused, colour in zip(snapshots, view.paused, view.colours, strict=True):
        workspace.add_snapshot(snapshot, paused, colour)
    for planned in view.planned:
        if planned.method in core.LEARNERS:
            lower = workspace.runs[min(planned.lower, len(workspace.runs) - 1)]
            workspace.add_run(
                Recipe(planned.method, planned.knobs, planned.seed),
                name=planned.name,
                layer=Layer(lower, LayerSettings(**planned.settings)),
            )
    for entry, place in zip(workspace.runs, view.lowers or (), strict=False):
        entry.lay_on(None if place is None else workspace.runs[place])
    workspace.linked.update(view.linked)
    workspace.select(workspace.runs[view.selected])
    workspace.knobs_changed.emit()
    workspace.set_view(**vars(view.options))


def _read_view(saved: Mapping[str, Any], n_runs: int) -> _View:
    style = GridStyle(**check_knobs(GridStyle, saved["options"]["grid_style"]))  # type: ignore[arg-type]
    options = ViewOptions(**saved["options"] | {"grid_style": style})
    view = _View(
        [bool(paused) for paused in saved["paused"]],
        list(saved["colours"]),
        range(n_runs)[saved["selected"]],
        tuple(map(str, saved["linked"])),
        options,
        msgspec.convert(saved.get("lowers"), list[int | None] | None),
        msgspec.convert(saved.get("planned", ()), tuple[_PlannedLayer, ...]),
    )
    switches = options.own_codes, options.report_cutoffs, options.log_size, options.unwhiten
    if not (
        len(view.paused) == len(view.colours) == n_runs
        and all(place is None or 0 <= place < n_runs for place in view.lowers or ())
        and set(view.colours) <= set(COLOURS)
        and options.grid_order in GRID_ORDERS
        and options.bits_panel in PLOT_PANELS
        and options.cutoff_multiple in CUTOFF_MULTIPLES
        and options.curves_over in CURVE_KNOBS
        and REPEATS.check(options.repeats)
        and all(isinstance(switch, bool) for switch in switches)
    ):
        raise ValueError("The view does not fit the runs.")
    return view
