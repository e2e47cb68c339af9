"""Between the workspace and a saved `Session`."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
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
from bipviewer.gui.model.run_entry import RunEntry
from bipviewer.gui.model.workspace import MAX_RUNS, Workspace
from bipviewer.runs.sessions.session import Session, load_session
from bipviewer.runs.snapshot import Snapshot
from bipviewer.runs.sweeps.curves import REPEATS, CurveKey
from bipviewer.runs.timeline import Timeline


@dataclass(frozen=True)
class OpenedSession:
    """A session with its data, or with the reason why that could not be had."""

    session: Session
    dataset: Dataset | None
    problem: str = ""


@dataclass(frozen=True)
class _PlannedLayer:
    """An upper layer that has no features yet."""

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


def promise(workspace: Workspace) -> Callable[[], tuple[Session, dict[RunEntry, int]]]:
    """Return what waits, on another thread, until the runs hold all that the user has done so far.

    It gives their session, and the step of each.
    """
    assemble, entries = _assembler(workspace), list(workspace.runs)
    waited = [(_promise_of(entry), entry.snapshot, entry.name) for entry in entries]

    def fulfil() -> tuple[Session, dict[RunEntry, int]]:
        snapshots = []
        for promised, shown, name in waited:
            run = (promised and promised.result()) or shown
            is_renamed = run and run.name != name
            snapshots.append(dataclasses.replace(run, name=name) if run and is_renamed else run)
        steps = {entry: run.step for entry, run in zip(entries, snapshots, strict=True) if run}
        return assemble(snapshots), steps

    return fulfil


def _promise_of(entry: RunEntry) -> Future[Snapshot | None] | None:
    # A layer's samples can take minutes to make. Until then, it is saved as a planned one.
    is_planned = entry.lower is not None and entry.snapshot is None
    return entry.job.promise() if entry.job and entry.job.busy and not is_planned else None


def _assembler(workspace: Workspace) -> Callable[[Sequence[Snapshot | None]], Session]:
    """Note how the runs are shown now. Return what makes a session of a snapshot of each."""
    looks = [(entry.paused, entry.colour, entry is workspace.selected) for entry in workspace.runs]
    linked, options = tuple(sorted(workspace.linked)), workspace.view
    known = dict(workspace.tracer.known)
    entries = {
        # Undo keeps these for long, so they must not hold a job or its frames.
        entry: dataclasses.replace(entry, knobs=dict(entry.knobs), job=None, timeline=Timeline())
        for entry in workspace.runs
    }

    def assemble(snapshots: Sequence[Snapshot | None]) -> Session:
        runs = tuple(run for run in snapshots if run)
        kept = [look for look, run in zip(looks, snapshots, strict=True) if run]
        saved = [entry for entry, run in zip(entries, snapshots, strict=True) if run]
        places: dict[RunEntry | None, int] = {entry: place for place, entry in enumerate(saved)}
        planned = []
        for entry, then in entries.items():
            if entry not in places and then.lower in places:
                places[entry], settings = len(places), then.layer_settings.knob_values()
                planned.append(
                    _PlannedLayer(
                        then.method, then.name, then.knobs, then.seed, settings, places[then.lower]
                    )
                )
        view = _View(
            lowers=[
                saved.index(lower) if (lower := entries[entry].lower) in saved else None
                for entry in saved
            ],
            planned=tuple(planned),
            paused=[paused for paused, _, _ in kept],
            colours=[colour for _, colour, _ in kept],
            selected=next((index for index, (*_, selected) in enumerate(kept) if selected), 0),
            linked=linked,
            options=options,
        )
        keys = {CurveKey.of(run, knob) for run in runs for knob in CURVE_KNOBS}
        curves = tuple(curve for key, curve in known.items() if key in keys)
        return Session(runs, dataclasses.asdict(view), curves)

    return assemble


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
    for layer in (each for each in view.planned if each.method in core.LEARNERS):
        lower = workspace.runs[min(layer.lower, len(workspace.runs) - 1)]
        if added := workspace.add_run(
            layer.method, layer.knobs, name=layer.name, seed=layer.seed, lower=lower
        ):
            added.layer_settings = LayerSettings(**layer.settings)
    for entry, place in zip(workspace.runs, view.lowers or (), strict=False):
        entry.lower = None if place is None else workspace.runs[place]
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
