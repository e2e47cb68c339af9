"""Saying what stands in the window's way before Qt aborts over it. Nothing here imports Qt."""

import contextlib
import ctypes
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

from bipviewer.core.errors import InputError

# Each shared library with its Debian or Ubuntu package.
_QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_X11_LIBRARIES = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
_WITHOUT_A_DISPLAY = (
    "Run bipviewer on a desktop, over `ssh -X` or under `xvfb-run`; "
    "`bipviewer train` and the other commands need no display."
)


def check_platform() -> None:
    """Raise `InputError` with what to install or do, if the window cannot open."""
    if sys.platform != "linux":
        return
    chosen = os.environ.get("QT_QPA_PLATFORM", "")
    wayland = os.environ.get("WAYLAND_DISPLAY", "")
    platform = chosen or ("wayland" if wayland else "xcb")
    if platform.startswith("wayland") and not _wayland_answers(wayland or "wayland-0"):
        # Qt then tries X11, unless it was told to use Wayland alone.
        if (chosen and "xcb" not in chosen) or not os.environ.get("DISPLAY"):
            raise InputError(
                f"The Wayland display {wayland or 'wayland-0'} does not answer. Check or unset "
                f"WAYLAND_DISPLAY. {_WITHOUT_A_DISPLAY}"
            )
        platform = "xcb"
    on_x11 = platform == "xcb"
    if on_x11 and not os.environ.get("DISPLAY"):
        raise InputError(f"There is no display to open the window on. {_WITHOUT_A_DISPLAY}")
    needed = _QT_LIBRARIES | (_X11_LIBRARIES if on_x11 else {})
    missing = {library: package for library, package in needed.items() if not _loads(library)}
    if missing:
        raise InputError(
            f"The window needs system libraries that are missing: {', '.join(missing)}. "
            f"On Debian or Ubuntu, run: sudo apt install {' '.join(missing.values())}"
        )
    if on_x11 and not _display_answers():
        raise InputError(
            f"The display {os.environ['DISPLAY']} does not answer. {_WITHOUT_A_DISPLAY}"
        )


@contextlib.contextmanager
def using_pyside() -> Iterator[None]:
    """Make pyqtgraph load PySide6, as the window does, or raise `InputError` if it is too late."""
    if other := _rival_binding():
        raise InputError(
            f"The window uses PySide6, which cannot share a process with the {other} that is "
            "already loaded: restart Python with QT_API=pyside6 and PYQTGRAPH_QT_LIB=PySide6, "
            "or save a session and open it with the bipviewer command."
        )
    with environment_variable("PYQTGRAPH_QT_LIB", "PySide6"):
        yield


@contextlib.contextmanager
def environment_variable(name: str, value: str) -> Iterator[None]:
    """Set a variable for a while."""
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


def _rival_binding() -> str | None:
    """Return the name of another binding of Qt that is in use."""
    if "PyQt6.QtCore" in sys.modules:  # its libraries have the same names as PySide6's
        return "PyQt6"
    for name in ("PyQt5", "PySide2"):  # Qt 5 may be loaded beside Qt 6, as long as it is idle
        core = sys.modules.get(f"{name}.QtCore")
        if core and core.QCoreApplication.instance():
            return name
    plotting = sys.modules.get("pyqtgraph.Qt")
    return plotting.QT_LIB if plotting and plotting.QT_LIB != "PySide6" else None


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _wayland_answers(name: str) -> bool:
    if "WAYLAND_SOCKET" in os.environ:  # a connection that was handed to us
        return True
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(str(Path(os.environ.get("XDG_RUNTIME_DIR", ""), name)))
        except OSError:
            return False
    return True


def _display_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    # Left open: an X server whose last client leaves resets, and may then turn Qt away.
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    return not xcb.xcb_connection_has_error(connection)
