import os
import sys
from types import SimpleNamespace

import pytest

from bipviewer.core import InputError
from bipviewer.gui.shell.platform_check import check_platform, using_pyside


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has Wayland")
@pytest.mark.parametrize(
    ("display", "message"),
    [("", "Wayland display gone does not"), ("nonsense", "nonsense does not")],
)
def test_a_stale_wayland_display_gets_a_message(monkeypatch, tmp_path, display, message):
    settings = {"WAYLAND_DISPLAY": "gone", "XDG_RUNTIME_DIR": str(tmp_path), "DISPLAY": display}
    for name, value in (settings | {"QT_QPA_PLATFORM": ""}).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=message):
        check_platform()


def qt_core(application):
    return SimpleNamespace(QCoreApplication=SimpleNamespace(instance=lambda: application))


@pytest.mark.parametrize(
    ("name", "module", "binding"),
    [
        ("PyQt6.QtCore", qt_core(None), "PyQt6"),
        ("PyQt5.QtCore", qt_core("running"), "PyQt5"),
        ("pyqtgraph.Qt", SimpleNamespace(QT_LIB="PySide2"), "PySide2"),
    ],
)
def test_another_binding_in_use_gets_a_message(monkeypatch, name, module, binding):
    monkeypatch.setitem(sys.modules, name, module)
    with pytest.raises(InputError, match=f"with the {binding} that"), using_pyside():
        pass


def test_pyqtgraph_is_given_the_windows_binding_for_a_while(monkeypatch):
    monkeypatch.setenv("PYQTGRAPH_QT_LIB", "PyQt5")
    monkeypatch.setitem(sys.modules, "PyQt5.QtCore", qt_core(None))
    with using_pyside():
        assert os.environ["PYQTGRAPH_QT_LIB"] == "PySide6"
    assert os.environ["PYQTGRAPH_QT_LIB"] == "PyQt5"
