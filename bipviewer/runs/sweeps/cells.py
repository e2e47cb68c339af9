"""A cell: one fresh run, as sweeps and curves train them, and where it ended."""

import dataclasses
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from bipviewer import core, runs
from bipviewer.core.arrays import Array
from bipviewer.core.errors import in_words
from bipviewer.core.knobs import KnobValue, knobs_of
from bipviewer.core.measures import Measures
from bipviewer.core.progress import Progress, ignore_progress
from bipviewer.data.dataset import DataInfo, Dataset
from bipviewer.data.settings import DataSettings
from bipviewer.runs.recipe import Recipe
from bipviewer.runs.snapshot import Snapshot
from bipviewer.runs.sweeps.jobs import Result, run_tasks
from bipviewer.runs.sweeps.pools import Workers
from bipviewer.runs.sweeps.store import Store

if TYPE_CHECKING:
    from bipviewer.runs.run import Run

SHOWN_FEATURES = 32
# A run has made most of its way by now, at under a tenth of the cost of settling.
COARSE_STEPS = 48

# How long a cell trains: so many steps, until it settles, or just enough for a first answer.
Length = int | Literal["settled", "coarse"]


@dataclass(frozen=True, eq=False)
class Outcome:
    """Where one fresh run ended."""

    steps: int
    settled: bool  # False: it was cut short
    measures: Measures | None
    features: Array | None = None  # the first few, to show
    trouble: str = ""  # its poor health or, without `measures`, why it failed
    size: int = 0  # how many features it has

    @classmethod
    def of(cls, run: Snapshot) -> "Outcome":
        """Return the outcome of a run that has been measured."""
        features = run.components[:SHOWN_FEATURES].copy()
        settled = run.status == "settled"
        return cls(
            run.step, settled, run.measures, features, in_words(run.health), len(run.components)
        )

    @classmethod
    def failed(cls, reason: str) -> "Outcome":
        """Return the outcome of a run that could not be trained."""
        return cls(0, False, None, trouble=reason)


@dataclass(frozen=True)
class Cell:
    """A recipe with all of its knobs, the settings of its data, and how long it trains."""

    recipe: Recipe
    data: DataSettings
    length: Length = "settled"

    @property
    def method(self) -> str:
        """The key of its learner in `LEARNERS`."""
        return self.recipe.method

    @property
    def knobs(self) -> Mapping[str, KnobValue]:
        """All of its method's settings."""
        return self.recipe.knobs

    @property
    def seed(self) -> int:
        """That of its run."""
        return self.recipe.seed

    @property
    def revision(self) -> int:
        """That of its method. Figures from another one are out of date."""
        return core.LEARNERS[self.method].revision

    def changed_knobs(self) -> list[str]:
        """Return the names of the knobs that are not at the method's default."""
        declared = knobs_of(core.LEARNERS[self.method])
        return [name for name, value in self.knobs.items() if value != declared[name].default]

    def train(self, dataset: Dataset, progress: Progress = ignore_progress) -> "Run":
        """Return its run at the end. `dataset` is the sources loaded with `data`."""
        run = runs.Run.of(self.recipe, dataset)
        steps = self.length if isinstance(self.length, int) else None
        # A method with a plan of its own, such as boosting, is nowhere near its end halfway.
        if self.length == "coarse" and run.learner.training_status().may_plateau:
            steps = COARSE_STEPS
        run.train(steps, progress, warn=False)
        return run

    def settings(self) -> dict[str, Any]:
        """Return the cell as JSON values."""
        return dataclasses.asdict(self)

    def perform(self, dataset: Dataset) -> dict[str, Any]:
        """Train, and return a table's figures and the `Outcome` as numbers, text and arrays."""
        run = self.train(dataset).snapshot()
        outcome = Outcome.of(run)
        return run.figures() | {
            "n_train": len(dataset.train),
            "input": run.data.preprocessing,
            "outcome": msgspec.json.encode(dataclasses.replace(outcome, features=None)).decode(),
            "features": outcome.features,
        }


def run_cells(
    cells: Sequence[Cell],
    load: Callable[[DataSettings, Progress], Dataset],
    workers: Workers,
    store: Store | None,
    progress: Progress,
    *,
    strict: bool = False,
) -> Generator[tuple[Result[Cell], Outcome]]:
    """Yield each cell's row of figures and its outcome, as `run_tasks` finishes them."""
    infos: dict[DataSettings, DataInfo] = {}

    def load_and_note(data: DataSettings, progress: Progress) -> Dataset:
        dataset = load(data, progress)
        infos[data] = dataset.info
        return dataset

    for result in run_tasks(cells, load_and_note, workers, store, progress, strict=strict):
        info, figures = infos[result.cell.data], dict(result.figures)
        outcome = Outcome.failed(result.failure)
        if not result.failure:
            outcome = msgspec.json.decode(figures.pop("outcome"), type=Outcome)
            outcome = dataclasses.replace(outcome, features=figures.pop("features"))
            # A stored cell bears the name that its data has now.
            figures |= {"data": info.name, "fingerprint": info.fingerprint}
        yield dataclasses.replace(result, figures=figures, inputs=info.sources), outcome
