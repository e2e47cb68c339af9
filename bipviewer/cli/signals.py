"""Requests to stop: Ctrl+C, a scheduler's SIGTERM, or a terminal that has closed."""

import contextlib
import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator

from bipviewer.core.progress import STOP_SIGNALS

# Windows's CTRL_CLOSE_EVENT, CTRL_LOGOFF_EVENT and CTRL_SHUTDOWN_EVENT.
_CONSOLE_CLOSING = (2, 5, 6)


class Stopped(KeyboardInterrupt):
    """Raised for any of those signals, so that the same code tidies up after each."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.status = 128 + number


def stop_now(number: int) -> None:
    """Raise `Stopped`."""
    raise Stopped(number)


def stop_when_console_closes() -> None:
    """On Windows, make the closing of the console a request to stop, with time to save."""
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetConsoleCtrlHandler(_CONSOLE_HANDLER, True)


def on_console_event(event: int) -> bool:
    """Handle an event of the console on the thread that Windows starts for it, or return False."""
    if event not in _CONSOLE_CLOSING:
        return False  # Python's own handler takes Ctrl+C and Ctrl+Break
    signal.raise_signal(signal.SIGTERM)
    # Windows ends the process when this returns, or else after five seconds.
    threading.main_thread().join()
    return True


if sys.platform == "win32":
    _CONSOLE_HANDLER = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(on_console_event)


@contextlib.contextmanager
def handling_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Call `handle(number)` on a request to stop. One that is ignored, as by nohup, stays so."""
    is_main = threading.current_thread() is threading.main_thread()
    heeded = (each for each in STOP_SIGNALS if is_main and signal.getsignal(each) != signal.SIG_IGN)
    earlier = {each: signal.signal(each, lambda number, _: handle(number)) for each in heeded}
    try:
        yield
    finally:
        for each, handler in earlier.items():
            signal.signal(each, handler)
