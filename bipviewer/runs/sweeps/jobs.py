"""Independent tasks, spread over workers and kept as they finish."""

import dataclasses
import functools
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from bipviewer.core.errors import describe
from bipviewer.core.progress import Progress, ignore_progress
from bipviewer.data.dataset import Dataset
from bipviewer.runs.sweeps.pools import Outcome, Workers
from bipviewer.runs.sweeps.store import Store

# The longest wait between two reports of progress, and so before a cancellation is seen.
_POLL_SECONDS = 0.1


class Task(Protocol):
    """Work whose outcome is decided by its settings and its data set. It must pickle.

    One that trains a method also has its name as `method`, and its `revision`.
    """

    @property
    def data(self) -> Hashable:
        """What tells the loader which data set it needs."""

    def settings(self) -> Mapping[str, Any]:
        """Return all that decides the outcome, beside the data, as JSON values."""

    def perform(self, dataset: Dataset) -> Mapping[str, Any]:
        """Do the work, and return numbers, text or arrays by name."""


TaskT = TypeVar("TaskT", bound=Task)


@dataclass(frozen=True, eq=False)
class Result(Generic[TaskT]):
    """A finished cell: its figures, among them `cpu_seconds`, or else why it failed."""

    cell: TaskT
    figures: Mapping[str, Any] = field(default_factory=dict)
    failure: str = ""
    resumed: bool = False  # found in the store, not trained now
    inputs: tuple[str, ...] = ()  # the data that it was trained on, or the table that it is from


def run_tasks(
    tasks: Sequence[TaskT],
    load: Callable[[Any, Progress], Dataset],
    workers: Workers,
    store: Store | None = None,
    progress: Progress = ignore_progress,
    *,
    strict: bool = False,
) -> Iterator[Result[TaskT]]:
    """Yield a result for each task, as they finish. Failures are not kept, so a rerun retries them.

    `load(task.data, progress)` runs here, once for each data set. With `strict`, a store that
    holds these settings' results on other data is refused; without, they are passed over.
    """
    ledger: _Ledger[TaskT] = _Ledger(len(tasks), store, progress)
    try:
        for data, group in _by_data(tasks, store):
            dataset = _samples_only(load(data, lambda _, activity: ledger.report(activity)))
            unfinished = []
            for task in group:
                if store and strict:
                    store.refuse_other_data(task.settings(), dataset.info.fingerprint)
                if result := ledger.resume(task, dataset):
                    yield result
                else:
                    unfinished.append(task)
            for task in unfinished:
                while len(ledger.running) >= workers.pool.size():
                    yield from ledger.collect()
                future = workers.pool.submit(
                    functools.partial(_attempt, task, _method_installer(task)), dataset
                )
                ledger.running[future] = task, dataset.info.fingerprint
        while ledger.running:
            yield from ledger.collect()
    finally:
        ledger.close()


class _Ledger(Generic[TaskT]):
    """Counts the tasks that have ended, and keeps their figures."""

    def __init__(self, total: int, store: Store | None, progress: Progress) -> None:
        self.running: dict[Future, tuple[TaskT, str]] = {}  # each with its data's fingerprint
        self._ended, self._total = 0, total
        self._store, self._progress = store, progress

    def report(self, activity: str = "") -> None:
        count = f"{self._ended} of {self._total} cells"
        self._progress(self._ended / self._total, activity or count)

    def resume(self, task: TaskT, dataset: Dataset) -> Result[TaskT] | None:
        """Return the task's result if the store has it."""
        self.report()
        key = task.settings(), dataset.info.fingerprint
        figures = self._store and self._store.find(*key, _revision(task))
        if not figures:
            return None
        self._ended += 1
        return Result(task, figures, resumed=True)

    def collect(self) -> Iterator[Result[TaskT]]:
        """Wait for a moment, and yield the results that have come in."""
        self.report("" if self.running else "Waiting for a worker")
        if not self.running:
            time.sleep(_POLL_SECONDS)
        yield from map(self._end, wait(self.running, _POLL_SECONDS, FIRST_COMPLETED).done)

    def close(self) -> None:
        """Keep what has finished since the last look, so that a stop does not cost it."""
        for future in [future for future in self.running if future.done()]:
            self._end(future)
        if self._store:
            self._store.prune()

    def _end(self, future: Future) -> Result[TaskT]:
        task, fingerprint = self.running.pop(future)
        result = Result(task, *_outcome(future))
        if self._store and not result.failure:
            self._store.save(task.settings(), fingerprint, result.figures, _revision(task))
        self._ended += 1
        return result


def _method_installer(task: Task) -> Callable[[], object]:
    from bipviewer.runs.plugins import installer_of  # slow to import

    return installer_of(getattr(task, "method", ""))


def _revision(task: Task) -> int:
    return getattr(task, "revision", 1)


def _by_data(tasks: Sequence[TaskT], store: Store | None) -> list[tuple[Hashable, list[TaskT]]]:
    """Group the tasks. Those begun earlier come first, so other data is seen before any work."""
    groups: dict[Hashable, list[TaskT]] = {}
    for task in tasks:
        groups.setdefault(task.data, []).append(task)
    return sorted(
        groups.items(),
        key=lambda group: not (store and any(store.had(task.settings()) for task in group[1])),
    )


def _samples_only(dataset: Dataset) -> Dataset:
    """Drop the data set's tie to its files, which a worker may not have."""
    intensities = dataset.intensities and _samples_only(dataset.intensities)
    return dataclasses.replace(dataset, origin=None, intensities=intensities)


def _attempt(task: Task, bring_method: Callable[[], object], dataset: Dataset) -> Outcome:
    start = time.thread_time()
    try:
        bring_method()
        figures = task.perform(dataset)
    except Exception as error:
        return {}, describe(error)
    return {**figures, "cpu_seconds": time.thread_time() - start}, ""


def _outcome(future: Future) -> Outcome:
    try:
        return future.result()
    except BrokenExecutor:
        return {}, "Its process ended suddenly, perhaps for lack of memory."
    except CancelledError:
        return {}, "The cluster dropped it, because a worker or the scheduler has gone."
    except Exception as error:
        return {}, describe(error)
