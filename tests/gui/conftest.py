import gc
import threading

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from bipviewer.gui.theme import apply_theme
from bipviewer.gui.workspace import Workspace

# Generous, because a test waits only as long as it must, and kernels may have to compile.
PATIENCE = 120_000


@pytest.fixture(autouse=True)
def no_leaked_threads(qapp):
    apply_theme("light")
    # As in the program: a collection on a worker thread would destroy Qt objects there.
    gc.disable()
    before = set(threading.enumerate())
    yield
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    gc.collect(0)
    assert not set(threading.enumerate()) - before


@pytest.fixture
def wait(qtbot):
    """`wait(condition)` runs the event loop until the condition is true."""
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)


@pytest.fixture
def workspace(small_patches):
    """A workspace on 8×8 patches, with no runs yet."""
    workspace = Workspace()
    workspace.set_dataset(small_patches)
    yield workspace
    workspace.close()


@pytest.fixture
def trained_workspace(workspace, wait):
    """Sparse coding and BIP with 24 features each, both settled, and BIP selected."""
    workspace.add_run("sc", {"n_components": 24})
    workspace.add_run("bip", {"n_components": 24, "overlap": 0.1})
    wait(lambda: all(entry.state == "Settled" and not entry.job.busy for entry in workspace.runs))
    return workspace
