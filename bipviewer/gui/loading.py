"""Bringing data and presets into the workspace, in the background."""

from collections.abc import Callable, Sequence

import numpy as np

from bipviewer import data, runs
from bipviewer.core.progress import Progress
from bipviewer.data.dataset import Dataset
from bipviewer.data.settings import DataSettings
from bipviewer.gui.workspace import Workspace
from bipviewer.runs.presets import Preset


def warm_up(progress: Progress) -> None:
    """Import the learners and compile their kernels, which the window's thread must never do."""
    progress(0.1, "Loading the learners…")
    run_class = runs.Run
    progress(0.6, "Preparing the solvers. The first launch compiles them…")
    rows = 3 * np.eye(2)
    run_class("bip", Dataset.from_arrays(rows, rows, rows), {"n_components": 2}).train(1)


def load_data(
    workspace: Workspace,
    sources: Sequence[str],
    settings: DataSettings,
    done: Callable[[Dataset], object],
    failed: Callable[[str], object] | None = None,
) -> None:
    """Load `sources`, and give the data set to `done`."""
    workspace.start_loading(
        lambda progress: data.load_dataset(sources, settings, progress),
        done,
        "Loading data",
        failed,
    )


def apply_preset(workspace: Workspace, preset: Preset, then: Callable[[], object]) -> None:
    """Replace the runs with the preset's, loading its data first where it names any."""

    def arrange(dataset: Dataset | None = None) -> None:
        workspace.clear()
        if dataset is not None:
            workspace.set_dataset(dataset)
        workspace.linked.update(preset.linked)
        for run in preset.runs:
            workspace.add_run(run.method, run.knobs, name=run.name, seed=0)
        then()

    if preset.source or workspace.dataset is None:
        load_data(workspace, [preset.source or "photographs"], preset.settings, arrange)
    else:
        arrange()
