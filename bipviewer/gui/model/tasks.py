"""Work off the window's thread. Results are fetched on a timer, so no signal crosses threads."""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal
from shiboken6 import isValid

from bipviewer.core.errors import describe
from bipviewer.core.progress import Cancelled, Progress
from bipviewer.runs.atomic import working_on
from bipviewer.runs.replacing import Input

_Result = TypeVar("_Result")


class Task:
    """One piece of work on a thread of its own. Its `work` must touch no Qt object."""

    def __init__(
        self,
        work: Callable[[Progress], Any],
        done: Callable[[Any], object],
        failed: Callable[[str], object],
        owner: QObject,
        title: str,
        queue: Hashable,
        after: "Task | None",
    ) -> None:
        self.title, self.queue, self._after = title, queue, after
        self.fraction = 0.0
        self.activity = title
        self.cancelled = False
        self.running = True
        self._work, self._done, self._failed, self._owner = work, done, failed, owner
        self._result: Any = None
        self._failure = ""
        self._thread = threading.Thread(target=self._run, name=f"task {title}", daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        """Return at once. The work stops at its next report, and no callback is called."""
        self.cancelled = True

    def _report(self, fraction: float, activity: str) -> None:
        if self.cancelled:
            raise Cancelled
        self.fraction, self.activity = fraction, activity

    def _run(self) -> None:
        if self._after:
            self._after._thread.join()
            self._after = None
        try:
            self._result = self._work(self._report)
        except Cancelled:
            self.cancelled = True
        except Exception as error:
            self._failure = describe(error)

    def _deliver(self) -> None:
        result, self._result, self.running = self._result, None, False
        if self.cancelled or not isValid(self._owner):
            return
        if self._failure:
            self._failed(self._failure)
        else:
            self._done(result)


class Tasks(QObject):
    """Starts tasks, and calls their callbacks on the window's thread."""

    progressed = Signal()  # on every tick while tasks run, and once after the last has ended
    failed = Signal(str)  # for tasks that have no `failed` of their own

    def __init__(self, parent: QObject, inputs: Callable[[], Iterable[Input]] = tuple) -> None:
        super().__init__(parent)
        self._inputs = inputs  # which no task may replace
        self.active: list[Task] = []
        self._closed = False
        self._timer = QTimer(self, interval=15)
        self._timer.timeout.connect(self._poll)

    def start(
        self,
        work: Callable[[Progress], _Result],
        done: Callable[[_Result], object],
        *,
        owner: QObject | None = None,
        title: str = "",
        failed: Callable[[str], object] | None = None,
        queue: Hashable = None,
    ) -> Task:
        """Run `work(progress)`, then `done(result)` or `failed(message)` if `owner` still exists.

        A task with a `title` shows in the status bar, with its progress and a cancel button.
        One that writes files has a `queue`, such as its path, whose tasks run in order.
        """
        if queue:
            work = working_on(*self._inputs())(work)
        earlier = (each for each in reversed(self.active) if queue and each.queue == queue)
        after = next(earlier, None)
        task = Task(work, done, failed or self.failed.emit, owner or self, title, queue, after)
        self.active.append(task)
        if self._closed:
            self.close()
        elif not self._timer.isActive():
            self._timer.start()
        return task

    def writing(self) -> list[Task]:
        """Return the tasks that the user started, and whose files closing would lose."""
        return [task for task in self.active if task.queue and task.title and not task.cancelled]

    def wait_for(self, queue: Hashable) -> None:
        """Block until the tasks of `queue` have done their work."""
        for task in self.active:
            if task.queue == queue:
                task._thread.join()

    def close(self) -> None:
        """Cancel every task and wait for the threads."""
        self._closed = True
        self._timer.stop()
        for task in self.active:
            task.cancel()
        for task in self.active:
            task._thread.join()
        self.active.clear()

    def _poll(self) -> None:
        # One at a time: a callback may open a dialog, whose event loop polls again.
        while ended := next((task for task in self.active if not task._thread.is_alive()), None):
            self.active.remove(ended)
            ended._deliver()
        if not self.active:
            self._timer.stop()
        self.progressed.emit()


class LatestTask(QObject):
    """For a view that recomputes as things change: one task at a time, and no backlog."""

    def __init__(
        self, tasks: Tasks, parent: QObject, failed: Callable[[str], object] | None = None
    ) -> None:
        super().__init__(parent)
        self._tasks, self._failed = tasks, failed
        self._task: Task | None = None
        self._waiting: tuple[Callable[[Progress], Any], Callable[[Any], object]] | None = None
        tasks.progressed.connect(self._start_waiting)

    def submit(
        self, work: Callable[[Progress], _Result], done: Callable[[_Result], object]
    ) -> None:
        """Run `work` once the present task has ended, unless newer work is submitted first."""
        self._waiting = work, done
        self._start_waiting()

    def cancel(self) -> None:
        """Drop the present task's result, and what waits. Call it when they have gone stale."""
        self._waiting = None
        if self._task:
            self._task.cancel()

    def _start_waiting(self) -> None:
        if self._task and not self._task.running:
            self._task = None
        if self._waiting and not self._task:
            (work, done), self._waiting = self._waiting, None
            self._task = self._tasks.start(work, done, owner=self, failed=self._failed)
