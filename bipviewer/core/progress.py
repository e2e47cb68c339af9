"""How long work reports its progress, and how it is stopped."""

import signal
from collections.abc import Callable

# Called with the fraction done and a few words. It stops the work by raising `Cancelled`.
Progress = Callable[[float, str], None]


class Cancelled(BaseException):
    """The user stopped the work. Like Ctrl+C, this passes through `except Exception`."""


def ignore_progress(fraction: float, activity: str) -> None:
    """Stand in where nobody is watching."""


def part_of(progress: Progress, start: float, stop: float) -> Progress:
    """Return the progress of a stage that fills `start` to `stop` of the whole."""
    return lambda fraction, activity: progress(start + fraction * (stop - start), activity)


# The ways in which a system asks a program to stop. The last is Windows's Ctrl+Break.
STOP_SIGNALS = tuple(
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)
)
