import sys

import pytest

from bipviewer.core import InputError
from bipviewer.gui.shell.platform_check import check_platform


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
