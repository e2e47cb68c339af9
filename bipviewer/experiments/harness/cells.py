"""Any function as a cell, so that it runs on the workers and is kept for a rerun."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.learners.kl import KLCoding
from bipviewer.core.progress import Progress
from bipviewer.data.dataset import Dataset
from bipviewer.experiments.harness.results import Request
from bipviewer.runs.sweeps.jobs import run_tasks
from bipviewer.runs.sweeps.store import Store


@dataclass(frozen=True, eq=False)
class Call:
    """`function(dataset, **arguments, **bulky)`, which returns numbers, text or arrays by name.

    The JSON `arguments` and the `basis` must tell it from every call with another result.
    """

    function: Callable[..., Mapping[str, Any]]
    arguments: Mapping[str, Any]
    bulky: Mapping[str, Any] = field(default_factory=dict)
    basis: str = ""  # a fingerprint of `bulky`

    data = None  # all calls of an experiment share one data set
    revision = KLCoding.revision

    def settings(self) -> Mapping[str, Any]:
        """Return what the result is kept under."""
        return {"call": self.function.__name__, "basis": self.basis, **self.arguments}

    def perform(self, dataset: Dataset) -> Mapping[str, Any]:
        """Make the call."""
        return self.function(dataset, **self.arguments, **self.bulky)


def run_calls(
    request: Request, calls: Sequence[Call], dataset: Dataset, progress: Progress
) -> list[Mapping[str, Any]]:
    """Return the figures of each call. If any fails, raise once the others are done and kept."""
    store = Store(request.store) if request.store else None
    stream = run_tasks(calls, lambda *_: dataset, request.workers, store, progress)
    results = {result.cell: result for result in stream}
    for result in results.values():
        if result.failure:
            raise InputError(result.failure)
    return [results[call].figures for call in calls]


def dataset_of(rows: Sequence[Array], labels: Sequence[Array | None] = (None,) * 3) -> Dataset:
    """Return the training, validation and test `rows` in the form that calls are given."""
    train, validation, test = rows
    return replace(
        Dataset.from_arrays(train, validation, test),
        labels=labels[0],
        validation_labels=labels[1],
        test_labels=labels[2],
    )
