import os
import sys

import pytest
from matplotlib import pyplot

from bipviewer.gui.shell import platform_check
from bipviewer.notebook import backend

qt_compat = pytest.importorskip("matplotlib.backends.qt_compat", exc_type=ImportError)


@pytest.fixture
def switches(monkeypatch):
    """The backends that pyplot is told to use, on a desktop where it chose Qt and has no Tk."""

    def switch(name):
        tried.append(name)
        if name == "tkagg":
            raise ImportError

    tried = []
    monkeypatch.setattr(pyplot, "get_backend", lambda: "QtAgg")
    monkeypatch.setattr(pyplot, "switch_backend", switch)
    monkeypatch.setattr(qt_compat.QtCore.QCoreApplication, "instance", lambda: None)
    return tried


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere Qt brings all that it needs")
def test_qt_is_replaced_only_where_it_could_not_start(switches, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", "stand-in")
    monkeypatch.setattr(platform_check, "_display_answers", lambda: True)
    monkeypatch.setattr(platform_check, "_loads", lambda library: True)
    backend.prepare_pyplot()
    assert switches == []
    monkeypatch.setattr(platform_check, "_loads", lambda library: "cursor" not in library)
    backend.prepare_pyplot()
    assert switches == ["tkagg", "agg"]


def test_matplotlib_is_pointed_to_the_windows_binding_while_it_chooses(monkeypatch):
    seen = []
    monkeypatch.delenv("QT_API", raising=False)
    monkeypatch.setattr(pyplot, "get_backend", lambda: seen.append(os.environ["QT_API"]) or "agg")
    backend.prepare_pyplot()
    assert seen == ["pyside6"]
    assert "QT_API" not in os.environ
