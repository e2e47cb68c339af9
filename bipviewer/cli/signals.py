"""Requests to stop: Ctrl+C, a scheduler's SIGTERM, or a terminal that has closed."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

from bipviewer.core.progress import STOP_SIGNALS


class Stopped(KeyboardInterrupt):
    """Raised for any of those signals, so that the same code tidies up after each."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.status = 128 + number


def stop_now(number: int) -> None:
    """Raise `Stopped`."""
    raise Stopped(number)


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
