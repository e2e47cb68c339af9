"""How one run describes one patch. This runs in the background."""

from dataclasses import dataclass
from typing import Any

from bipviewer.core.analysis.decomposition import Decomposition, decompose
from bipviewer.core.arrays import Array
from bipviewer.gui.inspection.follower import ShownRun


@dataclass(frozen=True, eq=False)
class PatchReport:
    """The patch by the exact codes and, where the run has a predictor, by its guess of them."""

    run: ShownRun
    is_intensity: bool  # the samples have no negative entries, so zero is shown as black
    exact: Decomposition
    feed_forward: Decomposition | None = None

    @property
    def most_terms(self) -> int:
        """How many features the longer of the sums has."""
        return max(len(parts.features) for parts in (self.exact, self.feed_forward) if parts)


def report_on_patch(run: ShownRun, patch: Array) -> PatchReport:
    """Decompose `patch`, which is in the form of the data that `run` learns from."""
    learner: Any = run.snapshot.learner()
    is_intensity = run.dataset is not None and bool(run.dataset.test.min() >= 0)
    if not getattr(learner, "has_predictor", False):
        return PatchReport(run, is_intensity, decompose(learner, patch))
    exact, guessed = learner.exact_codes(patch[None]), learner.feed_forward_codes(patch[None])
    parts = (decompose(learner, patch, codes[0]) for codes in (exact, guessed))
    return PatchReport(run, is_intensity, *parts)
