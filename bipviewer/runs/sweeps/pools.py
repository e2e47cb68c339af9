"""Where the cells of a sweep run: in processes of their own, on a Dask cluster, or right here."""

import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, Self

from threadpoolctl import threadpool_limits

from bipviewer.core.errors import InputError
from bipviewer.core.knobs import Knob
from bipviewer.data.dataset import Dataset
from bipviewer.runs.sweeps.process import WorkerProcess

JOBS = Knob(
    "Processes",
    "How many processes train at once. 0 trains in the program's own process.",
    valid=(0, 1024),
    name="jobs",
    default=0,
)
_CONNECTION_SECONDS = 10

Work = Callable[[Dataset], Any]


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
        with threadpool_limits(1):
            future.set_result(work(dataset))
        return future

    def close(self) -> None:
        pass


class _Processes:
    """A thread waits on each process, so a crash takes only its own cell with it."""

    def __init__(self, jobs: int | None) -> None:
        from joblib import cpu_count  # which knows of containers' limits

        self._size = jobs or cpu_count()
        self._threads = ThreadPoolExecutor(self._size, "sweep")
        self._latest: dict[WorkerProcess, Future] = {}

    def size(self) -> int:
        return self._size

    def submit(self, work: Work, dataset: Dataset) -> Future:
        process = self._idle_process()
        call = functools.partial(_with_one_thread, work, dataset)
        future = self._latest[process] = self._threads.submit(process.call, call)
        return future

    def _idle_process(self) -> WorkerProcess:
        for process, future in list(self._latest.items()):
            if future.done():
                if not future.exception():
                    return process
                del self._latest[process]
                process.close()
        return WorkerProcess()

    def close(self) -> None:
        for process in self._latest:
            process.kill()
        self._threads.shutdown()
        for process in self._latest:
            process.close()


class _Cluster:
    """Sends each data set along, so the workers need bipviewer but none of the user's files."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A scheduler needs Dask: pip install 'bipviewer[dask]'.") from None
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
            self._sent = self._client.scatter(dataset, broadcast=True, hash=False)
            self._dataset = dataset
        return self._executor.submit(_with_one_thread, work, self._sent)

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()


def _with_one_thread(work: Work, dataset: Dataset) -> Any:
    # Never restored: the limit is process-wide, and another thread may be in mid-cell.
    threadpool_limits(1)
    return work(dataset)
