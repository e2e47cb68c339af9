"""The cells of the report's experiments: one method, trained for some epochs on one split."""

import dataclasses
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bipviewer.core.analysis.geometry import measure_geometry
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import KnobValue
from bipviewer.core.learners.base import Learner
from bipviewer.core.measures import measure
from bipviewer.core.progress import Progress
from bipviewer.data.dataset import DataInfo, Dataset
from bipviewer.data.loading import load_dataset
from bipviewer.data.settings import DataSettings
from bipviewer.experiments.report import Entry, Request
from bipviewer.export.sweep_charts import Point
from bipviewer.runs.recipe import Recipe
from bipviewer.runs.snapshot import new_learner
from bipviewer.runs.sweep import all_knobs
from bipviewer.runs.sweep_store import Store
from bipviewer.runs.sweep_tasks import Result, Task, run_tasks

_STATE = "state/"


@dataclass(frozen=True, kw_only=True)
class Model:
    """A method, the knobs that differ from its defaults, and how long it trains."""

    method: str
    knobs: Mapping[str, KnobValue] = dataclasses.field(default_factory=dict)
    epochs: int | None = None  # None: until the method ends by its own rule

    def having(self, **knobs: KnobValue) -> "Model":
        """Return this model with more knobs set."""
        return dataclasses.replace(self, knobs={**self.knobs, **knobs})

    def learner(self, seed: int) -> Learner:
        """Return its learner, not yet started."""
        return new_learner(Recipe(self.method, self.knobs, seed), self.knobs)

    def train(self, dataset: Dataset, seed: int) -> Learner:
        """Return its learner, trained."""
        learner: Any = self.learner(seed)
        data = dataset.training_data
        learner.start(data)
        if self.epochs is None:
            while not learner.finished_:
                learner.step(data)
        else:
            while learner.n_samples_seen_ < self.epochs * len(data.train):
                learner.finished_ = False  # the count of epochs overrules a stopping rule
                learner.step(data)
        return learner


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    """A model on one split. The split's seed is also the learner's."""

    model: Model
    data: DataSettings
    keep_learner: bool = False

    def settings(self) -> dict[str, Any]:
        """Return the trial as JSON values."""
        knobs = all_knobs(self.model.method, self.model.knobs)
        return dataclasses.asdict(self) | {"knobs": knobs, "task": type(self).__name__}

    def perform(self, dataset: Dataset) -> dict[str, Any]:
        """Train, and measure on the test patches. With a predictor, measure its codes too."""
        # Loading the compiled kernels must not count as training time.
        self.model.learner(0).partial_fit(dataset.train[:100])
        start = time.thread_time()
        learner = self.model.train(dataset, self.data.data_seed)
        figures = {"training_seconds": time.thread_time() - start}
        return figures | self._measure(learner, dataset)

    def _measure(self, learner: Learner, dataset: Dataset) -> dict[str, Any]:
        measures = measure(learner, dataset.test)
        figures: dict[str, Any] = measures.figures() | {
            "n_learned": len(learner.components_),
            "nonzero_entries": measures.entries[0],
            "frequencies": measure_geometry(learner.components_, dataset.info.shape).frequency,
        }
        if hasattr(learner, "n_samples_seen_"):
            figures["epochs"] = learner.n_samples_seen_ / len(dataset.train)
        if self.keep_learner:
            figures |= {_STATE + name: array for name, array in learner.get_state().items()}
        if getattr(learner, "has_predictor", False):
            guessed = measure(learner.set_params(encoder="feed-forward"), dataset.test)
            figures |= {f"feed_forward_{name}": v for name, v in guessed.figures().items()}
        return figures


def trials_of(
    request: Request, model: Model, n_patches: int, splits: int, keep_learner: bool = False
) -> list[Trial]:
    """Return the model's trials on the first few random splits."""
    return [
        Trial(
            model=model,
            data=dataclasses.replace(request.settings, n_patches=n_patches, data_seed=split),
            keep_learner=keep_learner,
        )
        for split in range(splits)
    ]


class Findings:
    """The results of a plan's tasks, under the plan's keys."""

    def __init__(self, results: Mapping[Any, Sequence[Result]], data: Dataset) -> None:
        self.results = results
        self.data: DataInfo = data.info
        self._skipped = len(data.skipped)

    def __getitem__(self, key: Hashable) -> Point:
        if key not in self:
            raise InputError(f"{_name(key)} failed. {self.results[key][0].failure}")
        return Point(_name(key), [each.figures for each in self.results[key] if not each.failure])

    def __contains__(self, key: Hashable) -> bool:
        return not all(result.failure for result in self.results[key])

    def learners(self, key: Hashable) -> list[Learner]:
        """Return the learners of trials that kept them, split by split."""
        model = self.results[key][0].cell.model
        return [
            model.learner(0).set_state(
                {n.removeprefix(_STATE): np.asarray(v) for n, v in each.items() if _STATE in n}
            )
            for each in self[key].figures
        ]

    def rows(self, *key_names: str) -> list[dict[str, Entry]]:
        """Return a row for each task: its key, its repeat and its single numbers."""
        return [
            dict(zip(key_names, key if isinstance(key, tuple) else [key], strict=True))
            | {"repeat": repeat}
            | {n: v for n, v in result.figures.items() if np.ndim(v) == 0 and _STATE not in n}
            | {"failure": result.failure}
            for key, results in self.results.items()
            for repeat, result in enumerate(results)
        ]

    def cost(self) -> str:
        """Return the number of cells and their summed CPU time, whenever they were trained."""
        results = [result for results in self.results.values() for result in results]
        seconds = sum(result.figures.get("cpu_seconds", 0) for result in results)
        return f"{len(results):,} cells, {seconds:,.0f} CPU seconds in all"

    def settings(self) -> dict[str, Entry]:
        """Return the data and the cost, for a report's settings."""
        height, width, _ = self.data.shape or (0, 0, 0)
        patches = f"{self.data.name}: {height}×{width} patches, {self.data.preprocessing}"
        return {"Data": patches, "Work": self.cost()}

    def notes(self) -> list[str]:
        """Return a sentence for whatever was left out."""
        notes = [f"Unreadable or unusable files left out: {self._skipped}."] * bool(self._skipped)
        for key, results in self.results.items():
            if failures := [result.failure for result in results if result.failure]:
                notes.append(
                    f"{_name(key)} failed in {len(failures)} of {len(results)}. {failures[0]}"
                )
        return notes


def run_plan(
    request: Request,
    plan: Mapping[Any, Sequence[Task]],
    load: Callable[[Any, Progress], Dataset] | None = None,
) -> Findings:
    """Perform every task on the request's workers. By default, their data is its pictures."""
    newest: list[Dataset] = []

    def load_and_note(data: Any, progress: Progress) -> Dataset:
        sources = [request.data] if request.data else []
        newest[:] = [load(data, progress) if load else load_dataset(sources, data, progress)]
        return newest[0]

    tasks = [task for tasks in plan.values() for task in tasks]
    store = Store(request.store) if request.store else None
    stream = run_tasks(tasks, load_and_note, request.workers, store, request.progress)
    done = {result.cell: result for result in stream}
    return Findings({key: [done[task] for task in plan[key]] for key in plan}, newest[0])


def _name(key: Hashable) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)
