"""The objective as a learner hands it to an optimizer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bipviewer.core.arrays import Array
from bipviewer.core.priors.codes import CodePenalty
from bipviewer.core.priors.features import FeaturePrior, Prices, total_prices
from bipviewer.core.training import Batch


@dataclass(frozen=True)
class Lesson:
    """What some features are learning at the moment: from which rows, and at which prices."""

    draw: Callable[[], Batch]
    penalty: CodePenalty
    priors: Sequence[FeaturePrior]
    remembers_batches: bool = True  # or learns from the newest alone

    def prices(self, features: Array) -> Prices:
        """Return what `features` pay under the priors."""
        return total_prices(self.priors, features)
