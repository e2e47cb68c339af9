"""Where the cells of a sweep run: in processes of their own, on a Dask cluster, or right here."""

import contextlib
import functools
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from types import SimpleNamespace
from typing import Any, Protocol, Self

import numpy as np
from threadpoolctl import ThreadpoolController

import bipviewer
from bipviewer.core.cores import sharing
from bipviewer.core.errors import InputError, how_to_install
from bipviewer.core.knobs import Knob
from bipviewer.data.dataset import Dataset

JOBS = Knob(
    "Processes",
    "How many processes train at once. 0 trains in the program's own process.",
    valid=(0, 1024),
    name="jobs",
    default=0,
)
_CONNECTION_SECONDS = 10

Outcome = tuple[dict[str, Any], str]  # the figures, or why there are none
Work = Callable[[Dataset], Outcome]


class Pool(Protocol):
    """Does work on data sets, with one BLAS thread so that results do not depend on the place."""

    def size(self) -> int:
        """Return how much work may be under way at once."""

    def submit(self, work: Work, dataset: Dataset) -> Future:
        """Begin `work(dataset)`."""

    def close(self) -> None:
        """Abandon all work."""


class Workers:
    """`jobs` processes, by default one a core, or the cluster at the address `scheduler`.

    Nothing starts before it is needed, and leaving the ``with`` block ends all work at once.
    """

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        if scheduler and jobs is not None:
            raise InputError("Give a number of processes or a scheduler, not both.")
        self._jobs = None if jobs is None else int(JOBS.check(jobs))
        self._scheduler = scheduler
        self._pool: Pool | None = None

    @property
    def pool(self) -> Pool:
        """The running pool."""
        if self._pool is None:
            if self._scheduler:
                self._pool = _Cluster(self._scheduler)
            else:
                self._pool = _Here() if self._jobs == 0 else _Processes(self._jobs)
        return self._pool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None


class _Here:
    def size(self) -> int:
        return 1

    def submit(self, work: Work, dataset: Dataset) -> Future:
        future: Future = Future()
        future.set_result(_with_one_thread(work, dataset))
        return future

    def close(self) -> None:
        pass


class _Processes:
    """Each process has an executor of its own, so a crash takes only its own cell with it."""

    def __init__(self, jobs: int | None) -> None:
        import loky

        self._size = jobs or loky.cpu_count()
        self._latest: dict[Any, Future] = {}  # by executor
        # Nothing is ever sent. The workers' end closes when this process ends, however it ends.
        self._lifeline, self._held_end = multiprocessing.Pipe(duplex=False)

    def size(self) -> int:
        return self._size

    def submit(self, work: Work, dataset: Dataset) -> Future:
        executor = self._idle_executor()
        future = self._latest[executor] = executor.submit(_for_a_worker(work), _packed(dataset))
        return future

    def _idle_executor(self) -> Any:
        import loky

        for executor, future in list(self._latest.items()):
            if future.done():
                if not future.exception():
                    return executor
                del self._latest[executor]
                _kill(executor)
        safe = {"PYTHONSAFEPATH": "1"}  # or a user's random.py would be imported in Python's place
        return loky.ProcessPoolExecutor(
            1, initializer=_follow_parent, initargs=(self._lifeline,), env=safe
        )

    def close(self) -> None:
        for executor in self._latest:
            _kill(executor)
        self._lifeline.close()
        self._held_end.close()


def _kill(executor: Any) -> None:
    calls = executor._call_queue
    executor.shutdown(kill_workers=True)
    # loky leaves this end open, so a thread in the middle of sending would hold the data for ever.
    calls._reader.close()
    if calls._thread:
        calls._thread.join()


def _follow_parent(lifeline: Any) -> None:
    def end_with_it() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    sys.stdout = sys.stderr  # whatever a library prints must not land among the results
    threading.Thread(target=end_with_it, daemon=True).start()


class _Cluster:
    """Sends each data set along, so the workers need bipviewer but none of the user's files."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(f"A scheduler needs Dask. {how_to_install('dask')}.") from None
        try:
            self._client = Client(address, timeout=_CONNECTION_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}.") from error
        self._executor = self._client.get_executor(pure=False)
        self._dataset: Dataset | None = None
        self._sent: Any = None

    def size(self) -> int:
        if self._client.status != "running":
            raise InputError("The Dask scheduler has gone. Run the sweep again to resume it.")
        return sum(self._client.nthreads().values())

    def submit(self, work: Work, dataset: Dataset) -> Future:
        if dataset is not self._dataset or self._sent.status != "finished":
            self._sent = self._client.scatter(_packed(dataset), broadcast=True, hash=False)
            self._dataset = dataset
        return self._executor.submit(_for_a_worker(work), self._sent)

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()


def _with_one_thread(work: Work, dataset: Dataset) -> Outcome:
    with sharing(1), ThreadpoolController().select(user_api="openmp").limit(limits=1):
        return work(dataset)


def _for_a_worker(work: Work) -> Callable[[SimpleNamespace], Outcome]:
    """Return a function that does `work` on a packed data set, if the worker's code is ours.

    Another bipviewer may lack any of our names. So the function is a nested one, which cloudpickle
    sends whole, and all else that names our code stays pickled until the check is passed.
    """
    import cloudpickle

    ours = bipviewer.__source_digest__
    pickled_work = cloudpickle.dumps(functools.partial(_with_one_thread, work))

    def check_and_work(dataset: SimpleNamespace) -> Outcome:
        try:
            import bipviewer as installed
        except ImportError:
            return {}, "Its worker has no bipviewer. Install the same one there as here."
        theirs = getattr(installed, "__source_digest__", "an earlier release")
        if theirs != ours:
            return {}, (
                f"Its worker has another bipviewer ({theirs}) than this program ({ours}). "
                "Install the same one for both, and start both again."
            )
        return pickle.loads(pickled_work)(pickle.loads(dataset.pickled, buffers=dataset.buffers))

    return check_and_work


def _packed(dataset: Dataset) -> SimpleNamespace:
    """Pickle a data set with its arrays apart, so that a worker's threads share one copy."""
    import cloudpickle

    buffers: list[pickle.PickleBuffer] = []
    pickled = cloudpickle.dumps(dataset, protocol=5, buffer_callback=buffers.append)
    return SimpleNamespace(pickled=pickled, buffers=[np.asarray(each.raw()) for each in buffers])
