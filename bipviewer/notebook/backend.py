"""A backend for pyplot that does not abort Python, and that leaves the window able to open."""

import os

from bipviewer.core.errors import InputError
from bipviewer.gui.shell.platform_check import check_platform, environment_variable


def prepare_pyplot() -> None:
    """Let matplotlib choose its backend, and replace Qt's where Qt could not start.

    bipviewer brings Qt with it, so matplotlib chooses Qt even where its system libraries are
    missing. Qt would then end the process at the first figure.
    """
    from matplotlib import pyplot

    # Left alone, matplotlib prefers PyQt6, beside which the window cannot open.
    with environment_variable("QT_API", os.environ.get("QT_API", "pyside6")):
        if not pyplot.get_backend().lower().startswith("qt"):
            return
        from matplotlib.backends.qt_compat import QtCore  # type: ignore[attr-defined]

    # Qt 5 needs fewer libraries than `check_platform` asks for.
    if QtCore.QCoreApplication.instance() or QtCore.qVersion().startswith("5."):
        return
    try:
        check_platform()
    except InputError:
        try:
            pyplot.switch_backend("tkagg")
        except ImportError:
            pyplot.switch_backend("agg")
