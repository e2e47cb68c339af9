"""Between the workspace and a saved `Session`."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from bipviewer import runs
from bipviewer.core.errors import InputError, describe
from bipviewer.core.progress import Progress
from bipviewer.data.dataset import Dataset
from bipviewer.export.tiles import GridStyle
from bipviewer.gui.view_options import ViewOptions
from bipviewer.gui.workspace import MAX_RUNS, Workspace
from bipviewer.runs.session import Session, load_session


@dataclass(frozen=True)
class OpenedSession:
    """A session with its data, or with the reason why that could not be had."""

    session: Session
    dataset: Dataset | None
    problem: str = ""


def capture(workspace: Workspace) -> Session:
    """Return the runs as they are now, with how they are shown."""
    entries = [entry for entry in workspace.runs if entry.snapshot]
    view = {
        "selected": entries.index(workspace.selected) if workspace.selected in entries else 0,
        "paused": [entry.paused for entry in entries],
        "colours": [entry.colour for entry in entries],
        "linked": sorted(workspace.linked),
        "options": dataclasses.asdict(workspace.view),
    }
    return Session(tuple(entry.snapshot for entry in entries if entry.snapshot), view)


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
    snapshots, view = opened.session.snapshots, opened.session.view
    if len(view.get("paused", ())) != len(snapshots):
        view = {}  # saved from a script, which may have added or dropped runs
    workspace.clear()
    workspace.set_dataset(opened.dataset)
    paused: Sequence[bool] = view.get("paused", [False] * len(snapshots))
    colours: Sequence[str] = view.get("colours", [""] * len(snapshots))
    for snapshot, is_paused, colour in zip(snapshots, paused, colours, strict=True):
        workspace.add_snapshot(snapshot, is_paused, colour)
    workspace.linked.update(view.get("linked", ()))
    workspace.select(workspace.runs[view.get("selected", 0)])
    workspace.knobs_changed.emit()
    options = dataclasses.asdict(ViewOptions()) | view.get("options", {})
    workspace.set_view(**options | {"grid_style": GridStyle(**options["grid_style"])})
