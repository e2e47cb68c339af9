"""Training that loses little however it ends: it is saved as it goes, and when it is stopped."""

import contextlib
import dataclasses
import os
import shlex
import signal
import subprocess
import time

from bipviewer.cli.options import warn
from bipviewer.cli.signals import Stopped, handling_signals
from bipviewer.core.errors import DivergenceError, InputError
from bipviewer.core.progress import Progress
from bipviewer.runs.atomic import destination
from bipviewer.runs.run import Run
from bipviewer.runs.sessions.session import Session, save_session
from bipviewer.runs.snapshot import Snapshot

CHECKPOINT_SECONDS = 60
_MOST_TIME_SAVING = 0.05  # as a share of the training's


class Keeper:
    """Trains `run`, and saves it at `path` as number `index` of `session`."""

    def __init__(self, run: Run, session: Session, index: int, path: str) -> None:
        self._run, self._session, self._index, self._path = run, session, index, path
        self._first_step = run.step
        self._due = time.monotonic() + CHECKPOINT_SECONDS
        self._signal, self._signalled_at = 0, 0.0

    def train(self, steps: int | None, progress: Progress) -> Snapshot:
        """Return the finished run, once it is saved."""

        def between_steps(share: float, activity: str) -> None:
            if self._signal:
                raise Stopped(self._signal)
            if time.monotonic() >= self._due:
                self._checkpoint()
            progress(share, activity)

        with handling_signals(self._note_signal):
            try:
                snapshot = self._run.train(steps, between_steps, warn=False)
            except (Exception, Stopped) as cause:
                if self._run.step == self._first_step:
                    raise
                # Measuring may be the very thing that fails.
                self._save(measured=isinstance(cause, DivergenceError | Stopped))
                path = destination(self._path)
                kept = f"{path} holds its last good state, of step {self._run.step:,}."
                if isinstance(cause, DivergenceError):
                    raise DivergenceError(f"{cause} {kept}") from cause
                with contextlib.suppress(OSError):  # the terminal may be what has gone
                    warn(f"Stopped. {kept} To go on: {self._resuming_command(str(path), steps)}")
                raise
            self._save()
        return snapshot

    def _note_signal(self, number: int) -> None:
        """Let the step or the save finish, unless a person asks again.

        A closing terminal, or a scheduler, may send several signals at once.
        """
        if not self._signal:
            self._signal, self._signalled_at = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() > self._signalled_at + 1:
            raise Stopped(number)

    def _checkpoint(self) -> None:
        start = time.monotonic()
        try:
            self._save()
        except InputError as error:
            warn(f"{error} Training goes on, and will try again.")
        took = time.monotonic() - start
        self._due = time.monotonic() + max(CHECKPOINT_SECONDS, took / _MOST_TIME_SAVING)

    def _save(self, measured: bool = True) -> None:
        runs = list(self._session.snapshots)
        runs[self._index : self._index + 1] = [self._run.snapshot(measured)]
        save_session(dataclasses.replace(self._session, snapshots=tuple(runs)), self._path)

    def _resuming_command(self, path: str, steps: int | None) -> str:
        path = subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(path)
        words = [f"bipviewer train --resume {path} --out {path}"]
        if self._run.learner.plugin.endswith(".py"):
            words.append(f"--plugin {self._run.learner.plugin}")
        if len(self._session.snapshots) > 1:
            words.append(f"--run {self._index + 1}")
        if steps is not None:
            words.append(f"--steps {self._first_step + steps - self._run.step}")
        return " ".join(words)
