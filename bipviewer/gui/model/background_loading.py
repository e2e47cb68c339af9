"""Loading the learners and data, in the background."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bipviewer import data, runs
from bipviewer.core.progress import Progress
from bipviewer.data.dataset import Dataset
from bipviewer.data.settings import DataSettings
from bipviewer.gui.model.workspace import Workspace


def warm_up(progress: Progress) -> None:
    """Import the learners and compile their kernels, which the window's thread must never do."""
    progress(0.1, "Loading the learners…")
    run_class = runs.Run
    from bipviewer.runs.plugins import load_installed

    load_installed()
    progress(0.6, "Preparing the solvers. The first launch compiles them…")
    # More than a batch, or the kernels would be compiled for the data set's read-only rows.
    rows = np.tile(3 * np.eye(2), (200, 1))
    run_class("bip", Dataset.from_arrays(rows, rows, rows), {"n_components": 2}).train(
        1, warn=False
    )


def warm_up_with_photographs(progress: Progress) -> Dataset:
    """Like `warm_up`, while another core cuts the default patches, which it returns."""
    with ThreadPoolExecutor(1) as pool:
        photographs = pool.submit(data.load_dataset)
        warm_up(progress)
        return photographs.result()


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
