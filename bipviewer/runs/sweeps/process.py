"""A process that makes calls for its parent, can be killed at any moment, and never outlives it.

The pools of the standard library and of joblib lose all work when one process crashes, and
cannot drop a large argument that is on its way. The former also runs the user's script again.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from queue import SimpleQueue
from typing import Any


class WorkerProcess:
    """The parent's end. One thread at a time may `call`; any thread may `kill`."""

    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )

    def call(self, function: Callable[[], Any]) -> Any:
        """Return `function()`, or raise `BrokenExecutor` if the process ends first."""
        try:
            # Pickled twice, so that the thread that receives it need not import anything.
            pickle.dump(pickle.dumps(function), self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise BrokenExecutor from error

    def kill(self) -> None:
        """End the process now, and with it any call."""
        self._process.kill()

    def close(self) -> None:
        """End the process and free its pipes. No call may be under way."""
        with contextlib.suppress(OSError), self._process:
            self.kill()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not land among the replies
    calls: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        # The pipe closes when the parent ends, however it ends.
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen).start()
    try:
        while True:
            pickle.dump(pickle.loads(calls.get())(), replies)
            replies.flush()
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve()
