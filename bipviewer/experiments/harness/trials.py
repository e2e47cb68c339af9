"""The cells of the report's experiments: one method, trained for some epochs on one split."""

import dataclasses
import time
from dataclasses import dataclass
from typing import Any

from bipviewer.core.analysis.geometry import measure_geometry
from bipviewer.core.errors import in_words
from bipviewer.core.health import diagnose
from bipviewer.core.knobs import KnobValue
from bipviewer.core.learners.base import Learner
from bipviewer.core.measures import measure
from bipviewer.core.registry import learner_class
from bipviewer.core.training import take_steps
from bipviewer.data.dataset import Dataset
from bipviewer.data.settings import DataSettings
from bipviewer.experiments.harness.results import Request
from bipviewer.runs.recipe import Recipe

# Among a trial's figures, these start the names of its learner's arrays, of the measures of its
# predictor's codes, and of those on the validation patches. The others are on the test patches.
STATE = "state/"
FEED_FORWARD = "feed_forward_"
VALIDATION = "validation_"


@dataclass(frozen=True, eq=False)
class Trial:
    """A recipe, trained for some epochs on one split."""

    recipe: Recipe
    epochs: int | None = None  # None: until the method ends by its own rule
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    keep_learner: bool = False

    @property
    def revision(self) -> int:
        """That of its method. Figures from another one are out of date."""
        return learner_class(self.recipe.method).revision

    def having(self, **knobs: KnobValue) -> "Trial":
        """Return this trial with more knobs set."""
        return dataclasses.replace(self, recipe=self.recipe.having(**knobs))

    def settings(self) -> dict[str, Any]:
        """Return the trial as JSON values."""
        knobs = self.recipe.all_knobs()
        return dataclasses.asdict(self) | {"knobs": knobs, "task": type(self).__name__}

    def train(self, dataset: Dataset) -> Learner:
        """Return its learner, trained."""
        learner: Any = self.recipe.learner()
        learner.start(data := dataset.training_data)
        if self.epochs is None:
            learner.train(data)
            return learner

        def step() -> None:
            learner.finished_ = False  # the count of epochs overrules a stopping rule
            learner.step(data)

        samples = self.epochs * len(data.train)
        take_steps(step, lambda taken: learner.n_samples_seen_ >= samples)
        return learner

    def perform(self, dataset: Dataset) -> dict[str, Any]:
        """Train, and measure on the test patches. With a predictor, measure its codes too."""
        # Loading the compiled kernels must not count as training time.
        self.recipe.learner().partial_fit(dataset.train[:100])
        start = time.thread_time()
        learner = self.train(dataset)
        figures = {"training_seconds": time.thread_time() - start}
        return figures | self._measure(learner, dataset)

    def _measure(self, learner: Learner, dataset: Dataset) -> dict[str, Any]:
        measures = measure(learner, dataset.test)
        figures: dict[str, Any] = measures.figures() | {
            "n_learned": len(learner.components_),
            "nonzero_entries": measures.entries[0],
            "frequencies": measure_geometry(learner.components_, dataset.info.shape).frequency,
            "health": in_words(diagnose(learner, dataset.training_data)),
        }
        validated = measure(learner, dataset.validation)
        figures[f"{VALIDATION}relative_error"] = validated.relative_error
        figures[f"{VALIDATION}coded_error"] = validated.coded_error
        if hasattr(learner, "n_samples_seen_"):
            figures["epochs"] = learner.n_samples_seen_ / len(dataset.train)
        if self.keep_learner:
            figures |= {STATE + name: array for name, array in learner.get_state().items()}
        if getattr(learner, "has_predictor", False):
            guessed = measure(learner.set_params(encoder="feed-forward"), dataset.test)
            figures |= {FEED_FORWARD + name: v for name, v in guessed.figures().items()}
        return figures


def trials_of(
    request: Request, trial: Trial, n_patches: int, splits: int, keep_learner: bool = False
) -> list[Trial]:
    """Return the trial on each of the first few random splits, whose seed is also the learner's."""
    return [
        dataclasses.replace(
            trial,
            recipe=dataclasses.replace(trial.recipe, seed=split),
            data=dataclasses.replace(request.settings, n_patches=n_patches, data_seed=split),
            keep_learner=keep_learner,
        )
        for split in range(splits)
    ]
