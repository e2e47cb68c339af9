"""Loading the learners and data, in the background."""

import importlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from bipviewer import data
from bipviewer.core.progress import Progress
from bipviewer.data.dataset import Dataset
from bipviewer.data.settings import DataSettings
from bipviewer.gui.model.precompiling import compile_kernels
from bipviewer.gui.model.workspace import Workspace


def warm_up(progress: Progress) -> None:
    """Import the learners and compile their kernels, which the window's thread must never do."""
    progress(0.1, "Loading the learners…")
    importlib.import_module("bipviewer.runs.run")
    from bipviewer.runs.plugins import load_installed

    load_installed()
    progress(0.6, "Preparing the solvers. The first launch compiles them…")
    compile_kernels(backwards=True)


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
